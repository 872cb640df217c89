package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
)

func (s *Store) snapshotDir() string { return filepath.Join(s.config.Dir, "snapshots") }

func (s *Store) openSnapshots() (err error) {
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(s.config.Dir, 1, s.config.Logger); err != nil {
		return err
	}
	found, err := os.ReadDir(s.snapshotDir())
	for _, entry := range found {
		if strings.HasSuffix(entry.Name(), ".tmp") { // cut off by a crash
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.snapshotDir(), entry.Name())))
		}
	}
	return err
}

// Load restores the newest snapshot into state and returns its description,
// which is empty if there is none. It also checks the log from there on.
//
// Raft, left to itself, passes over a snapshot that it cannot read.
func (s *Store) Load(state *fsm.State) (raft.SnapshotMeta, error) {
	list, err := s.snapshots.List()
	if err != nil {
		return raft.SnapshotMeta{}, damaged(s.snapshotDir(), err)
	}
	var newest raft.SnapshotMeta
	if len(list) > 0 {
		newest = *list[0]
		path := filepath.Join(s.snapshotDir(), newest.ID)
		if err := s.restore(newest, state); errors.Is(err, fsm.ErrNewer) {
			return newest, fmt.Errorf("%s: %w", path, err)
		} else if err != nil {
			return newest, damaged(path, err)
		}
	}
	if want := s.Identity().Snapshot; newest.Index < want {
		return newest, damaged(s.snapshotDir(), fmt.Errorf("the snapshot at index %d is missing or unreadable", want))
	}
	return newest, s.Entries(newest.Index, func(*raft.Log) error { return nil })
}

func (s *Store) restore(meta raft.SnapshotMeta, state *fsm.State) error {
	// The description has no checksum, but the snapshot's name repeats it.
	if !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) ||
		!slices.ContainsFunc(meta.Configuration.Servers, func(s raft.Server) bool { return s.Suffrage == raft.Voter }) {
		return errors.New("its description is wrong")
	}
	_, file, err := s.snapshots.Open(meta.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return state.Restore(data)
}

// Snapshots returns the store for Raft's snapshots.
func (s *Store) Snapshots() raft.SnapshotStore { return snapshotStore{s.snapshots, s} }

type snapshotStore struct {
	*raft.FileSnapshotStore
	store *Store
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, t)
	if err != nil {
		return nil, err
	}
	return &recordingSink{SnapshotSink: sink, store: s.store, index: index}, nil
}

// recordingSink notes in the Bolt file that a snapshot exists.
type recordingSink struct {
	raft.SnapshotSink
	store *Store
	index uint64
	ended bool // Raft closes a sink a second time
}

func (r *recordingSink) Cancel() error {
	r.ended = true
	return r.SnapshotSink.Cancel()
}

func (r *recordingSink) Close() error {
	if r.ended {
		return nil
	}
	r.ended = true
	if err := r.SnapshotSink.Close(); err != nil {
		return err
	}
	r.store.Update(func(i *Identity) { i.Snapshot = max(i.Snapshot, r.index) })
	return nil
}
