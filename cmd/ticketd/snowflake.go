package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/httpclient"
)

// layoutFlags returns the flags that say how a snowflake's bits are read.
func layoutFlags(defaultLayout string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "layout", Usage: "twitter, discord, instagram, sonyflake, or bit fields from the top as `NAME:BITS,...`", DefaultText: defaultLayout},
		&cli.StringFlag{Name: "epoch", Usage: "the `TIME` that counts as zero: a date such as 2024-01-01, RFC 3339 or Unix milliseconds", DefaultText: "the preset's, or 2025-01-01"},
		&cli.StringFlag{Name: "tick", Usage: "the unit of the time field, a `DURATION`", DefaultText: "the preset's, or 1ms"},
	}
}

func snowflakeCommand() *cli.Command {
	kind := generatorKind[client.Snowflake]{
		noun:  "snowflake",
		route: "snowflakes",
		definition: append(layoutFlags("time:41,worker:10,sequence:12"),
			&cli.StringFlag{Name: "max-ttl", Usage: "a lease lasts at most this `DURATION`, from 1s to 1h", DefaultText: "60s"},
			&cli.StringFlag{Name: "workers", Usage: "lease only the workers `FIRST-LAST`", DefaultText: "all"},
			&cli.StringSliceFlag{Name: "fields", Usage: "fix fields for every ID, as `NAME=VALUE,...`"},
		),
		amend:   joinFields,
		columns: []string{"NAME", "STATE", "LAYOUT", "WORKERS", "FREE", "RUNS OUT"},
		row:     snowflakeRow,
		details: snowflakeDetails,
	}
	return &cli.Command{
		Name:  "snowflake",
		Usage: "64-bit IDs that sort by time",
		Subcommands: kind.commands(
			&cli.Command{
				Name: "next", ArgsUsage: "NAME", Action: snowflakeNext,
				Usage: "take IDs and print one a line",
				Flags: remoteFlags(
					&cli.IntFlag{Name: "count", Usage: "take `N` IDs, 10000 at most", DefaultText: "1"},
					&cli.StringSliceFlag{Name: "fields", Usage: "the layout's own fields, as `NAME=VALUE,...`"},
				),
			},
			&cli.Command{
				Name: "decode", ArgsUsage: "NAME ID", Action: snowflakeDecode,
				Usage: "show the time and the fields in an ID", Flags: remoteFlags(),
			},
			&cli.Command{
				Name: "leases", ArgsUsage: "NAME", Action: snowflakeLeases,
				Usage: "list the leased workers and their windows", Flags: remoteFlags(),
			},
			encryptCommand(kind.route), decryptCommand(kind.route),
		),
	}
}

// joinFields sends --fields as one text, "shard=5,tenant=2", which the API reads.
func joinFields(c *cli.Context, body map[string]any) error {
	if given(c, "fields") {
		body["fields"] = strings.Join(c.StringSlice("fields"), ",")
	}
	return nil
}

func snowflakeNext(c *cli.Context) error {
	body := params(c, "count")
	if err := joinFields(c, body); err != nil {
		return err
	}
	req := httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("snowflakes", c.Args().First(), "ids"), Body: body, Repeatable: true}
	return show(c, req, func(reply struct{ IDs []string }) { sayEach(c, reply.IDs) })
}

func snowflakeDecode(c *cli.Context) error {
	req := httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("snowflakes", c.Args().First(), "ids", c.Args().Get(1))}
	return show(c, req, func(d formats.Decoded) { printDecoded(c, d) })
}

func snowflakeLeases(c *cli.Context) error {
	req := httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("snowflakes", c.Args().First(), "leases")}
	return show(c, req, func(reply struct{ Leases []client.Lease }) {
		if len(reply.Leases) == 0 {
			remark(c, "No worker is leased.")
			return
		}
		at := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(formats.TimeFormat) }
		rows := [][]string{{"WORKER", "FROM", "UNTIL"}}
		for _, lease := range reply.Leases {
			rows = append(rows, []string{fmt.Sprint(lease.Worker), at(lease.FromMS), at(lease.UntilMS)})
		}
		printTable(c, rows)
	})
}

func snowflakeState(s client.Snowflake) string {
	switch {
	case s.Retired:
		return "retired"
	case s.Expires.Before(time.Now()):
		return "exhausted"
	default:
		return "active"
	}
}

func snowflakeRow(s client.Snowflake) []string {
	var workers, free string
	if s.WorkerCount > 0 {
		workers, free = fmt.Sprint(s.WorkerCount), fmt.Sprint(s.FreeWorkers)
	}
	return []string{s.Name, snowflakeState(s), s.Layout, workers, free, s.Expires.Format(time.DateOnly)}
}

func snowflakeDetails(s client.Snowflake) [][]string {
	rows := [][]string{{"Name", s.Name}, {"State", snowflakeState(s)}, {"Layout", s.Layout}, {"Epoch", s.Epoch}, {"Tick", s.Tick}}
	for _, name := range slices.Sorted(maps.Keys(s.Fields)) {
		rows = append(rows, []string{"Fixed", fmt.Sprintf("%s=%d", name, s.Fields[name])})
	}
	rate := strconv.FormatFloat(s.IDsPerSecond, 'f', -1, 64)
	if s.WorkerCount > 0 {
		rows = append(rows,
			[]string{"Workers", fmt.Sprintf("%d (%s), %d free", s.WorkerCount, s.Workers, s.FreeWorkers)},
			[]string{"Max TTL", s.MaxTTL})
		rate += " for each worker"
	} else {
		rows = append(rows, []string{"Workers", "none: IDs come from the leader, in strict order"})
	}
	return append(rows, []string{"IDs a second", rate}, []string{"Runs out", s.Expires.Format(time.DateOnly)})
}
