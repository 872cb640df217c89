package nodes

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

const (
	askTimeout   = 2 * time.Second
	pollInterval = 15 * time.Millisecond
	digestPath   = "/v1/status?digest=true"
)

// Status is what a node says about itself.
type Status struct {
	ID          string `json:"id"`
	Role        string `json:"role"`
	Term        uint64 `json:"term"`
	Applied     uint64 `json:"applied_index"`
	Digest      string `json:"state_digest"`
	DigestIndex uint64 `json:"digest_index"`
}

// Status asks the node about itself.
func (n *Node) Status() (Status, error) { return n.status("/v1/status") }

func (n *Node) status(path string) (s Status, err error) {
	if err := n.Call(api.Get(path), askTimeout, &s).Err(); err != nil {
		return s, fmt.Errorf("%s gave no status: %w", n.Name, err)
	}
	return s, nil
}

// Leader returns the node that claims to lead the highest term, or nil.
func (c *Cluster) Leader() (leader *Node, term uint64) {
	for _, n := range c.Up() {
		if s, err := n.Status(); err == nil && s.Role == "leader" && s.Term > term {
			leader, term = n, s.Term
		}
	}
	return leader, term
}

// Await asks until pending returns nil. It gives up, with the last answer, when
// the time is up or a node crashes.
func (c *Cluster) Await(ctx context.Context, limit time.Duration, pending func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		if err := c.Crashed(); err != nil {
			return err
		}
		err := pending()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return fmt.Errorf("after %s, %w", limit, err)
		}
	}
}

// Ready returns nil if the node says that it can get a block granted.
func (n *Node) Ready() error {
	if err := n.Call(api.Get("/readyz"), askTimeout, nil).Err(); err != nil {
		return fmt.Errorf("%s is not ready: %w", n.Name, err)
	}
	return nil
}

// Whole returns nil if every node is ready and votes, and no former node is still a member.
func (c *Cluster) Whole() error {
	if err := Each(c.Nodes, (*Node).Ready); err != nil {
		return err
	}
	var ids []string
	for _, n := range c.Nodes {
		s, err := n.Status()
		if err != nil {
			return err
		}
		if !votes(s.Role) {
			return fmt.Errorf("%s has the role %s", n.Name, s.Role)
		}
		ids = append(ids, s.ID)
	}
	var list struct{ Nodes []Status }
	if err := c.Nodes[0].Call(api.Get("/v1/nodes"), askTimeout, &list).Err(); err != nil {
		return fmt.Errorf("%s gave no list of nodes: %w", c.Nodes[0].Name, err)
	}
	for _, member := range list.Nodes {
		if votes(member.Role) && !slices.Contains(ids, member.ID) {
			return fmt.Errorf("the former node %s is still a voter", member.ID)
		}
	}
	return nil
}

func votes(role string) bool { return role == "leader" || role == "voter" }

// Voters returns the nodes that are known to be committed voters, whether they are up or not.
func (c *Cluster) Voters() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.newcomer })
}

// WatchNewcomers notes which wiped nodes say that they vote again, which may not be committed yet.
// Call granted once a block that was asked for afterwards has gone through the log. Those
// that have followed the same leader meanwhile then count among the Voters.
func (c *Cluster) WatchNewcomers() (granted func()) {
	before := map[*Node]Status{}
	for _, n := range c.Up() {
		if !n.newcomer {
			continue
		}
		if s, err := n.Status(); err == nil && votes(s.Role) {
			before[n] = s
		}
	}
	return func() {
		for n, old := range before {
			s, err := n.Status()
			n.newcomer = err != nil || !votes(s.Role) || s.Term != old.Term || s.Applied == old.Applied
		}
	}
}

// States returns the digest of each node's state, once all stand at one index.
// If they never do, it returns what they said last.
func (c *Cluster) States(ctx context.Context, limit time.Duration) (states []history.State, err error) {
	err = c.Await(ctx, limit, func() error {
		states = nil
		return Each(c.Nodes, func(n *Node) error {
			s, err := n.status(digestPath)
			if err != nil {
				return err
			}
			states = append(states, history.State{Node: n.Name, Index: s.DigestIndex, Digest: s.Digest})
			if s.DigestIndex != states[0].Index {
				return fmt.Errorf("%s has applied index %d, and %s %d", n.Name, s.DigestIndex, states[0].Node, states[0].Index)
			}
			return nil
		})
	})
	return states, err
}

// SnapshotIndex returns the log index of the node's newest snapshot, or 0.
func (n *Node) SnapshotIndex() (newest uint64, err error) {
	listing, err := hosts.Run(n.Host, "ls "+hosts.Quote(path.Join(n.dataDir(), "snapshots")))
	for name := range strings.FieldsSeq(listing) {
		var term, index uint64
		if _, err := fmt.Sscanf(name, "%d-%d-", &term, &index); err == nil && !strings.HasSuffix(name, ".tmp") {
			newest = max(newest, index)
		}
	}
	return newest, err
}
