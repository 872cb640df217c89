package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/ticketd/ticketd/internal/httpclient"
)

// Status is one node's view of itself.
type Status struct {
	Name         string `json:"name"`
	ID           string `json:"id"`
	ClusterID    string `json:"cluster_id"`
	Role         string `json:"role"`   // leader, voter, nonvoter, waiting, removed or stopped
	Leader       string `json:"leader"` // a name; empty if the node knows of none
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
	Version      string `json:"version"`
	Drill        bool   `json:"drill,omitempty"` // the cluster was restored for practice; use none of its IDs

	// A node whose role is stopped has found that its data cannot be trusted.
	Fault       string `json:"fault,omitempty"` // copied, rolled_back or diverged
	FaultDetail string `json:"fault_detail,omitempty"`

	// Only [Client.StatusWithDigest] fills these in.
	StateDigest string `json:"state_digest,omitempty"`
	DigestIndex uint64 `json:"digest_index,omitempty"` // the log index at which the digest was taken
}

// Node is one node of a cluster.
type Node struct {
	Name        string `json:"name"`
	ID          string `json:"id"` // changes when the node is wiped
	HTTPAddr    string `json:"http_addr"`
	GossipAddr  string `json:"gossip_addr"`
	RaftAddr    string `json:"raft_addr"`
	Role        string `json:"role"`   // leader, voter, nonvoter, waiting, removed or stopped
	Health      string `json:"health"` // alive, failed or left
	Lag         uint64 `json:"lag"`    // in log entries
	ClockSkewMS int64  `json:"clock_skew_ms"`
	Version     string `json:"version"`
	MaxFormat   int    `json:"max_format"` // the newest format that its version knows
	Zone        string `json:"zone,omitempty"`
}

// Cluster is the nodes of a cluster, as one of them sees it.
type Cluster struct {
	Nodes           []Node   `json:"nodes"`
	Leader          string   `json:"leader"` // a name; empty if there is none
	Voters          int      `json:"voters"`
	FailuresToSpare int      `json:"failures_to_spare"` // how many more voters may fail; negative with no majority
	Warnings        []string `json:"warnings"`
	Format          int      `json:"format"` // of what the nodes store and exchange; see [Client.FinishUpgrade]
	// SurvivesZoneLoss is whether the live voters would be a majority without any one zone. It is nil unless each has a zone.
	SurvivesZoneLoss *bool `json:"survives_zone_loss,omitempty"`
}

// Status describes the node that answers. It needs no leader.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, get("status"))
}

// StatusWithDigest adds a hash of the node's whole state, to compare with another
// node's at the same index.
func (c *Client) StatusWithDigest(ctx context.Context) (Status, error) {
	req := get("status")
	req.Query = url.Values{"digest": {"true"}}
	return call[Status](ctx, c, req)
}

// Nodes describes every node. It needs no leader.
func (c *Client) Nodes(ctx context.Context) (Cluster, error) {
	req := get("nodes")
	// A node that was removed, or has yet to join, lists no voters, so its answer
	// stands only if no member gives one.
	req.Provisional = func(reply *httpclient.Reply) bool {
		var cluster struct{ Voters int }
		return reply.Decode(&cluster) == nil && cluster.Voters == 0
	}
	return call[Cluster](ctx, c, req)
}

// AddNode adds the waiting node that gossips at host:port, and returns once it
// has caught up. Like the other changes of membership it may outlast the client's
// timeout: it waits for as long as ctx allows, up to ten minutes.
func (c *Client) AddNode(ctx context.Context, gossipAddr string) (Cluster, error) {
	// Adding a member again changes nothing.
	body := map[string]string{"gossip_addr": gossipAddr}
	return c.changeCluster(ctx, post(body, "nodes"))
}

// RemoveNode removes a node, which may be dead or the leader. Unless forced, it
// fails with [ErrWouldLoseQuorum] if the live voters would then be no majority.
func (c *Client) RemoveNode(ctx context.Context, nameOrID string, force bool) (Cluster, error) {
	// A repeat would report a success as "not found", or remove a newer node of the same name.
	req := httpclient.Request{Method: http.MethodDelete, Path: httpclient.Path("nodes", nameOrID)}
	if force {
		req.Query = url.Values{"force": {"true"}}
	}
	return c.changeCluster(ctx, req)
}

// TransferLeader makes the named voter the leader, or any other if to is empty.
func (c *Client) TransferLeader(ctx context.Context, to string) (Cluster, error) {
	req := httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("leader", "transfer")}
	if to != "" { // with no node named, a repeat could move the leadership back
		req.Body, req.Repeatable = map[string]string{"to": to}, true
	}
	return c.changeCluster(ctx, req)
}

// FinishUpgrade moves the cluster to the newest format, after which no node can go
// back to an older release. It fails with [ErrConflict] while a member is older or
// silent.
func (c *Client) FinishUpgrade(ctx context.Context) (Cluster, error) {
	return c.changeCluster(ctx, httpclient.Request{Method: http.MethodPost, Path: httpclient.Path("upgrade", "finish"), Repeatable: true})
}

func (c *Client) changeCluster(ctx context.Context, req httpclient.Request) (Cluster, error) {
	req.Timeout = membershipTimeout
	return call[Cluster](ctx, c, req)
}

// Backup hands save a backup of all that the cluster has committed, secret keys
// included, and returns its error. save is called at most once, and its reads fail
// if the backup is cut short. It may take up to an hour, whatever the client's timeout.
func (c *Client) Backup(ctx context.Context, save func(backup io.Reader) error) error {
	req := get("backup")
	req.Download, req.Timeout = save, transferTimeout
	return c.send(ctx, req)
}
