package consensus

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
)

// machine is the state as Raft sees it.
type machine struct {
	state  *fsm.State
	logger *slog.Logger
	halt   func(error)
	// installed is called when the leader's snapshot has become the state.
	installed func() error
	// formatSeen is called with the state's format whenever that may have risen.
	formatSeen func(fsm.Format)

	// switching is held while one snapshot takes another's place. Raft stores this node's own beside
	// an install of the leader's, and takes whichever ends last for the newest, even if it is the older.
	switching disk.Mutex

	hashes    peers.Hashes
	committed atomic.Pointer[peers.Members] // the last configuration that is known to be committed

	entries, logBytes atomic.Int64  // since the last snapshot
	grown             chan struct{} // is signalled while logBytes is enough for a snapshot
}

// Apply returns the results of the entry's commands, as a [][]byte.
func (m *machine) Apply(entry *raft.Log) any {
	results, err := m.state.Apply(entry.Index, entry.Data)
	if err != nil {
		m.halt(fmt.Errorf("cannot apply log entry %d: %w", entry.Index, err))
	}
	m.formatSeen(m.state.Format())
	m.hashes.Add(m.state.RunningHash())
	m.entries.Add(1)
	logged := m.logBytes.Add(store.SizeOf(entry))
	if logged >= store.SnapshotLogBytes {
		wait.Signal(m.grown)
	}
	return results
}

// StoreConfiguration is called by Raft once a change of membership is committed.
func (m *machine) StoreConfiguration(index uint64, configuration raft.Configuration) {
	m.logger.Debug("a change of membership is committed", "index", index, "members", configuration)
	m.committed.Store(new(peers.MembersOf(configuration.Servers)))
}

// Snapshot runs between two entries, so it only takes a view. Raft writes that out beside the entries that follow.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.startCounting()
	return &snapshot{view: m.state.View(), switching: &m.switching}, nil
}

func (m *machine) Restore(file io.ReadCloser) error {
	m.switching.Lock()
	defer m.switching.Unlock()
	err := m.state.Install(file)
	if err == nil {
		err = m.installed()
	}
	if err != nil {
		m.halt(fmt.Errorf("cannot load the leader's snapshot: %w", err))
	}
	m.hashes.Restart(m.state.RunningHash())
	m.formatSeen(m.state.Format())
	m.startCounting()
	return nil
}

func (m *machine) startCounting() {
	m.entries.Store(0)
	m.logBytes.Store(0)
}

// dropOvertaken deletes the log up to the snapshot, unless the log leads to that
// snapshot. Raft would keep it, though its last entries may never have been
// committed, and as leader would send them to a node that is further behind, which
// would apply them. Entries past the snapshot stay: Raft remembers that it has
// them, and replaces them when the leader's arrive.
func (c *Raft) dropOvertaken(log raft.LogStore) error {
	snapshot := c.config.Store.Identity().Snapshot
	first, err := log.FirstIndex()
	if err != nil || first == 0 || first > snapshot.Index {
		return err
	}
	var entry raft.Log
	if log.GetLog(snapshot.Index, &entry) == nil {
		if entry.Term == snapshot.Term {
			return nil
		}
		c.config.Logs.Debug("a snapshot overrules entries that were never committed", "index", snapshot.Index)
	}
	return log.DeleteRange(first, snapshot.Index)
}

type snapshot struct {
	view      *fsm.View
	switching *disk.Mutex
	locked    bool
}

// Persist returns Close's error too. Raft would otherwise drop the log in
// favour of a snapshot that never reached the disk.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := s.view.WriteTo(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.switching.Lock()
	s.locked = true
	return sink.Close()
}

// Release is called once Raft has noted the snapshot and shortened the log, or has given up.
func (s *snapshot) Release() {
	if s.locked {
		s.switching.Unlock()
	}
}
