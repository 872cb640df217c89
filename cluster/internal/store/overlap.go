package store

import (
	"slices"

	"github.com/hashicorp/raft"
)

// A leader writes an entry to its own disk while its followers write it to theirs (Ongaro's thesis, 10.2.1).
//
// Raft sends an entry, and counts the leader's copy, once StoreLogs has returned. So the leader's StoreLogs
// returns early, and Raft counts a copy that is still being written. Three things make that safe:
//
//   - The transport keeps each follower's acknowledgement from Raft until the leader's copy is synced.
//     A majority of two or more voters includes a follower, so none is counted before it exists.
//   - A sole voter waits for its disk. So do all entries but commands, since a change of members may leave a sole voter.
//   - The pending write has the disk before StoreLogs returns, so every later write ends after it. Raft stores
//     a new term before it votes in it or answers its leader, and so vouches only for entries that are synced.

// A pendingWrite is the latest write of entries that Raft did not wait for. It may have ended.
type pendingWrite struct {
	first, last uint64
	synced      chan struct{} // stays open if the write fails, which halts the node
}

// alreadySynced is a closed channel.
var alreadySynced = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// Synced returns a channel that is closed once an entry, which this node's log has, is on its disk.
func (s *Store) Synced(index uint64) <-chan struct{} {
	if pending := s.pending.Load(); pending != nil && pending.first <= index && index <= pending.last {
		return pending.synced
	}
	return alreadySynced
}

// Overlapping returns the log for Raft, whose transport must hold acknowledgements back until Synced.
// leadsOthers is asked at each write, and reports whether this node leads two voters or more.
//
// Put a Cache in front. A read of the disk has to wait for the write, and then nothing would overlap.
func (s *Store) Overlapping(leadsOthers func() bool) raft.LogStore {
	return overlappingLog{LogStore: s, store: s, leadsOthers: leadsOthers}
}

type overlappingLog struct {
	raft.LogStore

	store       *Store
	leadsOthers func() bool
}

func (l overlappingLog) GetLog(index uint64, entry *raft.Log) error {
	<-l.store.Synced(index)
	return l.store.GetLog(index, entry)
}

func (l overlappingLog) StoreLogs(entries []*raft.Log) error {
	isRaftsOwn := slices.ContainsFunc(entries, func(entry *raft.Log) bool { return entry.Type != raft.LogCommand })
	if isRaftsOwn || !l.leadsOthers() {
		return l.store.StoreLogs(entries)
	}
	pending := &pendingWrite{first: entries[0].Index, last: entries[len(entries)-1].Index, synced: make(chan struct{})}
	sealed := withChecksums(entries)
	write := l.store.awaitTurn()
	l.store.pending.Store(pending)
	go func() {
		write(func() error { return l.store.putLogs(sealed) })
		close(pending.synced)
	}()
	return nil
}
