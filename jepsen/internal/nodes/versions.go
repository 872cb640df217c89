package nodes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
)

// Version says which binary a node runs.
type Version int

// The versions.
const (
	Today Version = iota
	Released
)

func (v Version) String() string {
	if v == Released {
		return "the release"
	}
	return "today's binary"
}

func (n *Node) binary() string {
	if n.Version == Released {
		return n.Place.Binaries.Released
	}
	return n.Place.Binaries.Today
}

// StartInVain starts a node that must exit by itself, and returns the reason that it gives.
func (n *Node) StartInVain() (reason string, err error) {
	if err := n.Start(); err != nil {
		return "", err
	}
	if n.reap(false) != nil {
		return "", fmt.Errorf("%s still ran on %s after %s, where it should have refused to start", n.Name, n.Version, stopLimit)
	}
	return n.lastWords(), nil
}

// Format returns the cluster's format, as the node knows it.
func (n *Node) Format() (int, error) {
	var list struct{ Format int }
	if err := n.Call(api.Get("/v1/nodes"), askTimeout, &list).Err(); err != nil {
		return 0, fmt.Errorf("%s gave no list of nodes: %w", n.Name, err)
	}
	return list.Format, nil
}

// CompareVersions checks that a node holds the same state as one of the other
// version, if there is one. Under load the log never rests, so it asks them all
// for digests until two are of one index.
func (c *Cluster) CompareVersions(ctx context.Context, limit time.Duration, n *Node) error {
	others := slices.DeleteFunc(c.Up(), func(other *Node) bool { return other.Version == n.Version })
	if len(others) == 0 {
		return nil
	}
	var differs error
	err := c.Await(ctx, limit, func() error {
		digests := digestsAtOnce(append([]*Node{n}, others...))
		for i, theirs := range digests[1:] {
			if own := digests[0]; own.Digest != "" && theirs.Digest != "" && own.DigestIndex == theirs.DigestIndex {
				if own.Digest != theirs.Digest {
					differs = fmt.Errorf("%s on %s and %s on %s hold different states at index %d", n.Name, n.Version, others[i].Name, others[i].Version, own.DigestIndex)
				}
				return nil
			}
		}
		return fmt.Errorf("%s never gave a digest at the same index as a node of the other version", n.Name)
	})
	if err != nil {
		return err
	}
	return differs
}

// digestsAtOnce returns each node's status, which is empty if it gave none.
func digestsAtOnce(nodes []*Node) []Status {
	statuses := make([]Status, len(nodes))
	var all sync.WaitGroup
	for i, n := range nodes {
		all.Go(func() { statuses[i], _ = n.status(digestPath) })
	}
	all.Wait()
	return statuses
}
