package main

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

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
			&cli.StringFlag{
				Name: "partition-column", Usage: "the `COLUMN` with the partitions: a header's name, or a number from 1",
				DefaultText: "the first of two",
			},
			&cli.StringFlag{Name: "id-column", Usage: "the `COLUMN` with the IDs", DefaultText: "the second of two"},
			&cli.StringFlag{
				Name: "ids", Usage: "`WHICH` IDs the file has: the last that were used, or the next",
				DefaultText: "last, unless the header casts doubt on that",
			},
			separatorFlag(), quotesFlag("a row"),
			&cli.BoolFlag{Name: "literal", Usage: "take names exactly as they stand, even if they look changed by their export"},
			&cli.BoolFlag{Name: "force", Usage: "take an ID that burns most of what its partition has left"},
			dryRunFlag(),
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
	FirstRows  []partitionfile.Row        `json:"first_rows,omitempty"` // of a dry run
}

func importPartitions(c *cli.Context, api *session) error {
	sequence, err := api.Sequence(c.Context, c.Args().First())
	if err != nil {
		return explain(c, err)
	}
	if !sequence.Partitioned {
		return advise(invalidf("the sequence %q is not partitioned", sequence.Name),
			"Move it with 'ticketd sequence advance %s --past ID'.", sequence.Name)
	}
	file, err := readPartitionFile(c, sequence)
	if fault, ok := errors.AsType[*tablefile.Error](err); ok {
		return advise(invalidf("%v", fault), "Nothing was changed. 'ticketd sequence import --help' lists the flags.")
	} else if err != nil {
		return err
	}

	result := partitionImport{Rows: file.Rows, Partitions: file.Partitions, Notes: file.Notes, MoreNotes: file.MoreNotes}
	if err := result.preview(c, api, sequence.Name, file); err != nil {
		return err
	}
	if c.Bool("dry-run") {
		result.FirstRows = file.FirstRows
	} else if err := result.advance(c, api, sequence.Name, file); err != nil {
		return err
	}
	return printResult(c, result, func() { result.print(c, sequence) })
}

func readPartitionFile(c *cli.Context, sequence client.Sequence) (*partitionfile.File, error) {
	separator, err := tablefile.ParseSeparator(c.String("separator"))
	if err != nil {
		return nil, invalidf("%v", err)
	}
	if c.IsSet("partition-column") && !c.IsSet("id-column") {
		return nil, invalidf("--partition-column needs --id-column too")
	}
	ids := partitionfile.IDs(c.String("ids"))
	if ids != "" && ids != partitionfile.LastIDs && ids != partitionfile.NextIDs {
		return nil, invalidf("--ids must be last or next, not %.60q", ids)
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
		Separator: separator, Quotes: optional(c, "quotes", c.Bool),
		IDs: ids, Literal: c.Bool("literal"), Force: c.Bool("force"),
		MaxID: sequence.Max, RedisPrefix: sequence.RedisPrefix, Format: sequence.Format, HiddenParts: sequence.HiddenParts,
	})
}

// preview tries every batch before the first is sent, because a partition that was added can never be removed.
func (r *partitionImport) preview(c *cli.Context, api *session, name string, file *partitionfile.File) error {
	var added, diskBytes int64
	var latest client.AdvancePreview
	r.clearAhead()
	for batch := range batches(file.All) {
		var err error
		latest, err = api.PreviewAdvance(c.Context, name, lastIDs(batch))
		if err != nil {
			return explain(c, err)
		}
		if len(latest.Drained) > 0 && !c.Bool("force") {
			return refuseDrained(batch, latest.Drained)
		}
		added += latest.New
		diskBytes += latest.DiskBytes
		r.addAhead(latest.Ahead)
	}
	if added > latest.Room {
		detail := fmt.Sprintf("the file has %d new partitions, and the sequence has room for %d", added, latest.Room)
		return advise(&client.Error{Status: http.StatusConflict, Code: "limit_reached", Detail: detail},
			"Nothing was changed. Raise --max-partitions on every node.")
	}
	if diskBytes > latest.DiskRoom {
		detail := fmt.Sprintf("these partitions need about %d MiB on each node's disk, and a node can spare %d MiB",
			diskBytes>>20, latest.DiskRoom>>20)
		return advise(&client.Error{Status: http.StatusRequestEntityTooLarge, Code: "too_large", Detail: detail},
			"Nothing was changed. Enlarge the disks.")
	}
	return nil
}

