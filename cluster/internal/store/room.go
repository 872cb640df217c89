package store

import (
	"fmt"

	"github.com/hashicorp/raft"
)

const (
	// SnapshotLogBytes is how far the log grows until a snapshot is due, unless the state is large.
	SnapshotLogBytes = 64 << 20
	// tailBytes is how much of the log stays after a snapshot, for followers that are a little behind.
	tailBytes = 16 << 20
	// stateShare takes the place of both for a large state: an eighth of its size, so that snapshots cost in step with the load.
	stateShare = 8
	// logRoom is the free space that a snapshot leaves to the log. A failed write to the log ends the process.
	logRoom = 8 << 20
	// entryOverhead is roughly what the log spends on an entry beyond its data.
	entryOverhead = 256
)

// SizeOf returns roughly how many bytes an entry takes in the log.
func SizeOf(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// LeastGrowth returns by how many bytes the log must have grown for another snapshot to be worth its cost.
func (s *Store) LeastGrowth() int64 { return s.Identity().Snapshot.Size / stateShare }

// Tail returns how many of the newest entries to keep after a snapshot: as many as fit in the tail's bytes, up to a limit.
func (s *Store) Tail(limit uint64) (entries uint64) {
	room := max(tailBytes, s.LeastGrowth())
	for last := s.last.Load(); entries < min(limit, last); entries++ {
		var entry raft.Log
		if s.GetLog(last-entries, &entry) != nil {
			break
		}
		room -= SizeOf(&entry)
		if room < 0 {
			return entries
		}
	}
	return limit
}

// Room is how a data directory stands for space.
type Room struct {
	Free int64 `json:"free"` // bytes
	// Needed is how much must be free: the next snapshot is written beside the present one, and the log grows until then.
	Needed int64 `json:"needed"`
	// SnapshotFailure says why the latest snapshot was not stored. It is empty if it was.
	SnapshotFailure string `json:"snapshot_failure,omitempty"`
}

// Room looks at the disk. Where it cannot tell the free space, Free and Needed are 0.
func (s *Store) Room() (room Room) {
	if free, err := s.disk().Free(s.config.Dir); err == nil {
		growth := max(SnapshotLogBytes, s.LeastGrowth()) // of the log, and at most of the state
		room.Free, room.Needed = free, s.Identity().Snapshot.Size+2*growth
	}
	if failure := s.snapshotFailure.Load(); failure != nil {
		room.SnapshotFailure = (*failure).Error()
	}
	return room
}

// checkLogRoom returns an error once a snapshot is about to take the space that the log needs.
func (s *Store) checkLogRoom() error {
	if free, err := s.disk().Free(s.config.Dir); err == nil && free < logRoom {
		return fmt.Errorf("the last %d MiB of the disk are kept for the log", logRoom>>20)
	}
	return nil
}

// noteSnapshot remembers a failure to write a snapshot, and passes it on.
func (s *Store) noteSnapshot(err error) error {
	if err != nil {
		s.snapshotFailure.Store(new(err))
	}
	return err
}
