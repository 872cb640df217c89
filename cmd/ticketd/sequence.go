package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/madeupkey"
)

func sequenceCommand() *cli.Command {
	partition := func() cli.Flag {
		return &cli.StringFlag{Name: "partition", Usage: "the `PARTITION` of a partitioned sequence"}
	}
	kind := generatorKind[client.Sequence]{
		noun:  "sequence",
		route: "sequences",
		definition: []cli.Flag{
			&cli.Int64Flag{Name: "start", Usage: "the first `ID`", DefaultText: "1"},
			&cli.Int64Flag{Name: "step", Usage: "the `DISTANCE` from one ID to the next", DefaultText: "1"},
			&cli.Int64Flag{Name: "max", Usage: "no ID is above this `ID`", DefaultText: "9223372036854775807"},
			&cli.Int64Flag{Name: "max-block", Usage: "a block has at most `N` IDs", DefaultText: "10000000"},
			&cli.Int64Flag{Name: "keep-keys", Usage: "remember the newest `N` idempotency keys", DefaultText: "100000"},
			&cli.BoolFlag{Name: "partitioned", Usage: "count each partition on its own"},
			&cli.StringFlag{Name: "redis-prefix", Usage: "Redis keys that start with `TEXT` name its partitions; this cannot be undone"},
			&cli.StringFlag{Name: "format", Usage: "people read an ID as this `TEXT`, such as INV-{partition}-{id:6}; this cannot be undone"},
			&cli.Int64Flag{Name: "hidden-parts", Usage: "the format leaves out the first `N` parts of a partition, split at colons"},
			&cli.BoolFlag{Name: "ledger", Usage: "keep every grant with its idempotency key, which each then needs"},
			headroomFlag("IDs"),
		},
		showFlags: []cli.Flag{partition()},
		define:    defineSequence,
		describe:  (*client.Client).Sequence,
		partition: (*client.Client).Partition,
		page:      (*client.Client).ListSequences,
		retire:    (*client.Client).DeleteSequence,
		columns:   []string{"NAME", "STATE", "NEXT", "STEP", "USED", "REMAINING"},
		row:       sequenceRow,
		details:   sequenceDetails,
	}
	return &cli.Command{
		Name:  "sequence",
		Usage: "counters that grant rising integers",
		Subcommands: kind.commands(
			&cli.Command{
				Name: "block", ArgsUsage: "NAME", Action: remote(sequenceBlock),
				Usage: "take a block of IDs and print FIRST STEP LAST, as seq takes them",
				Flags: remoteFlags(
					&cli.Int64Flag{Name: "size", Usage: "take `N` IDs", DefaultText: "1000, or 1 of a partition or a ledger"},
					partition(),
					&cli.StringFlag{Name: "idempotency-key", Usage: "a repeat with this `KEY` gets the same block"},
					formattedFlag("print the first ID in the sequence's format instead, and then the last if there are several"),
				),
			},
			&cli.Command{
				Name: "next", ArgsUsage: "NAME", Action: remote(sequenceNext),
				Usage: "take IDs from a node's memory and print one a line",
				Flags: remoteFlags(countFlag("take `N` IDs"), formattedFlag("print them in the sequence's format")),
			},
			&cli.Command{
				Name: "advance", ArgsUsage: "NAME", Action: remote(sequenceAdvance),
				Usage: "burn every ID up to a value; this cannot be undone",
				Flags: remoteFlags(
					&cli.Int64Flag{Name: "past", Usage: "later blocks lie above this `ID`", Required: true},
					partition(),
					&cli.BoolFlag{Name: "force", Usage: "take an ID that burns most of what is left"},
				),
			},
			partitionsCommand(), partitionImportCommand(), ledgerCommand(), parseCommand(),
			closeCommand(), reopenCommand(), forgetCommand(),
			&cli.Command{
				Name: "freeze", ArgsUsage: "NAME", Action: kind.switchAction((*client.Client).FreezeSequence, "is frozen: it takes only advances and reads until you resume it"),
				Usage: "take only advances and reads",
				Flags: remoteFlags(),
			},
			&cli.Command{
				Name: "resume", ArgsUsage: "NAME", Action: kind.switchAction((*client.Client).ResumeSequence, "issues IDs"),
				Usage: "end a freeze, also one after a restore",
				Flags: remoteFlags(),
			},
			encryptCommand((*client.Client).SequencePublicIDs), decryptCommand((*client.Client).SequencePublicIDs),
		),
	}
}

func defineSequence(c *cli.Context, api *session, name string) (client.Sequence, error) {
	headroom, err := headroom(c)
	if err != nil {
		return client.Sequence{}, err
	}
	return api.CreateSequence(api.ctx, name, client.SequenceConfig{
		Start: optional(c, "start", c.Int64), Step: c.Int64("step"),
		Max: c.Int64("max"), ZeroMax: c.IsSet("max") && c.Int64("max") == 0,
		MaxBlock: c.Int64("max-block"), KeepKeys: c.Int64("keep-keys"), Partitioned: c.Bool("partitioned"), Headroom: headroom,
		RedisPrefix: c.String("redis-prefix"), Format: c.String("format"), HiddenParts: c.Int64("hidden-parts"), Ledger: c.Bool("ledger"),
	})
}

