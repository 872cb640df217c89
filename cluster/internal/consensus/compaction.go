package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

// DefaultSnapshotEntries is the default of Config.SnapshotEntries.
const DefaultSnapshotEntries = 4096

// snapshotCheck is how often a node counts its log's entries, and tries again after a snapshot has failed.
const snapshotCheck = 10 * time.Second

// TakeSnapshots keeps the log short, in entries and in bytes.
func (c *Raft) TakeSnapshots(ctx context.Context) {
	interval := snapshotCheck
	if limit := c.config.SnapshotEntries; limit < DefaultSnapshotEntries {
		interval = max(snapshotCheck*time.Duration(limit)/DefaultSnapshotEntries, 50*time.Millisecond)
	}
	checks := time.NewTicker(interval)
	defer checks.Stop()
	grown := c.machine.grown
	for {
		select {
		case <-checks.C:
		case <-grown: // large entries can fill a disk between two checks
		case <-ctx.Done():
			return
		}
		if !c.snapshotIsDue() {
			continue
		}
		grown = c.machine.grown
		err := c.takeSnapshot(ctx)
		if err != nil && ctx.Err() == nil {
			c.config.Logs.Warn("could not take a snapshot", "error", err)
			grown = nil
		}
	}
}

func (c *Raft) snapshotIsDue() bool {
	entries, bytes := uint64(c.machine.entries.Load()), c.machine.logBytes.Load()
	return (entries >= c.config.SnapshotEntries || bytes >= store.SnapshotLogBytes) && bytes >= c.config.Store.LeastGrowth()
}

func (c *Raft) takeSnapshot(ctx context.Context) error {
	tail := c.config.Store.Tail(c.config.SnapshotEntries)
	c.Reconfigure(func(settings *raft.ReloadableConfig) { settings.TrailingLogs = tail })
	entries, bytes := c.machine.entries.Load(), c.machine.logBytes.Load()
	err := wait.Future(ctx, c.Snapshot())
	if err != nil && c.config.Store.Room().SnapshotFailure != "" {
		// The log is as long as before, so the snapshot stays due.
		c.machine.entries.Add(entries)
		c.machine.logBytes.Add(bytes)
	}
	return err
}

// idleTime is how long the state must stand still before the data directory says that it is committed.
const idleTime = 500 * time.Millisecond

// NoteCommitted stores how far the log is committed whenever the cluster falls idle. Raft does not store that, so
// `ticketd recover` would have to doubt the last entry however old it is, and forget its idempotency keys.
// A busy node writes nothing here: each of its entries shows that the one before was committed.
func (c *Raft) NoteCommitted(ctx context.Context) {
	var before uint64
	for wait.Sleep(ctx, idleTime) {
		applied := c.config.State.Index()
		identity := c.config.Store.Identity()
		if applied == before && applied > max(identity.Committed, identity.Snapshot.Index) {
			c.config.Store.Update(func(i *store.Identity) { i.Committed = applied })
		}
		before = applied
	}
}
