package client

import (
	"context"
	"net/http"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// Status is one node's view of itself.
type Status struct {
	Name         string `json:"name"`
	ID           string `json:"id"`
	ClusterID    string `json:"cluster_id"`
	Role         string `json:"role"`   // leader, voter, nonvoter, waiting or removed
	Leader       string `json:"leader"` // a name; empty if the node knows of none
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
	Version      string `json:"version"`
}

// Node is one node of a cluster.
type Node struct {
	Name        string `json:"name"`
	ID          string `json:"id"` // changes when the node is wiped
	HTTPAddr    string `json:"http_addr"`
	GossipAddr  string `json:"gossip_addr"`
	RaftAddr    string `json:"raft_addr"`
	Role        string `json:"role"`   // leader, voter, nonvoter, waiting or removed
	Health      string `json:"health"` // alive, failed or left
	Lag         uint64 `json:"lag"`    // in log entries
	ClockSkewMS int64  `json:"clock_skew_ms"`
	Version     string `json:"version"`
	MaxFormat   int    `json:"max_format"` // the newest format that its version knows
}

// Cluster is the nodes of a cluster, as one of them sees it.
type Cluster struct {
	Nodes           []Node   `json:"nodes"`
	Leader          string   `json:"leader"` // a name; empty if there is none
	Voters          int      `json:"voters"`
	FailuresToSpare int      `json:"failures_to_spare"` // how many more voters may fail; negative with no majority
	Warnings        []string `json:"warnings"`
	Format          int      `json:"format"` // of what the nodes store and exchange; see [Client.FinishUpgrade]
}

// Status describes the node that answers. It needs no leader.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, httpclient.Request{Method: http.MethodGet, Path: httpclient.Path("status")})
}

// Nodes describes every node. It needs no leader.
func (c *Client) Nodes(ctx context.Context) (Cluster, error) {
	var cluster Cluster
	reply, err := httpclient.Nodes(ctx, c.api)
	if err == nil {
		err = reply.Decode(&cluster)
	}
	return cluster, err
}

// AddNode adds the waiting node that gossips at host:port, and returns once it
// has caught up. Like the other changes of membership it may outlast the client's
// timeout: it waits for as long as ctx allows, up to ten minutes.
func (c *Client) AddNode(ctx context.Context, gossipAddr string) (Cluster, error) {
	return call[Cluster](ctx, c, httpclient.AddNode(gossipAddr))
}

// RemoveNode removes a node, which may be dead or the leader. Unless forced, it
// fails with [ErrWouldLoseQuorum] if the live voters would then be no majority.
func (c *Client) RemoveNode(ctx context.Context, nameOrID string, force bool) (Cluster, error) {
	return call[Cluster](ctx, c, httpclient.RemoveNode(nameOrID, force))
}

// TransferLeader makes the named voter the leader, or any other if to is empty.
func (c *Client) TransferLeader(ctx context.Context, to string) (Cluster, error) {
	return call[Cluster](ctx, c, httpclient.TransferLeader(to))
}

// FinishUpgrade moves the cluster to the newest format, after which no node can go
// back to an older release. It fails with [ErrConflict] while a member is older or
// silent.
func (c *Client) FinishUpgrade(ctx context.Context) (Cluster, error) {
	return call[Cluster](ctx, c, httpclient.FinishUpgrade())
}
