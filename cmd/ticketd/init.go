package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster/restore"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "make a new data directory a cluster of one node, which others may join",
		Flags: []cli.Flag{
			dataDirFlag("the empty `DIR` to use"), nameFlag(),
			&cli.StringFlag{Name: "archive", Usage: "claim the empty archive at `URL` for the new cluster, so that no other is founded on it"},
			jsonFlag(),
		},
		Action: runInit,
	}
}

func runInit(c *cli.Context) error {
	archive, err := openArchive(c.String("archive"))
	if err != nil {
		return err
	}
	nodeID, clusterID, err := restore.Init(c.Context, c.String("data-dir"), nodeName(c), archive)
	if err != nil {
		return err
	}
	return printResult(c, map[string]string{"id": nodeID, "cluster_id": clusterID}, func() {
		say(c, "Made the cluster %s, with the one node %s. Start it with:", clusterID, nodeID)
		say(c, "  %s", startLine(c, c.String("archive")))
	})
}
