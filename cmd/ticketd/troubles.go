package main

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/urfave/cli/v2"
)

func troublesCommand() *cli.Command {
	return &cli.Command{
		Name: "troubles", Action: remote(listTroubles), Flags: remoteFlags(),
		Usage: "list the generators that have stopped or soon will, the most urgent first",
	}
}

func listTroubles(c *cli.Context, api *session) error {
	troubles, err := api.Troubles(api.ctx)
	var rows [][]string
	for _, group := range troubles.Troubles {
		for _, o := range group.Worst {
			lasts := "-"
			if o.SecondsLeft != nil && o.Urgency < 1 && *o.SecondsLeft < math.MaxInt32 {
				lasts = (time.Duration(*o.SecondsLeft) * time.Second).String()
			}
			used := fmt.Sprintf("%.1f%%", math.Floor(o.Share*1000)/10)
			rows = append(rows, []string{o.Kind + "/" + o.Name, group.Trouble, used, lasts, cmp.Or(unambiguous(o.Partition), "-")})
		}
		if others := group.Count - len(group.Worst); others > 0 {
			rows = append(rows, []string{fmt.Sprintf("(%d more)", others), group.Trouble, "-", "-", "-"})
		}
	}
	return api.print(err, func() {
		header := []string{"GENERATOR", "TROUBLE", "USED", "LASTS", "PARTITION"}
		printList(c, rows, "No generator needs attention.", header, func(row []string) []string { return row })
	})
}
