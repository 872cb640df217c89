package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/httpclient"
)

func nodeCommand() *cli.Command {
	return &cli.Command{
		Name:  "node",
		Usage: "list, add and remove the cluster's nodes",
		Subcommands: []*cli.Command{
			{
				Name: "list", Action: nodeList, Flags: remoteFlags(),
				Usage: "list the nodes and their health; works with no leader",
			},
			{
				Name: "add", ArgsUsage: "GOSSIP_ADDR", Action: nodeAdd, Flags: remoteFlags(),
				Usage:       "add a waiting node, and return once it has caught up",
				Description: "Start the node first, with 'ticketd server' on an empty directory. GOSSIP_ADDR is its --gossip-addr.",
			},
			{
				Name: "remove", ArgsUsage: "NAME", Action: nodeRemove,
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
			Name: "transfer", ArgsUsage: "[NAME]", Action: leaderTransfer, Flags: remoteFlags(),
			Usage: "hand the leadership to the named voter, or to any that has caught up",
		}},
	}
}

func nodeList(c *cli.Context) error {
	api, err := connect(c)
	if err != nil {
		return err
	}
	defer api.Close()
	reply, err := httpclient.Nodes(c.Context, api)
	if err != nil {
		return explain(err, httpclient.Request{})
	}
	return printReply(c, reply, func(cluster client.Cluster) { printCluster(c, cluster) })
}

func nodeAdd(c *cli.Context) error {
	addr := c.Args().First()
	return changeCluster(c, httpclient.AddNode(addr), "Adding the node at "+addr, func(cluster client.Cluster) string {
		for _, node := range cluster.Nodes {
			if node.GossipAddr == addr && node.Health == "alive" {
				return fmt.Sprintf("%s is now a %s.", node.Name, node.Role)
			}
		}
		return fmt.Sprintf("The node at %s is now a member.", addr)
	})
}

func nodeRemove(c *cli.Context) error {
	name := c.Args().First()
	return changeCluster(c, httpclient.RemoveNode(name, c.Bool("force")), "Removing "+name, func(client.Cluster) string {
		return fmt.Sprintf("Removed %s. Stop its process; to use it again, wipe its data directory first.", name)
	})
}

func leaderTransfer(c *cli.Context) error {
	to := c.Args().First()
	if c.NArg() == 1 && to == "" { // such as an unset variable, which must not mean "any"
		return usagef("NAME is empty")
	}
	doing := "Handing the leadership to " + cmp.Or(to, "another voter")
	return changeCluster(c, httpclient.TransferLeader(to), doing, func(cluster client.Cluster) string {
		return fmt.Sprintf("The leader is now %s.", cmp.Or(cluster.Leader, "being elected"))
	})
}

// changeCluster sends a change of membership, shows progress while it waits,
// and prints what was done and the cluster that resulted.
func changeCluster(c *cli.Context, req httpclient.Request, doing string, done func(client.Cluster) string) error {
	api, err := connect(c)
	if err != nil {
		return err
	}
	defer api.Close()
	stop := showProgress(c, api, doing)
	reply, err := api.Do(c.Context, req)
	stop()

	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return advise(err, "The change may have been made, or still be under way. See 'ticketd node list' before you try again.")
	case errors.Is(err, client.ErrWouldLoseQuorum), errors.Is(err, client.ErrNotFound):
		return advise(err, "Nothing was changed. 'ticketd node list' shows the members and their health.")
	case err != nil:
		return explain(err, req)
	}
	return printReply(c, reply, func(cluster client.Cluster) {
		say(c, "%s", done(cluster))
		say(c, "")
		printCluster(c, cluster)
	})
}
