package cluster

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

// snapshotCheck is how often a node counts its log's entries, and tries again after a snapshot has failed.
const snapshotCheck = 10 * time.Second

// takeSnapshots keeps the log short, in entries and in bytes.
func (n *Node) takeSnapshots() {
	interval := snapshotCheck
	if limit := n.config.SnapshotEntries; limit < DefaultSnapshotEntries {
		interval = max(snapshotCheck*time.Duration(limit)/DefaultSnapshotEntries, 50*time.Millisecond)
	}
	checks := time.NewTicker(interval)
	defer checks.Stop()
	grown := n.machine.grown
	for {
		select {
		case <-checks.C:
		case <-grown: // large entries can fill a disk between two checks
		case <-n.ctx.Done():
			return
		}
		if !n.snapshotIsDue() {
			continue
		}
		grown = n.machine.grown
		if err := n.takeSnapshot(); err != nil && n.ctx.Err() == nil {
			n.logs.Warn("could not take a snapshot", "error", err)
			grown = nil
		}
	}
}

func (n *Node) snapshotIsDue() bool {
	entries, bytes := uint64(n.machine.entries.Load()), n.machine.logBytes.Load()
	return (entries >= n.config.SnapshotEntries || bytes >= store.SnapshotLogBytes) && bytes >= n.store.LeastGrowth()
}

func (n *Node) takeSnapshot() error {
	tail := n.store.Tail(n.config.SnapshotEntries)
	n.raft.reconfigure(func(c *raft.ReloadableConfig) { c.TrailingLogs = tail })
	entries, bytes := n.machine.entries.Load(), n.machine.logBytes.Load()
	err := wait.Future(n.ctx, n.raft.Snapshot())
	if err != nil && n.store.Room().SnapshotFailure != "" {
		// The log is as long as before, so the snapshot stays due.
		n.machine.entries.Add(entries)
		n.machine.logBytes.Add(bytes)
	}
	return err
}

// Room is how a node's disk stands for space.
type Room = store.Room

// Room looks at this node's disk.
func (n *Node) Room() Room { return n.store.Room() }
