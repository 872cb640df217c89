// Package consensus runs hashicorp/raft on a node's store and state, and keeps its log short.
package consensus

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

// Config is what Raft runs on.
type Config struct {
	State *fsm.State // as the store has loaded it from its snapshot
	Store *store.Store
	Logs  *logs.Logs
	Halt  func(error)
	// SnapshotEntries is how many log entries make a snapshot due.
	SnapshotEntries uint64
}

// Raft is a node's instance of Raft, with the state that it feeds.
type Raft struct {
	*raft.Raft // nil until Start

	config  Config
	machine *machine
	started atomic.Bool // Raft is set; its own goroutines begin a moment before

	reconfiguring sync.Mutex
}

// New returns a Raft that does not run yet.
func New(config Config) *Raft {
	c := &Raft{config: config}
	c.machine = &machine{state: config.State, logger: config.Logs.Logger, halt: config.Halt, formatSeen: c.LearnFormat}
	c.machine.grown = make(chan struct{}, 1)
	c.machine.committed.Store(new(peers.MembersOf(config.Store.Identity().Snapshot.Members)))
	c.machine.hashes.Restart(config.State.RunningHash())
	c.LearnFormat(config.State.Format())
	return c
}

// Start runs Raft. log is the store's, through a cache that the transport shares.
func (c *Raft) Start(log raft.LogStore, peerNet raft.Transport, electionTimeout time.Duration) (err error) {
	s := c.config.Store
	settings := raft.DefaultConfig()
	settings.LocalID = raft.ServerID(s.Identity().ID)
	settings.Logger = c.config.Logs.Raft()
	settings.NoLegacyTelemetry = true
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	settings.MaxAppendEntries = transport.RaftBatch
	settings.ShutdownOnRemove = false
	settings.NoSnapshotRestoreOnStart = true   // the store has done it
	settings.SnapshotThreshold = math.MaxInt64 // TakeSnapshots decides
	settings.TrailingLogs = c.config.SnapshotEntries
	c.machine.installed = func() error {
		c.machine.committed.Store(new(peers.MembersOf(s.Identity().Snapshot.Members)))
		return c.dropOvertaken(log)
	}
	if err := c.dropOvertaken(log); err != nil { // a crash may have come first
		return err
	}
	c.Raft, err = raft.NewRaft(settings, c.machine, log, s, s.Snapshots(), peerNet)
	c.started.Store(err == nil)
	return err
}

// LeadsOthers reports whether this node leads two voters or more, so that it commits nothing without a follower.
// The answer holds for a write to the log, since the goroutine of Raft's that writes is the one that changes either fact.
func (c *Raft) LeadsOthers() bool {
	return c.started.Load() && c.State() == raft.Leader && len(c.Members().Voters()) > 1
}

// LearnFormat notes that the cluster has at least this format, which turns older releases away from the data directory.
// A format is decided by the founders or by `ticketd upgrade finish`, and is final, so a node may learn of it from any member.
func (c *Raft) LearnFormat(format fsm.Format) {
	if format > fsm.NewestFormat {
		return
	}
	if raised := c.config.Store.RaiseFormat(format); raised {
		c.config.Logs.Info("the cluster has a new format; older versions can no longer use this data directory", "format", int(format))
	}
}

// Hashes returns the state's recent running hashes.
func (c *Raft) Hashes() *peers.Hashes { return &c.machine.hashes }

// CommittedMembers returns the last configuration that is known to be committed.
func (c *Raft) CommittedMembers() peers.Members { return *c.machine.committed.Load() }

// Members returns the latest configuration that this node knows.
func (c *Raft) Members() peers.Members {
	return peers.MembersOf(c.GetConfiguration().Configuration().Servers)
}

// LeaderID returns "" if this node knows no leader.
func (c *Raft) LeaderID() string {
	_, id := c.LeaderWithID()
	return string(id)
}

// Leads reports whether this node is the leader in a term.
func (c *Raft) Leads(term uint64) bool {
	return c.State() == raft.Leader && c.CurrentTerm() == term
}

// Reconfigure makes changes to Raft's settings, one after the other.
func (c *Raft) Reconfigure(changes ...func(*raft.ReloadableConfig)) {
	c.reconfiguring.Lock()
	defer c.reconfiguring.Unlock()
	for _, change := range changes {
		config := c.ReloadableConfig()
		change(&config)
		if err := c.ReloadConfig(config); err != nil {
			c.config.Logs.Warn("could not change Raft's settings", "error", err)
		}
	}
}

// Progress is how far a node has come, as two log indexes.
type Progress struct {
	State uint64 `json:"state,omitempty"` // of the last command that it has applied
	Log   uint64 `json:"log,omitempty"`   // of the last entry that it has stored
}

// Reach waits until this node has come that far, and reports whether it has.
func (c *Raft) Reach(ctx context.Context, goal Progress) bool {
	for c.config.State.Index() < goal.State || c.LastIndex() < goal.Log {
		if c.State() == raft.Shutdown || !wait.Sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}
