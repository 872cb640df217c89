package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:   "status",
		Usage:  "show the cluster as one node sees it; works with no leader",
		Flags:  remoteFlags(&cli.BoolFlag{Name: "digest", Usage: "add a hash of the node's state, to compare with another's at the same index"}),
		Action: remote(status),
	}
}

func status(c *cli.Context, api *session) (err error) {
	var cluster client.Cluster
	if !c.Bool("json") {
		cluster, err = api.Nodes(c.Context)
		if err != nil {
			return explain(c, err)
		}
	}
	describe := api.Status
	if c.Bool("digest") {
		describe = api.StatusWithDigest
	}
	s, err := describe(api.ctx) // goes to the node that has just answered
	return api.print(err, func() {
		printTable(c, statusDetails(s))
		say(c, "")
		printCluster(c, cluster)
	})
}

func statusDetails(s client.Status) [][]string {
	rows := [][]string{
		{"Answered by", fmt.Sprintf("%s (%s)", s.Name, s.Role)},
		{"Cluster", cmp.Or(s.ClusterID, "none")},
		{"Leader", cmp.Or(s.Leader, "none")},
		{"Term", fmt.Sprint(s.Term)},
		{"Applied index", fmt.Sprint(s.AppliedIndex)},
	}
	if s.Fault != "" {
		rows = append(rows, []string{"Fault", s.Fault})
	}
	if s.StateDigest != "" {
		rows = append(rows, []string{"State digest", fmt.Sprintf("%s at index %d", s.StateDigest, s.DigestIndex)})
	}
	return rows
}

// printCluster prints the nodes, what they add up to, and what to do about it.
// The cluster's warnings name those that are missing.
func printCluster(c *cli.Context, cluster client.Cluster) {
	printTable(c, nodeRows(cluster))
	say(c, "")
	summary, advice := assess(cluster)
	if summary != "" {
		say(c, "%s", summary)
	}
	for _, warning := range cluster.Warnings {
		say(c, "Warning: %s", warning)
	}
	if advice != "" {
		say(c, "%s", advice)
	}
}

func nodeRows(cluster client.Cluster) [][]string {
	rows := [][]string{{"NAME", "ADDRESS", "ROLE", "HEALTH", "LAG", "CLOCK SKEW", "VERSION"}}
	for _, node := range cluster.Nodes {
		var lag, skew string // a silent node's are old news
		if node.Health == "alive" {
			lag, skew = fmt.Sprint(node.Lag), fmt.Sprintf("%dms", node.ClockSkewMS)
		}
		rows = append(rows, []string{nodeLabel(cluster, node), node.HTTPAddr, node.Role, node.Health, lag, skew, node.Version})
	}
	if slices.ContainsFunc(cluster.Nodes, func(node client.Node) bool { return node.Zone != "" }) {
		rows[0] = append(rows[0], "ZONE")
		for i, node := range cluster.Nodes {
			rows[i+1] = append(rows[i+1], node.Zone)
		}
	}
	return rows
}

// nodeLabel returns what to call a node in a command: its name, or its ID if a
// wiped node and its old self share the name.
func nodeLabel(cluster client.Cluster, node client.Node) string {
	for _, other := range cluster.Nodes {
		if other.Name == node.Name && other.ID != node.ID {
			return node.ID
		}
	}
	return cmp.Or(node.Name, node.ID)
}

// assess says how the cluster stands and, if it cannot grant, what to do.
func assess(cluster client.Cluster) (summary, advice string) {
	if cluster.Voters == 0 {
		return "", "To see a cluster, name one of its members with --addr."
	}
	majority := cluster.Voters/2 + 1
	alive := fmt.Sprintf("Voters alive: %d of %d.", liveVoters(cluster), cluster.Voters)
	switch {
	case cluster.FailuresToSpare < 0:
		return fmt.Sprintf("%s A majority takes %d.", alive, majority),
			fmt.Sprintf("Bring back at least %d of the missing voters. If they are lost for good, see 'ticketd recover --help'.", -cluster.FailuresToSpare)
	case cluster.Leader == "":
		return alive + " There is no leader.", "An election should end in seconds. If not, check that the voters can reach each other's --raft-addr."
	default:
		return fmt.Sprintf("%s Failures to spare: %d.%s", alive, cluster.FailuresToSpare, assessZones(cluster)), ""
	}
}

func liveVoters(cluster client.Cluster) (count int) {
	for _, node := range cluster.Nodes {
		if node.Health == "alive" && (node.Role == "leader" || node.Role == "voter") {
			count++
		}
	}
	return count
}

func assessZones(cluster client.Cluster) string {
	switch {
	case cluster.SurvivesZoneLoss == nil:
		return ""
	case *cluster.SurvivesZoneLoss:
		return " The cluster survives the loss of any one zone."
	default:
		return " The cluster would not survive the loss of its largest zone."
	}
}
