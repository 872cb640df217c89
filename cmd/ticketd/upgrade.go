package main

import (
	"github.com/urfave/cli/v2"
)

func upgradeCommand() *cli.Command {
	return &cli.Command{
		Name:  "upgrade",
		Usage: "complete a change of version",
		Subcommands: []*cli.Command{{
			Name: "finish", Action: remote(upgradeFinish), Flags: remoteFlags(),
			Usage:       "move the cluster to the newest format, once every node runs this version",
			Description: "Until then, any node can go back to the older version. After it, none can.",
		}},
	}
}

func upgradeFinish(c *cli.Context, api *session) error {
	stop := showProgress(c, api.Client, "Finishing the upgrade")
	cluster, err := api.FinishUpgrade(api.ctx)
	stop()
	return api.printChange(cluster, err, "The cluster is at format %d. Older versions can no longer join it or open its data.", cluster.Format)
}
