package cluster

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// snapshotCheck is how often a node counts its log's entries, and tries again after a snapshot has failed.
const snapshotCheck = 10 * time.Second

// takeSnapshots keeps the log short, in entries and in bytes.
func (r *replica) takeSnapshots() {
	interval := snapshotCheck
	if limit := r.config.SnapshotEntries; limit < DefaultSnapshotEntries {
		interval = max(snapshotCheck*time.Duration(limit)/DefaultSnapshotEntries, 50*time.Millisecond)
	}
	checks := time.NewTicker(interval)
	defer checks.Stop()
	grown := r.machine.grown
	for {
		select {
		case <-checks.C:
		case <-grown: // large entries can fill a disk between two checks
		case <-r.ctx.Done():
			return
		}
		if !r.snapshotIsDue() {
			continue
		}
		grown = r.machine.grown
		if err := r.takeSnapshot(); err != nil && r.ctx.Err() == nil {
			r.logs.warn("could not take a snapshot", "error", err)
			grown = nil
		}
	}
}

func (r *replica) snapshotIsDue() bool {
	entries, bytes := uint64(r.machine.entries.Load()), r.machine.logBytes.Load()
	return (entries >= r.config.SnapshotEntries || bytes >= store.SnapshotLogBytes) && bytes >= r.store.LeastGrowth()
}

func (r *replica) takeSnapshot() error {
	tail := r.store.Tail(r.config.SnapshotEntries)
	r.reconfigure(func(c *raft.ReloadableConfig) { c.TrailingLogs = tail })
	entries, bytes := r.machine.entries.Load(), r.machine.logBytes.Load()
	err := await(r.ctx, r.raft.Snapshot())
	if err != nil && r.store.Room().SnapshotFailure != "" {
		// The log is as long as before, so the snapshot stays due.
		r.machine.entries.Add(entries)
		r.machine.logBytes.Add(bytes)
	}
	return err
}

// Room is how a node's disk stands for space.
type Room = store.Room

// Room looks at this node's disk.
func (n *Node) Room() Room { return n.store.Room() }

// roomWarnings says what is wrong with a node's disk.
func roomWarnings(name string, room Room) (warnings []string) {
	if room.SnapshotFailure != "" {
		warnings = append(warnings, fmt.Sprintf(
			"%s cannot store a snapshot, so its log grows until the disk is full and the node stops: %s", name, room.SnapshotFailure))
	}
	if room.Free < room.Needed {
		warnings = append(warnings, fmt.Sprintf(
			"the disk of %s has %d MiB free, and its log and its next snapshot may need %d MiB; make room", name, room.Free>>20, room.Needed>>20))
	}
	return warnings
}
