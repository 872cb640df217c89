package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/formats"
)

// maxNewCount is the API's limit, so that the command and the route agree.
const maxNewCount = 10_000

func newCommand() *cli.Command {
	return &cli.Command{
		Name: "new", ArgsUsage: "FORMAT", Action: newIDs,
		Usage: "make IDs with no cluster: " + strings.Join(formats.Names(), ", "),
		Flags: []cli.Flag{
			countFlag("make `N` IDs"),
			&cli.StringFlag{Name: "prefix", Usage: "start each typeid with this `TYPE`, such as cus"},
			jsonFlag(),
		},
	}
}

func newIDs(c *cli.Context) error {
	maker, err := formats.Lookup(c.Args().First())
	if err == nil && c.IsSet("prefix") {
		maker, err = formats.WithPrefix(c.Args().First(), c.String("prefix"))
	}
	if err != nil {
		return usageError{err}
	}
	if err := refuseEmpty(c, "prefix"); err != nil {
		return err
	}
	count := c.Int("count")
	if count < 1 || count > maxNewCount {
		return usagef("--count must be from 1 to %d", maxNewCount)
	}
	ids, err := maker.Many(count)
	if err != nil {
		return err
	}
	return printResult(c, map[string][]string{"ids": ids}, func() { sayEach(c, ids) })
}
