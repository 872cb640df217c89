package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/rest"
)

func init() { register(statusCommand) }

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:   "status",
		Usage:  "show the cluster as one node sees it; works with no leader",
		Flags:  remoteFlags(&cli.BoolFlag{Name: "digest", Usage: "add a hash of the node's state, to compare with another's at the same index"}),
		Action: status,
	}
}

func status(c *cli.Context) error {
	api, err := connect(c)
	if err != nil {
		return err
	}
	defer api.Close()
	req := rest.Request{Method: http.MethodGet, Path: rest.Path("status"), Query: query(c, "digest")}
	reply, err := api.Do(c.Context, req)
	if err != nil {
		return explain(err, req)
	}
	if err := printReply(c, reply, func(s nodeStatus) { printTable(c, s.details()) }); err != nil || c.Bool("json") {
		return err
	}

	// The same caller goes back to the same node.
	if reply, err = api.Do(c.Context, listNodes()); err != nil {
		return explain(err, listNodes())
	}
	say(c, "")
	return printReply(c, reply, func(cluster client.Cluster) { printCluster(c, cluster) })
}

func listNodes() rest.Request {
	return rest.Request{Method: http.MethodGet, Path: rest.Path("nodes")}
}

type nodeStatus struct {
	client.Status
	StateDigest string `json:"state_digest"`
	DigestIndex uint64 `json:"digest_index"`
}

func (s nodeStatus) details() [][]string {
	rows := [][]string{
		{"Answered by", fmt.Sprintf("%s (%s)", s.Name, s.Role)},
		{"Cluster", cmp.Or(s.ClusterID, "none")},
		{"Leader", cmp.Or(s.Leader, "none")},
		{"Term", fmt.Sprint(s.Term)},
		{"Applied index", fmt.Sprint(s.AppliedIndex)},
	}
	if s.StateDigest != "" {
		rows = append(rows, []string{"State digest", fmt.Sprintf("%s at index %d", s.StateDigest, s.DigestIndex)})
	}
	return rows
}

// printCluster prints the nodes, what they add up to, and the cluster's warnings.
func printCluster(c *cli.Context, cluster client.Cluster) {
	if len(cluster.Nodes) > 0 {
		printTable(c, nodeRows(cluster))
		say(c, "")
	}
	for _, line := range assess(cluster) {
		say(c, "%s", line)
	}
	for _, warning := range cluster.Warnings {
		say(c, "Warning: %s", warning)
	}
}

func nodeRows(cluster client.Cluster) [][]string {
	rows := [][]string{{"NAME", "ADDRESS", "ROLE", "HEALTH", "LAG", "CLOCK SKEW", "VERSION"}}
	for _, node := range cluster.Nodes {
		var lag, skew string // a silent node's are old news, and lag is counted from a leader
		if node.Health == "alive" {
			skew = fmt.Sprintf("%dms", node.ClockSkewMS)
			if cluster.Leader != "" {
				lag = fmt.Sprint(node.Lag)
			}
		}
		rows = append(rows, []string{nodeLabel(cluster, node), node.HTTPAddr, node.Role, node.Health, lag, skew, node.Version})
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

// assess says how the cluster stands, and what to do if it is not well.
func assess(cluster client.Cluster) []string {
	if cluster.Voters == 0 {
		return []string{"This node is in no cluster. Name a member with --addr, or see this node's log for what it awaits."}
	}
	var missing []string
	for _, node := range cluster.Nodes {
		if node.Health != "alive" && (node.Role == "voter" || node.Role == "leader") {
			missing = append(missing, nodeLabel(cluster, node))
		}
	}
	alive, majority := cluster.Voters-len(missing), cluster.Voters/2+1
	count := fmt.Sprintf("Voters alive: %d of %d.", alive, cluster.Voters)
	if len(missing) > 0 {
		count += fmt.Sprintf(" Missing: %s.", strings.Join(missing, ", "))
	}
	switch {
	case alive < majority:
		return []string{
			count + fmt.Sprintf(" No majority: it takes %d.", majority),
			fmt.Sprintf("Bring back at least %d of the missing. If they are lost for good, see 'ticketd recover --help'.", majority-alive),
		}
	case cluster.Leader == "":
		return []string{count + " No leader.", "An election should end in seconds. If not, check that the voters can reach each other's Raft address."}
	default:
		return []string{count + fmt.Sprintf(" Failures to spare: %d.", cluster.FailuresToSpare)}
	}
}
