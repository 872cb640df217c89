package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func identifyCommand() *cli.Command {
	return &cli.Command{
		Name: "identify", ArgsUsage: "TEXT", Action: remote(identify),
		Usage: "say what an invoice number, a code or any ID is, whether it is mistyped, and who got it",
		Flags: remoteFlags(
			&cli.StringFlag{Name: "tenant", Usage: "the `TENANT` that its format hides; for a plain number, its partition"},
			&cli.StringFlag{Name: "generator", Usage: "only the generators whose names contain this `TEXT`"}),
	}
}

func identify(c *cli.Context, api *session) error {
	options := client.IdentifyOptions{Tenant: c.String("tenant"), Generator: c.String("generator")}
	found, err := api.Identify(api.ctx, c.Args().First(), options)
	return api.print(err, func() {
		none := "No generator that this token can see has made it."
		if found.Decoded != nil {
			none = fmt.Sprintf("Its format is %s, which needs no generator; see 'ticketd decode'.", found.Decoded.Format)
		}
		printList(c, found.Matches, none, []string{"GENERATOR", "VERDICT", "VALUE", "PARTITION", "KEY", "TIME"}, matchRow)
		if found.More {
			remark(c, "There may be others: add --tenant or --generator.")
		}
		if found.Limited {
			remark(c, "A monitor token cannot see who got a number, or which codes and public IDs are in use.")
		}
	})
}

func matchRow(m client.Match) []string {
	value, partition, at := m.Canonical, unambiguous(m.Partition), m.Time
	if m.ID != nil {
		value = fmt.Sprint(*m.ID)
	}
	if m.HidesTenant {
		partition = "(add --tenant)"
	}
	if m.Decoded != nil {
		at = m.Decoded.Time
	}
	when := "-"
	if !at.IsZero() {
		when = at.Format(time.RFC3339)
	}
	return []string{m.Kind + "/" + m.Name, m.Verdict, cmp.Or(value, "-"), cmp.Or(partition, "-"), cmp.Or(unambiguous(m.Key), "-"), when}
}
