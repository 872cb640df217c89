package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/pgfeed"
)

const postgresURLs = "A URL is what libpq takes, with its PG* variables and password file. Several are the shards of one schema."

func postgresCommand() *cli.Command {
	only := func() cli.Flag {
		return &cli.StringSliceFlag{Name: "only", Usage: "only these sequences, as `NAME,...`, with or without their schema"}
	}
	return &cli.Command{
		Name:  "postgres",
		Usage: "give each PostgreSQL shard keys of its own, with no change to any application",
		Subcommands: []*cli.Command{
			{
				Name:        "adopt",
				Usage:       "give each sequence of the shards its first block; safe to repeat",
				Description: postgresURLs,
				ArgsUsage:   "URL...",
				Flags: remoteFlags(
					&cli.StringFlag{
						Name: "prefix", DefaultText: "as before, or none",
						Usage: "start the names of ticketd's sequences with `TEXT`",
					},
					only(),
					&cli.BoolFlag{Name: "dry-run", Usage: "show what would change"},
				),
				Action: withDatabases(adoptPostgres),
			},
			postgresFeedCommand(),
			{
				Name:        "status",
				Usage:       "show each sequence's block; exit with 1 if one is not safe to write to",
				Description: postgresURLs,
				ArgsUsage:   "URL...",
				Flags:       remoteFlags(),
				Action:      withDatabases(showPostgres),
			},
			{
				Name:      "release",
				Usage:     "let one database count alone again; no other shard gets a further block",
				ArgsUsage: "URL...", // the usual error for one too many would print its password
				UsageText: "ticketd postgres release URL [FLAGS]",
				Flags:     remoteFlags(only()),
				Action:    withDatabases(releasePostgres),
			},
		},
	}
}

// withDatabases makes the action of a command whose arguments are databases.
func withDatabases(action func(*cli.Context, *session, []*pgfeed.Database) error) cli.ActionFunc {
	return remote(func(c *cli.Context, api *session) error {
		var databases []*pgfeed.Database
		for i, url := range c.Args().Slice() {
			db, err := pgfeed.Open(url)
			if err != nil {
				return usagef("URL %d cannot be used: %w", i+1, err)
			}
			defer db.Close()
			if slices.ContainsFunc(databases, func(other *pgfeed.Database) bool { return other.String() == db.String() }) {
				return usagef("%s is given twice", db)
			}
			databases = append(databases, db)
		}
		return explain(c, lastOfMany(c, action(c, api, databases)))
	})
}

// lastOfMany gives each of several joined errors a line. It prints the others, and returns the last.
func lastOfMany(c *cli.Context, err error) error {
	const shown = 20
	all := flatten(err)
	if len(all) <= 1 {
		return err
	}
	for _, other := range all[:min(len(all), shown)-1] {
		remark(c, "ticketd: %v", other)
	}
	if len(all) > shown {
		remark(c, "ticketd: (%d more are not shown)", len(all)-shown)
	}
	return all[len(all)-1]
}

func flatten(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !strings.Contains(err.Error(), "\n") { // an error may also wrap several in one line
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, flatten(part)...)
	}
	return all
}

func adoptPostgres(c *cli.Context, api *session, databases []*pgfeed.Database) error {
	options := pgfeed.AdoptOptions{Only: c.StringSlice("only"), DryRun: c.Bool("dry-run")}
	if c.IsSet("prefix") {
		options.Prefix = new(c.String("prefix"))
	}
	result, err := pgfeed.Adopt(c.Context, api.Client, databases, options)
	if err != nil && len(result.Steps) == 0 {
		remark(c, "No database was changed.")
		return err
	}
	if err != nil {
		remark(c, "The adoption is not finished. Run it again soon: inserts fail once a sequence reaches its cap.")
	}
	return errors.Join(err, printResult(c, result, func() {
		if options.DryRun {
			printList(c, result.Steps, "Nothing would change.", []string{"WHERE", "SEQUENCE", "WOULD"}, func(s pgfeed.Step) []string {
				return []string{s.Where, s.Sequence, s.Change}
			})
		} else {
			printMoves(c, result.Moves)
		}
		for _, e := range result.LeftAlone {
			say(c, "Left alone: %s in %s, because %s.", e.Sequence, e.Database, e.Reason)
		}
		if result.Unchanged > 0 {
			say(c, "Sequences that keep the block they have: %d.", result.Unchanged)
		}
		if err == nil && len(result.Moves) > 0 {
			remark(c, "Keep 'ticketd postgres feed' running with every shard's URL: inserts fail at the end of a block.")
		}
	}))
}

func printMoves(c *cli.Context, moves []pgfeed.Move) {
	printList(c, moves, "No sequence was moved.", []string{"DATABASE", "SEQUENCE", "FIRST", "LAST"}, func(m pgfeed.Move) []string {
		return []string{m.Database, m.Sequence, fmt.Sprint(m.First), fmt.Sprint(m.Last)}
	})
}

func showPostgres(c *cli.Context, api *session, databases []*pgfeed.Database) error {
	status, err := pgfeed.ReadStatus(c.Context, api.Client, databases)
	errs := []error{err}
	for _, e := range status.Sequences {
		if e.NeedsAttention() {
			errs = append(errs, fmt.Errorf("%s in %s: %s", e.Sequence, e.Database, e.Reason))
		}
	}
	errs = append(errs, printResult(c, status, func() {
		header := []string{"DATABASE", "SEQUENCE", "BLOCK", "LEFT", "LASTS", "STATE"}
		printList(c, status.Sequences, "No sequence was found.", header, postgresRow)
		for _, replica := range status.Replicas {
			say(c, "%s is a replica, and needs no block.", replica)
		}
		for _, warning := range status.Warnings {
			remark(c, "Warning: %s.", warning)
		}
	}))
	return errors.Join(errs...)
}

func postgresRow(e pgfeed.Entry) []string {
	var block, left, lasts string
	if e.First > 0 {
		block = fmt.Sprintf("%d..%d", e.First, e.Last)
	}
	if e.Left != nil {
		left = fmt.Sprint(*e.Left)
	}
	const day = 24 * 60 * 60
	if e.SecondsLeft != nil && *e.SecondsLeft > 3*day {
		lasts = fmt.Sprintf("%.0f days", *e.SecondsLeft/day)
	} else if e.SecondsLeft != nil {
		lasts = (time.Duration(*e.SecondsLeft) * time.Second).String()
	}
	state := strings.ReplaceAll(string(e.State), "_", " ")
	if e.State == pgfeed.LeftAlone {
		state += ": " + e.Reason
	}
	return []string{e.Database, e.Sequence, block, left, lasts, state}
}

func releasePostgres(c *cli.Context, api *session, databases []*pgfeed.Database) error {
	if len(databases) > 1 {
		return usagef("release takes one URL: two databases that both counted alone would issue the same keys")
	}
	moves, err := pgfeed.Release(c.Context, api.Client, databases[0], c.StringSlice("only"))
	if err != nil && len(moves) == 0 {
		return err
	}
	return errors.Join(err, printResult(c, pgfeed.Round{Moves: moves}, func() { printMoves(c, moves) }))
}
