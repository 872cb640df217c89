package main

import (
	"cmp"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func nodeCommand() *cli.Command {
	return &cli.Command{
		Name:  "node",
		Usage: "list, add and remove the cluster's nodes",
		Subcommands: []*cli.Command{
			{
				Name: "list", Action: remote(nodeList), Flags: remoteFlags(),
				Usage: "list the nodes and their health; works with no leader",
			},
			{
				Name: "add", ArgsUsage: "GOSSIP_ADDR", Action: remote(nodeAdd), Flags: remoteFlags(),
				Usage:       "add a waiting node, and return once it has caught up",
				Description: "Start the node first, with 'ticketd server' on an empty directory. GOSSIP_ADDR is its --gossip-addr.",
			},
			{
				Name: "remove", ArgsUsage: "NAME", Action: remote(nodeRemove),
				Usage:       "remove a node, dead or alive; it stays out until it is wiped",
				Description: "NAME may also be the node's ID.",
				Flags:       remoteFlags(&cli.BoolFlag{Name: "force", Usage: "even if the live voters would then be no majority, which stops the cluster"}),
			},
		},
	}
}

func leaderCommand() *cli.Command {
	return &cli.Command{
		Name:  "leader",
		Usage: "move the leadership",
		Subcommands: []*cli.Command{{
			Name: "transfer", ArgsUsage: "[NAME]", Action: remote(leaderTransfer), Flags: remoteFlags(),
			Usage: "hand the leadership to the named voter, or to any that has caught up",
		}},
	}
}

func nodeList(c *cli.Context, api *session) error {
	cluster, err := api.Nodes(api.ctx)
	return api.print(err, func() { printCluster(c, cluster) })
}

func nodeAdd(c *cli.Context, api *session) error {
	addr := c.Args().First()
	stop := showProgress(c, api.Client, "Adding the node at "+addr)
	cluster, err := api.AddNode(api.ctx, addr)
	stop()
	for _, node := range cluster.Nodes {
		if node.GossipAddr == addr && node.Health == "alive" {
			return api.printChange(cluster, err, "%s is now a %s.", node.Name, node.Role)
		}
	}
	return api.printChange(cluster, err, "The node at %s is now a member.", addr)
}

func nodeRemove(c *cli.Context, api *session) error {
	name := c.Args().First()
	stop := showProgress(c, api.Client, "Removing "+name)
	cluster, err := api.RemoveNode(api.ctx, name, c.Bool("force"))
	stop()
	return api.printChange(cluster, err, "Removed %s. Stop its process; to use it again, wipe its data directory first.", name)
}

func leaderTransfer(c *cli.Context, api *session) error {
	to := c.Args().First()
	if c.NArg() == 1 && to == "" { // such as an unset variable, which must not mean "any"
		return usagef("NAME is empty")
	}
	stop := showProgress(c, api.Client, "Handing the leadership to "+cmp.Or(to, "another voter"))
	cluster, err := api.TransferLeader(api.ctx, to)
	stop()
	return api.printChange(cluster, err, "The leader is now %s.", cmp.Or(cluster.Leader, "being elected"))
}

// printChange is print for a change of membership. It says what was done, and
// shows the cluster that resulted.
func (s *session) printChange(cluster client.Cluster, err error, done string, args ...any) error {
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return advise(err, "The change may have been made, or still be under way. See 'ticketd node list' before you try again.")
	case errors.Is(err, client.ErrWouldLoseQuorum), errors.Is(err, client.ErrNotFound):
		return advise(err, "Nothing was changed. 'ticketd node list' shows the members and their health.")
	}
	return s.print(err, func() {
		say(s.c, done, args...)
		say(s.c, "")
		printCluster(s.c, cluster)
	})
}
