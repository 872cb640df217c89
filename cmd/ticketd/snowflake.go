package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/formats"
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
		define:   defineSnowflake,
		describe: (*client.Client).Snowflake,
		page:     (*client.Client).ListSnowflakes,
		retire:   (*client.Client).DeleteSnowflake,
		columns:  []string{"NAME", "STATE", "LAYOUT", "WORKERS", "FREE", "RUNS OUT"},
		row:      snowflakeRow,
		details:  snowflakeDetails,
	}
	return &cli.Command{
		Name:  "snowflake",
		Usage: "64-bit IDs that sort by time",
		Subcommands: kind.commands(
			&cli.Command{
				Name: "next", ArgsUsage: "NAME", Action: remote(snowflakeNext),
				Usage: "take IDs and print one a line",
				Flags: remoteFlags(
					countFlag("take `N` IDs"),
					&cli.StringSliceFlag{Name: "fields", Usage: "the layout's own fields, as `NAME=VALUE,...`"},
				),
			},
			&cli.Command{
				Name: "decode", ArgsUsage: "NAME ID", Action: remote(snowflakeDecode),
				Usage: "show the time and the fields in an ID", Flags: remoteFlags(),
			},
			&cli.Command{
				Name: "leases", ArgsUsage: "NAME", Action: remote(snowflakeLeases),
				Usage: "list the leased workers and their windows", Flags: remoteFlags(),
			},
			encryptCommand((*client.Client).SnowflakePublicIDs), decryptCommand((*client.Client).SnowflakePublicIDs),
		),
	}
}

// readFields reads --fields in the spellings of the API: shard=5,tenant=2, the same
// with colons, or a JSON object. The cluster checks the names and the ranges.
func readFields(c *cli.Context) (map[string]int64, error) {
	text := strings.Join(c.StringSlice("fields"), ",")
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		text = strings.TrimSpace(strings.ReplaceAll(text[1:len(text)-1], `"`, ""))
	}
	fields := map[string]int64{}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, digits, _ := strings.Cut(strings.Replace(item, ":", "=", 1), "=")
		value, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
		if err != nil {
			return nil, invalidf("fields must be like shard=5,tenant=2, with whole numbers, not %.60q", item)
		}
		if _, twice := fields[name]; twice {
			return nil, invalidf("fields names %q twice", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func defineSnowflake(c *cli.Context, api *session, name string) (client.Snowflake, error) {
	fields, err := readFields(c)
	if err != nil {
		return client.Snowflake{}, err
	}
	return api.CreateSnowflake(api.ctx, name, client.SnowflakeConfig{
		Layout: c.String("layout"), Epoch: c.String("epoch"), Tick: c.String("tick"),
		MaxTTL: c.String("max-ttl"), Workers: c.String("workers"), Fields: fields,
	})
}

func snowflakeNext(c *cli.Context, api *session) error {
	fields, err := readFields(c)
	if err != nil {
		return err
	}
	ids, err := api.SnowflakeIDs(api.ctx, c.Args().First(), c.Int("count"), fields)
	return api.print(err, func() { sayEach(c, ids) })
}

func snowflakeDecode(c *cli.Context, api *session) error {
	// The ID is read as "ticketd decode" reads it, in quotes too. Any layout will do
	// for that, since the time and the fields then come from the cluster.
	d, err := formats.Decode(c.Args().Get(1), "twitter", "", "")
	if err != nil {
		return invalidf("%v", err)
	}
	id, _ := strconv.ParseInt(d.ID, 10, 64) // Decode has checked it
	found, err := api.DecodeSnowflake(api.ctx, c.Args().First(), id)
	d.Time, d.UnixMS, d.Fields = found.Time.Format(formats.TimeFormat), new(found.Time.UnixMilli()), found.Fields
	return api.print(err, func() { printDecoded(c, d) })
}

func snowflakeLeases(c *cli.Context, api *session) error {
	at := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(formats.TimeFormat) }
	row := func(l client.Lease) []string { return []string{fmt.Sprint(l.Worker), at(l.FromMS), at(l.UntilMS)} }
	leases, err := api.Leases(api.ctx, c.Args().First())
	return api.print(err, func() { printList(c, leases, "No worker is leased.", []string{"WORKER", "FROM", "UNTIL"}, row) })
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
