package main

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/id/alphabet"
)

func encodeCommand() *cli.Command {
	return &cli.Command{
		Name: "encode", ArgsUsage: "NUMBER", Action: encode,
		Usage: "write a number in an alphabet; needs no cluster",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "alphabet", Usage: "the `ALPHABET`: base58, base62, base36, crockford32 or digits", Required: true},
			jsonFlag(),
		},
	}
}

func encode(c *cli.Context) error {
	a, err := alphabet.Named(c.String("alphabet"))
	if err != nil {
		return usageError{err}
	}
	number, err := strconv.ParseUint(strings.TrimSpace(c.Args().First()), 10, 64)
	if err != nil {
		return usagef("NUMBER is a whole number in plain digits, from 0 to 18446744073709551615, not %q", c.Args().First())
	}
	return printResult(c, spelling(a, number), func() { say(c, "%s", a.Encode(number)) })
}
