package main

import (
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/cmd/ticketd/internal/partitionfile"
	"github.com/ticketd/ticketd/internal/tablefile"
)

const (
	// One request takes this many partitions, in a body of 1 MiB.
	batchPartitions = 10_000
	batchBytes      = 1_000_000
	maxListedAhead  = 100
)

func partitionImportCommand() *cli.Command {
	return &cli.Command{
		Name: "import", ArgsUsage: "NAME FILE", Action: remote(importPartitions),
		Usage: "advance partitions past their last IDs, given as rows of CSV or TSV; - reads standard input; this cannot be undone",
		Flags: remoteFlags(
			&cli.StringFlag{Name: "partition-column", Usage: "the `COLUMN` with the partitions: a header's name, or a number from 1", DefaultText: "the first of two"},
			&cli.StringFlag{Name: "id-column", Usage: "the `COLUMN` with the last IDs", DefaultText: "the second of two"},
			separatorFlag(), quotesFlag("a row"),
		),
	}
}

// A partitionImport is the result of an import, as --json prints it.
type partitionImport struct {
	Rows       int                        `json:"rows"`
	Partitions int                        `json:"partitions"`
	Notes      []partitionfile.Note       `json:"notes"`
	MoreNotes  int                        `json:"more_notes"`
	Ahead      []client.PartitionPosition `json:"ahead"` // of the file
	MoreAhead  int                        `json:"more_ahead"`
}

func importPartitions(c *cli.Context, api *session) error {
	sequence, err := api.Sequence(c.Context, c.Args().First())
	if err != nil {
		return explain(c, err)
	}
	if !sequence.Partitioned {
		return advise(invalidf("the sequence %q is not partitioned", sequence.Name), "Move it with 'ticketd sequence advance %s --past ID'.", sequence.Name)
	}
	file, err := readPartitionFile(c, sequence.Max)
	if fault, ok := errors.AsType[*tablefile.Error](err); ok {
		return advise(invalidf("%v", fault), "Nothing was changed. 'ticketd sequence import --help' lists the flags for columns, separators and quotes.")
	} else if err != nil {
		return err
	}

	result := partitionImport{Rows: file.Rows, Notes: file.Notes, MoreNotes: file.MoreNotes, Ahead: []client.PartitionPosition{}}
	for batch := range batches(file.LastIDs) {
		ahead, err := api.AdvancePartitions(c.Context, sequence.Name, batch)
		if err != nil && result.Partitions > 0 {
			return advise(err, "The import stopped after %d of %d partitions. Running it again finishes it.", result.Partitions, len(file.LastIDs))
		} else if err != nil {
			return explain(c, err)
		}
		listed := min(len(ahead), maxListedAhead-len(result.Ahead))
		result.Ahead, result.MoreAhead = append(result.Ahead, ahead[:listed]...), result.MoreAhead+len(ahead)-listed
		result.Partitions += len(batch)
	}
	return printResult(c, result, func() { result.print(c, sequence) })
}

func readPartitionFile(c *cli.Context, maxID int64) (*partitionfile.File, error) {
	separator, err := tablefile.ParseSeparator(c.String("separator"))
	if err != nil {
		return nil, invalidf("%v", err)
	}
	if c.IsSet("partition-column") && !c.IsSet("id-column") {
		return nil, invalidf("--partition-column needs --id-column too")
	}
	source := c.App.Reader
	if path := c.Args().Get(1); path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return partitionfile.Read(source, partitionfile.Options{
		PartitionColumn: c.String("partition-column"), IDColumn: c.String("id-column"),
		Separator: separator, Quotes: optional(c, "quotes", c.Bool), MaxID: maxID,
	})
}

// batches splits the partitions, in order of name, into parts that each fit a request.
func batches(lastIDs map[string]int64) iter.Seq[map[string]int64] {
	return func(yield func(map[string]int64) bool) {
		batch, size := map[string]int64{}, 0
		for _, partition := range slices.Sorted(maps.Keys(lastIDs)) {
			if len(batch) == batchPartitions || size >= batchBytes {
				if !yield(batch) {
					return
				}
				batch, size = map[string]int64{}, 0
			}
			quoted, _ := json.Marshal(partition) // a string cannot fail
			batch[partition], size = lastIDs[partition], size+len(quoted)+len(`:"9223372036854775807",`)
		}
		yield(batch)
	}
}

func (r partitionImport) print(c *cli.Context, sequence client.Sequence) {
	for _, note := range r.Notes {
		say(c, "Line %d: %s.", note.Line, note.Detail)
	}
	if r.MoreNotes > 0 {
		say(c, "... and %d more.", r.MoreNotes)
	}
	ahead := len(r.Ahead) + r.MoreAhead
	say(c, "Read %d rows of %d partitions. %d will go on right after the last ID, and %d stood further on already.", r.Rows, r.Partitions, r.Partitions-ahead, ahead)
	if ahead > 0 {
		say(c, "A partition never moves back, so these leave a gap after the file's ID:")
		printList(c, r.Ahead, "", []string{"PARTITION", "NEXT"}, partitionRow)
	}
	if r.MoreAhead > 0 {
		say(c, "... and %d more.", r.MoreAhead)
	}
	if sequence.Frozen {
		remark(c, "The sequence is still frozen. When all is imported, run 'ticketd sequence resume %s'.", sequence.Name)
	}
}