// refuseDrained names the first of the batch's lines that is among drained.
func refuseDrained(batch []partitionfile.Row, drained []client.PartitionPosition) error {
	isDrained := map[string]bool{}
	for _, position := range drained {
		isDrained[position.Partition] = true
	}
	var first partitionfile.Row
	for _, row := range batch {
		if isDrained[row.Partition] && (first.Line == 0 || row.Line < first.Line) {
			first = row
		}
	}
	err := invalidf("line %d: %d would burn most of the IDs that the partition %.60q has left", first.Line, first.LastID, first.Partition)
	return advise(err, "Nothing was changed. Check that --id-column has IDs that were used, and no limits. If it has, give --force.")
}

func (r *partitionImport) advance(c *cli.Context, api *session, name string, file *partitionfile.File) error {
	done := 0
	r.clearAhead()
	for batch := range batches(file.All) {
		ahead, err := api.AdvancePartitions(c.Context, name, lastIDs(batch))
		if err != nil && done > 0 {
			return advise(err, "The import stopped after %d of %d partitions. Running it again finishes it.", done, file.Partitions)
		} else if err != nil {
			return explain(c, err)
		}
		r.addAhead(ahead)
		done += len(batch)
	}
	return nil
}

func (r *partitionImport) clearAhead() { r.Ahead, r.MoreAhead = []client.PartitionPosition{}, 0 }

// addAhead keeps the first by name, and counts the others.
func (r *partitionImport) addAhead(ahead []client.PartitionPosition) {
	r.Ahead = append(r.Ahead, ahead...)
	slices.SortFunc(r.Ahead, func(a, b client.PartitionPosition) int { return strings.Compare(a.Partition, b.Partition) })
	listed := min(len(r.Ahead), maxListedAhead)
	r.MoreAhead += len(r.Ahead) - listed
	r.Ahead = r.Ahead[:listed]
}

// batches splits rows into parts that each fit a request. A part is valid until the next is asked for.
func batches(rows iter.Seq[partitionfile.Row]) iter.Seq[[]partitionfile.Row] {
	return func(yield func([]partitionfile.Row) bool) {
		var batch []partitionfile.Row
		size := 0
		for row := range rows {
			if len(batch) == batchPartitions || size >= batchBytes {
				if !yield(batch) {
					return
				}
				batch, size = batch[:0], 0
			}
			batch = append(batch, row)
			size += mostJSONBytes(row.Partition) + len(`"":"9223372036854775807",`)
		}
		yield(batch)
	}
}

// mostJSONBytes bounds the length of text in a JSON string, where a character may become an escape such as \u003c.
func mostJSONBytes(text string) int {
	size := len(text)
	for _, c := range text {
		if c < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029", c) {
			size += len(`u003c`)
		}
	}
	return size
}

func lastIDs(batch []partitionfile.Row) map[string]int64 {
	ids := make(map[string]int64, len(batch))
	for _, row := range batch {
		ids[row.Partition] = row.LastID
	}
	return ids
}

func (r *partitionImport) print(c *cli.Context, sequence client.Sequence) {
	for _, note := range r.Notes {
		say(c, "Line %d: %s.", note.Line, note.Detail)
	}
	if r.MoreNotes > 0 {
		say(c, "... and %d more.", r.MoreNotes)
	}
	will := "will"
	if c.Bool("dry-run") {
		will = "would"
		read := [][]string{{"LINE", "PARTITION", "LAST ID"}}
		for _, row := range r.FirstRows {
			read = append(read, []string{strconv.Itoa(row.Line), `"` + row.Partition + `"`, strconv.FormatInt(row.LastID, 10)})
		}
		say(c, "This is a dry run, and changes nothing. The first rows read as:")
		printTable(c, read)
	}
	ahead := len(r.Ahead) + r.MoreAhead
	say(c, "Read %d rows of %d partitions. %d %s go on right after the last ID, and %d stood further on already.",
		r.Rows, r.Partitions, r.Partitions-ahead, will, ahead)
	if ahead > 0 {
		say(c, "A partition never moves back, so these leave a gap after the file's ID:")
		printList(c, r.Ahead, "", []string{"PARTITION", "NEXT"}, partitionRow)
	}
	if r.MoreAhead > 0 {
		say(c, "... and %d more.", r.MoreAhead)
	}
	if sequence.Frozen && !c.Bool("dry-run") {
		remark(c, "The sequence is still frozen. When all is imported, run 'ticketd sequence resume %s'.", sequence.Name)
	}
}
