package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/internal/formats"
)

func decodeCommand() *cli.Command {
	return &cli.Command{
		Name: "decode", ArgsUsage: "VALUE", Action: decode,
		Usage: "show what is in a UUID, ULID, TypeID, ObjectID or snowflake, or undo encode; needs no cluster",
		Flags: append(layoutFlags(""),
			&cli.StringFlag{Name: "alphabet", Usage: "read VALUE as a number in this `ALPHABET`: base58, base62, base36, crockford32 or digits"},
			jsonFlag(),
		),
	}
}

func decode(c *cli.Context) error {
	value, layout, epoch, tick := c.Args().First(), c.String("layout"), c.String("epoch"), c.String("tick")
	if given(c, "alphabet") {
		a, err := alphabet.Named(c.String("alphabet"))
		if err != nil {
			return usageError{err}
		}
		n, err := a.Decode(strings.TrimSpace(value))
		if err != nil {
			return err
		}
		if layout+epoch+tick == "" {
			return printResult(c, spelling(a, n), func() { say(c, "%d", n) })
		}
		value = strconv.FormatUint(n, 10) // a snowflake that was written short
	}
	decoded, err := formats.Decode(value, layout, epoch, tick)
	if err != nil {
		return err
	}
	return printResult(c, decoded, func() { printDecoded(c, decoded) })
}

// spelling is the JSON of both encode and decode.
func spelling(a *alphabet.Alphabet, number uint64) map[string]string {
	return map[string]string{"alphabet": a.String(), "number": strconv.FormatUint(number, 10), "text": a.Encode(number)}
}

func printDecoded(c *cli.Context, d formats.Decoded) {
	rows := [][]string{{"ID", d.ID}, {"Format", d.Format}}
	if d.UUID != "" {
		rows = append(rows, []string{"Prefix", d.Prefix}, []string{"UUID", d.UUID})
	}
	if d.UnixMS != nil {
		rows = append(rows, []string{"Time", d.Time}, []string{"Unix ms", fmt.Sprint(*d.UnixMS)})
	}
	for _, name := range slices.Sorted(maps.Keys(d.Fields)) {
		rows = append(rows, []string{name, fmt.Sprint(d.Fields[name])})
	}
	printTable(c, rows)
}
