package store

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// draftName is the Bolt file until it is whole. It is the first thing made in a
// new directory, so one that has a draft and no Bolt file has never been in use.
const draftName = boltName + ".new"

func (s *Store) draftPath() string { return filepath.Join(s.config.Dir, draftName) }

// Create makes a data directory that holds a snapshot and no log. The directory
// must be empty, or not exist.
func Create(config Config, identity Identity, state io.WriterTo) error {
	s := &Store{config: config}
	defer s.Close()
	_, err := s.after(s.makeDir, s.lockDir, s.checkEmpty, func() error { return s.Replace(identity, state) })
	return err
}

// CheckEmpty returns the reason for which Create would refuse a directory.
func CheckEmpty(config Config) error {
	s := &Store{config: config}
	if !s.disk().Exists(config.Dir) {
		return nil
	}
	defer s.Close()
	_, err := s.after(s.lockDir, s.checkEmpty)
	return err
}

func (s *Store) checkEmpty() error {
	names, err := s.disk().ReadDir(s.config.Dir)
	for _, name := range names {
		cutOff := (name == draftName || name == snapshotsName) && s.disk().Exists(s.draftPath())
		if !cutOff && name != "lost+found" {
			return fmt.Errorf("%s is not empty: it holds %s. Give a new directory; or, to go on from a node's own data, use `ticketd recover`", s.config.Dir, name)
		}
	}
	return err
}

// isNew reports whether no node has lived in the directory.
func (s *Store) isNew() bool {
	return !s.disk().Exists(s.boltPath()) && (!s.disk().Exists(s.snapshotDir()) || s.disk().Exists(s.draftPath()))
}

func (s *Store) checkExists() error {
	if s.isNew() {
		return fmt.Errorf("%s is not a node's data directory: it has no %s", s.config.Dir, boltName)
	}
	if !s.disk().Exists(s.boltPath()) {
		return unreadable(s.boltPath(), errMissing)
	}
	return nil
}

func (s *Store) createIfNew() error {
	if !s.isNew() {
		return s.checkExists()
	}
	return s.Replace(s.config.New(), nil)
}

// Replace makes the directory that of another node, with no log, and with state
// as the snapshot that its identity describes, if it describes one. Cut off at
// any point, it leaves the old contents or the new.
func (s *Store) Replace(identity Identity, state io.WriterTo) error {
	next := &Store{config: s.config, identity: identity}
	err := next.writeDraft(state)
	if err == nil {
		err = s.disk().Rename(s.draftPath(), s.boltPath())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write to %s: %w", s.config.Dir, err), s.removeLeftovers())
	}
	if err := errors.Join(s.disk().SyncDir(s.config.Dir), s.disk().SyncDir(filepath.Dir(filepath.Clean(s.config.Dir)))); err != nil {
		return fmt.Errorf("sync %s: %w", s.config.Dir, err)
	}
	return next.removeLeftovers()
}

func (s *Store) writeDraft(state io.WriterTo) (err error) {
	draft, err := s.disk().Create(s.draftPath())
	if err == nil {
		err = errors.Join(draft.Close(), s.disk().SyncDir(s.config.Dir))
	}
	if err == nil {
		err = s.disk().MakeDir(s.snapshotDir())
	}
	if err != nil {
		return err
	}
	if d := &s.identity.Snapshot; d.Index > 0 {
		file, err := s.createSnapshot(*d)
		if err != nil {
			return err
		}
		if _, err := state.WriteTo(file); err != nil {
			return errors.Join(err, file.Cancel())
		}
		if err := file.finish(); err != nil {
			return err
		}
		*d, s.vote.currentTerm = file.Snapshot, d.Term
	}
	if err := s.openDB(s.draftPath()); err != nil {
		return err
	}
	s.ledger.countUnstamped() // the format's transaction, which comes first
	s.disk().GiveToOwner(s.config.Dir, s.draftPath(), s.snapshotDir(), s.snapshotPath(s.identity.Snapshot))
	return errors.Join(s.putFormat(), s.putIdentity(), s.putVote(), s.putEnd(0), s.bolt.Close(), s.disk().SyncDir(s.config.Dir))
}

// removeLeftovers removes the draft, and every snapshot that the identity does not name.
func (s *Store) removeLeftovers() error {
	if !s.disk().Exists(s.boltPath()) {
		if err := s.disk().RemoveAll(s.snapshotDir()); err != nil {
			return err
		}
		return s.disk().RemoveAll(s.draftPath())
	}
	if err := s.disk().MakeDir(s.snapshotDir()); err != nil {
		return err
	}
	names, err := s.disk().ReadDir(s.snapshotDir())
	for _, name := range names {
		if snapshotName.MatchString(name) && name != s.identity.Snapshot.Name {
			err = errors.Join(err, s.disk().RemoveAll(filepath.Join(s.snapshotDir(), name)))
		}
	}
	return errors.Join(err, s.disk().RemoveAll(s.draftPath()))
}