func sequenceBlock(c *cli.Context, api *session) error {
	req := client.BlockRequest{Size: c.Int64("size"), Partition: c.String("partition"), IdempotencyKey: c.String("idempotency-key")}
	if req.IdempotencyKey == "" && req.Partition != "" {
		req.IdempotencyKey = madeupkey.Prefix + rand.Text() // made here, so that the user can be told it and leave no gap
	}
	b, err := api.Block(api.ctx, c.Args().First(), req)
	if errors.Is(err, client.ErrOutcomeUnknown) && req.IdempotencyKey != "" {
		return adviseKey(err, req.IdempotencyKey)
	}
	return api.print(err, func() {
		if c.Bool("formatted") {
			sayFormattedBlock(c, b)
		} else {
			say(c, "%d %d %d", b.First, b.Step, b.Last)
		}
	})
}

func sequenceNext(c *cli.Context, api *session) error {
	if c.Bool("formatted") {
		_, texts, err := api.FormattedIDs(api.ctx, c.Args().First(), c.Int("count"))
		return api.print(err, func() { sayEach(c, texts) })
	}
	ids, err := api.IDs(api.ctx, c.Args().First(), c.Int("count"))
	return api.print(err, func() { sayEach(c, ids) })
}

// checkAdvance refuses to burn most of what is left, as a column's limit in place of its last ID would.
func checkAdvance(c *cli.Context, api *session) (err error) {
	var s client.Sequence
	if c.IsSet("partition") {
		s, err = api.Partition(api.ctx, c.Args().First(), c.String("partition"))
	} else {
		s, err = api.Sequence(api.ctx, c.Args().First())
	}
	if err != nil {
		return api.print(err, nil)
	}
	past, limit := c.Int64("past"), s.Max
	if past > limit { // that is a step towards raising max, so what counts is how far that could go
		limit = math.MaxInt64
	}
	if s.Next == nil || past < *s.Next || past-*s.Next < limit-past {
		return nil
	}
	err = fmt.Errorf("an advance from %d past %d would burn most of the IDs up to %d", *s.Next, past, limit)
	return advise(err, "Nothing was changed. Check that this is an ID that was used, and no limit. If it is, give --force.")
}

func sequenceAdvance(c *cli.Context, api *session) (err error) {
	if !c.Bool("force") {
		if err := checkAdvance(c, api); err != nil {
			return err
		}
	}
	var s client.Sequence
	if c.IsSet("partition") {
		s, err = api.AdvancePartition(api.ctx, c.Args().First(), c.String("partition"), c.Int64("past"))
	} else {
		s, err = api.Advance(api.ctx, c.Args().First(), c.Int64("past"))
	}
	return api.print(err, func() {
		subject := "Sequence " + s.Name
		if s.Partition != "" {
			subject = fmt.Sprintf("Partition %q of %s", s.Partition, s.Name)
		}
		if s.Next == nil {
			say(c, "%s is past %d, and has no IDs left.", subject, c.Int64("past"))
		} else {
			say(c, "%s is past %d. Its next block starts at %d.", subject, c.Int64("past"), *s.Next)
		}
	})
}

// hasPosition is false for a partitioned sequence as a whole: only its
// partitions have a next ID.
func hasPosition(s client.Sequence) bool { return !s.Partitioned || s.Partition != "" }

func sequenceState(s client.Sequence) string {
	switch {
	case s.Retired:
		return "retired"
	case s.Frozen:
		return "frozen"
	case !hasPosition(s):
		return "partitioned"
	case s.Next == nil:
		return "exhausted"
	default:
		return "active"
	}
}

// sequencePosition returns empty strings for what does not apply.
func sequencePosition(s client.Sequence) (next, used, remaining string) {
	if !hasPosition(s) {
		return "", "", ""
	}
	if s.Next != nil {
		next = strconv.FormatInt(*s.Next, 10)
	}
	return next, strconv.FormatUint(s.Used, 10), strconv.FormatUint(s.Remaining, 10)
}

func sequenceRow(s client.Sequence) []string {
	next, used, remaining := sequencePosition(s)
	return []string{s.Name, sequenceState(s), next, fmt.Sprint(s.Step), used, remaining}
}

func sequenceDetails(s client.Sequence) [][]string {
	rows := [][]string{
		{"Name", s.Name},
		{"State", sequenceState(s)},
		{"Start", fmt.Sprint(s.Start)},
		{"Step", fmt.Sprint(s.Step)},
		{"Max", fmt.Sprint(s.Max)},
		{"Max block", fmt.Sprint(s.MaxBlock)},
	}
	if s.Ledger {
		rows = append(rows, []string{"Ledger rows", fmt.Sprint(s.LedgerRows)})
	} else {
		rows = append(rows, []string{"Keep keys", fmt.Sprint(s.KeepKeys)})
	}
	if s.Format != "" {
		rows = append(rows, []string{"Format", s.Format})
	}
	if s.HiddenParts > 0 {
		rows = append(rows, []string{"Hidden parts", fmt.Sprint(s.HiddenParts)})
	}
	if s.Partitioned {
		rows = append(rows, []string{"Partitions", fmt.Sprint(s.Partitions)})
	}
	if s.ClosedPrefixes > 0 {
		rows = append(rows, []string{"Closed prefixes", fmt.Sprint(s.ClosedPrefixes)})
	}
	if s.RedisPrefix != "" {
		rows = append(rows, []string{"Redis prefix", s.RedisPrefix})
	}
	if s.Partition != "" {
		rows = append(rows, []string{"Partition", s.Partition})
	}
	if hasPosition(s) {
		next, used, remaining := sequencePosition(s)
		share := 100 * float64(s.Used) / (float64(s.Used) + float64(s.Remaining))
		rows = append(rows, []string{"Next", next}, []string{"Used", fmt.Sprintf("%s (%.1f%%)", used, share)}, []string{"Remaining", remaining})
	}
	return slices.Concat(rows, forecastDetails(s.SecondsLeft), horizonDetails(s.Headroom, s.Horizon))
}
