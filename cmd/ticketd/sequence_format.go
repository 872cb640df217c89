package main

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func formattedFlag(usage string) cli.Flag { return &cli.BoolFlag{Name: "formatted", Usage: usage} }

// sayFormattedBlock prints the first ID's text, and the last one's if the block has several.
func sayFormattedBlock(c *cli.Context, b client.Block) {
	say(c, "%s", cmp.Or(b.FirstFormatted, fmt.Sprint(b.First)))
	if b.Size > 1 {
		say(c, "%s", cmp.Or(b.LastFormatted, fmt.Sprint(b.Last)))
	}
}

func parseCommand() *cli.Command {
	return &cli.Command{
		Name: "parse", ArgsUsage: "NAME TEXT", Action: remote(parseFormatted),
		Usage: "check text in the sequence's format, and show its ID and partition",
		Flags: remoteFlags(&cli.StringFlag{Name: "tenant", Usage: "the `PARTS` of the partition that the format hides"}),
	}
}

func parseFormatted(c *cli.Context, api *session) error {
	partition, id, err := api.ParseFormattedFor(api.ctx, c.Args().First(), c.String("tenant"), c.Args().Get(1))
	return api.print(err, func() {
		rows := [][]string{{"ID", fmt.Sprint(id)}}
		if partition != "" {
			rows = append(rows, []string{"Partition", partition})
		}
		printTable(c, rows)
	})
}
