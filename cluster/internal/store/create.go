package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// draftName is the Bolt file until it is whole. It is the first thing made in a
// new directory, so one that has a draft and no Bolt file has never been in use.
const draftName = boltName + ".new"

func (s *Store) draftPath() string { return filepath.Join(s.config.Dir, draftName) }

// Create makes a data directory that holds a snapshot and no log. The directory
// must be empty, or not exist.
func Create(dir string, identity Identity, state []byte) error {
	s := &Store{config: Config{Dir: dir}}
	defer s.Close()
	_, err := s.after(s.makeDir, s.lockDir, s.checkEmpty, func() error { return s.Replace(identity, state) })
	return err
}

// CheckEmpty returns the reason for which Create would refuse a directory.
func CheckEmpty(dir string) error {
	if !exists(dir) {
		return nil
	}
	s := &Store{config: Config{Dir: dir}}
	defer s.Close()
	_, err := s.after(s.lockDir, s.checkEmpty)
	return err
}

func (s *Store) checkEmpty() error {
	entries, err := os.ReadDir(s.config.Dir)
	for _, entry := range entries {
		name := entry.Name()
		cutOff := (name == draftName || name == snapshotsName) && exists(s.draftPath())
		if !cutOff && name != "lost+found" {
			return fmt.Errorf("%s is not empty: it holds %s. Give a new directory; or, to go on from a node's own data, use `ticketd recover`", s.config.Dir, name)
		}
	}
	return err
}

// isNew reports whether no node has lived in the directory.
func (s *Store) isNew() bool {
	return !exists(s.boltPath()) && (!exists(s.snapshotDir()) || exists(s.draftPath()))
}

func (s *Store) checkExists() error {
	if s.isNew() {
		return fmt.Errorf("%s is not a node's data directory: it has no %s", s.config.Dir, boltName)
	}
	if !exists(s.boltPath()) {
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
func (s *Store) Replace(identity Identity, state []byte) error {
	next := &Store{config: s.config, identity: identity}
	err := next.writeDraft(state)
	if err == nil {
		err = os.Rename(s.draftPath(), s.boltPath())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write to %s: %w", s.config.Dir, err), s.removeLeftovers())
	}
	if err := errors.Join(s.lock.Sync(), syncDir(filepath.Dir(filepath.Clean(s.config.Dir)))); err != nil {
		return fmt.Errorf("sync %s: %w", s.config.Dir, err)
	}
	return next.removeLeftovers()
}

func (s *Store) writeDraft(state []byte) (err error) {
	if err := os.WriteFile(s.draftPath(), nil, 0o600); err != nil {
		return err
	}
	if err := syncDir(s.config.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.snapshotDir(), 0o700); err != nil {
		return err
	}
	if d := &s.identity.Snapshot; d.Index > 0 {
		file, err := s.createSnapshot(*d)
		if err != nil {
			return err
		}
		if _, err := file.Write(state); err != nil {
			return errors.Join(err, file.discard())
		}
		if err := file.finish(); err != nil {
			return err
		}
		*d, s.vote.currentTerm = file.Snapshot, d.Term
	}
	if s.bolt, err = openBolt(s.draftPath(), false); err != nil {
		return err
	}
	return errors.Join(
		s.putFormat(), s.findCommit(s.draftPath()),
		s.putIdentity(), s.putVote(), s.bolt.StoreLog(s.newEnd(0)), s.bolt.Close(),
		s.giveToOwner(s.draftPath(), s.snapshotDir(), s.snapshotPath(s.identity.Snapshot)), syncDir(s.config.Dir),
	)
}

// giveToOwner lets root restore into the directory of a service's user.
func (s *Store) giveToOwner(paths ...string) error {
	info, err := os.Stat(s.config.Dir)
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
		for _, path := range paths {
			_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // where root may not, its user is told at the start
		}
	}
	return nil
}

// removeLeftovers removes the draft, and every snapshot that the identity does not name.
func (s *Store) removeLeftovers() error {
	if !exists(s.boltPath()) {
		if err := os.RemoveAll(s.snapshotDir()); err != nil {
			return err
		}
		return os.RemoveAll(s.draftPath())
	}
	if err := os.MkdirAll(s.snapshotDir(), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.snapshotDir())
	for _, entry := range entries {
		if snapshotName.MatchString(entry.Name()) && entry.Name() != s.identity.Snapshot.Name {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.snapshotDir(), entry.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(s.draftPath()))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // then someone else made the data directory in it, before we came
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
