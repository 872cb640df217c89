package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/usertext"
)

type ledgerRows = iter.Seq2[client.LedgerRow, error]

func ledgerCommand() *cli.Command {
	return &cli.Command{
		Name: "ledger", ArgsUsage: "NAME", Action: remote(listLedger),
		Usage: "list who took each ID of a sequence with a ledger, and which IDs were skipped",
		Flags: remoteFlags(append(pageFlags(),
			&cli.StringFlag{Name: "partition", Usage: "list only this `PARTITION`"},
			&cli.StringFlag{Name: "prefix", Usage: "list only the partitions that are `TEXT`, or start with it and then a separator"},
			&cli.StringFlag{Name: "since", Usage: "list only the rows of this `TIME` or later: a date in UTC, or an RFC 3339 time"},
			&cli.StringFlag{Name: "until", Usage: "list only the rows before this `TIME`"},
			&cli.StringFlag{Name: "key", Usage: "list only the grants with this idempotency `KEY`"},
			&cli.Int64Flag{Name: "id", Usage: "list only the rows that hold this `ID`", DefaultText: "any"},
			&cli.BoolFlag{Name: "csv", Usage: "print CSV, for a spreadsheet"},
		)...),
	}
}

func listLedger(c *cli.Context, api *session) error {
	if c.Bool("csv") && c.Bool("json") {
		return usagef("give --csv or --json, not both")
	}
	name := c.Args().First()
	filter, err := ledgerFilter(c)
	switch {
	case err != nil:
		return err
	case c.IsSet("limit") || c.IsSet("page"):
		return listLedgerPage(c, api, name, filter)
	case c.Bool("json"):
		return streamJSON(c, "grants", func(ctx context.Context) ledgerRows { return api.Ledger(ctx, name, filter) })
	}
	return printLedger(c, api.Ledger(c.Context, name, filter)) // api.ctx would keep every page
}

func ledgerFilter(c *cli.Context) (client.LedgerFilter, error) {
	since, sinceErr := timeFlag(c, "since")
	until, untilErr := timeFlag(c, "until")
	filter := client.LedgerFilter{
		Partition: c.String("partition"), Prefix: c.String("prefix"), Key: c.String("key"), ID: optional(c, "id", c.Int64),
		Since: since, Until: until,
	}
	return filter, cmp.Or(sinceErr, untilErr)
}

// timeFlag returns the zero time for a flag that was left out.
func timeFlag(c *cli.Context, name string) (time.Time, error) {
	if !c.IsSet(name) {
		return time.Time{}, nil
	}
	t, err := usertext.Time(c.String(name))
	if err != nil {
		return t, usagef("--%s %v", name, err)
	}
	return t, nil
}

func listLedgerPage(c *cli.Context, api *session, name string, filter client.LedgerFilter) error {
	rows, next, err := api.LedgerPage(api.ctx, name, filter, c.String("page"), c.Int("limit"))
	if err != nil || c.Bool("json") {
		return api.print(err, nil)
	}
	err = printLedger(c, func(yield func(client.LedgerRow, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	})
	if next != "" {
		remark(c, "There may be more: add --page %s", next)
	}
	return err
}

func printLedger(c *cli.Context, rows ledgerRows) error {
	if c.Bool("csv") {
		return explain(c, writeLedgerCSV(c.App.Writer, rows))
	}
	header := []string{"PARTITION", "FIRST", "LAST", "KEY", "SKIPPED", "TIME"}
	return streamList(c, rows, "There are no such rows.", header, func(r client.LedgerRow) []string {
		first, last := cmp.Or(r.FirstFormatted, fmt.Sprint(r.First)), cmp.Or(r.LastFormatted, fmt.Sprint(r.Last))
		return []string{r.Partition, first, last, r.Key, r.Skipped, r.Time.Format(formats.TimeFormat)}
	})
}

// writeLedgerCSV does without encoding/csv, which cannot be told to quote every text.
func writeLedgerCSV(out io.Writer, rows ledgerRows) error {
	w := bufio.NewWriter(out)
	// The header waits in the writer's buffer, so a refusal leaves the output empty.
	fmt.Fprintln(w, "partition,first,last,first_formatted,last_formatted,key,skipped,time")
	for r, err := range rows {
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(w, "%s,%d,%d,%s,%s,%s,%s,%s\n",
			textCell(r.Partition), r.First, r.Last, textCell(r.FirstFormatted), textCell(r.LastFormatted),
			textCell(r.Key), textCell(r.Skipped), r.Time.Format(formats.TimeFormat))
		if err != nil {
			return err
		}
	}
	return w.Flush()
}

// formulaSigns start a formula in a spreadsheet. Some also take them after spaces, or in their full-width forms.
const formulaSigns = "-=+@＝＋－＠"

// innerFormula finds what would start a formula in a spreadsheet that splits at semicolons.
// To such a program our quotes stand in the middle of a cell, and protect nothing.
var innerFormula = regexp.MustCompile(`;([\pZ"]*[` + formulaSigns + `])`)

// textCell quotes a text so that it stays text, and so that different texts stay different.
// What looks like a formula gets an apostrophe in front, or a backslash if it follows a semicolon.
// A text that starts with an apostrophe gets one too, so that dropping the first always gives it back.
func textCell(text string) string {
	text = innerFormula.ReplaceAllString(unambiguous(text), `;\$1`)
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text))
	if strings.ContainsRune(formulaSigns+"'", first) {
		text = "'" + text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}
