package main

import (
	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/cluster"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:   "init",
		Usage:  "make a new data directory a cluster of one node, which others may join",
		Flags:  []cli.Flag{dataDirFlag("the empty `DIR` to use"), nameFlag(), jsonFlag()},
		Action: runInit,
	}
}

func runInit(c *cli.Context) error {
	dir := c.String("data-dir")
	nodeID, clusterID, err := cluster.Init(dir, nodeName(c))
	if err != nil {
		return err
	}
	return printResult(c, map[string]string{"id": nodeID, "cluster_id": clusterID}, func() {
		say(c, "Made the cluster %s, with the one node %s. Start it with:", clusterID, nodeID)
		say(c, "  ticketd server --data-dir %s", shellWord(dir))
	})
}
