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
	const done = "The cluster is at format %d. Older versions can no longer join it or open its data."
	if err := api.printChange(cluster, err, done, cluster.Format); err != nil {
		return err
	}
	archive, err := api.Archive(c.Context)
	if err != nil {
		remark(c, "With an archive, the grants of partitioned sequences now wait for it; 'ticketd archive status' names them.")
	} else if archive.WaitingCount > 0 {
		remark(c, "The grants of these partitioned sequences now wait for the archive, and are refused while it is away: %s.",
			waitingSequences(archive))
		remark(c, "To keep the speed of one that has no ledger, repeat its 'create' with --headroom. A restore then leaves gaps in it.")
	}
	return nil
}
