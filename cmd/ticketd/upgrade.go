package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/httpclient"
)

func upgradeCommand() *cli.Command {
	return &cli.Command{
		Name:  "upgrade",
		Usage: "complete a change of version",
		Subcommands: []*cli.Command{{
			Name: "finish", Action: upgradeFinish, Flags: remoteFlags(),
			Usage:       "move the cluster to the newest format, once every node runs this version",
			Description: "Until then, any node can go back to the older version. After it, none can.",
		}},
	}
}

func upgradeFinish(c *cli.Context) error {
	return changeCluster(c, httpclient.FinishUpgrade(), "Finishing the upgrade", func(cluster client.Cluster) string {
		return fmt.Sprintf("The cluster is at format %d. Older versions can no longer join it or open its data.", cluster.Format)
	})
}
