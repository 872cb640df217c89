// Package store is a node's data directory: one Bolt file with the node's
// identity, its vote and the Raft log, and the newest snapshot beside it.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	boltName = "raft.db"
	// hungWrite is how long a write may take before the disk counts as failed.
	hungWrite = 10 * time.Second
)

// Config says how to open a store.
type Config struct {
	Dir string
	// New returns the identity to store if the directory is new.
	New func() Identity
	// Halt is called when the disk has failed. It must not return.
	Halt func(error)
	// Wrote, if set, is told how long each synced write took.
	Wrote  func(time.Duration)
	Logger hclog.Logger
}

// A Store is an open data directory. It is Raft's log store and stable store.
type Store struct {
	config    Config
	lock      *os.File
	bolt      *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore

	identityMu sync.Mutex
	identity   Identity

	voteMu          sync.Mutex
	vote            vote
	pendingVoteTerm uint64
}

// Open locks a data directory, creating it if need be, and checks what it holds.
func Open(config Config) (*Store, error) {
	s := &Store{config: config}
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if s.lock, err = lockDir(s.config.Dir); err != nil {
		return err
	}
	if _, err := os.Stat(s.boltPath()); errors.Is(err, fs.ErrNotExist) {
		if err := s.create(); err != nil {
			return err
		}
	}

	// Bolt maps its file and trusts it, so damage shows as a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = damaged(s.boltPath(), fmt.Errorf("%v", fault))
		}
	}()
	// Opening for writing changes the file, which must not happen to one that
	// is damaged or of a newer format.
	if s.bolt, err = openBolt(s.boltPath(), true); err != nil {
		return s.openError(err)
	}
	if err := errors.Join(s.loadIdentity(), s.loadVote(), s.bolt.Close()); err != nil {
		return err
	}
	if s.bolt, err = openBolt(s.boltPath(), false); err != nil {
		return s.openError(err)
	}
	return s.openSnapshots()
}

func (s *Store) openError(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("open %s: %w", s.boltPath(), err)
	}
	return damaged(s.boltPath(), err)
}

func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("open the data directory: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("the data directory %s is in use by another ticketd; stop that one, or give each node its own", dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

func openBolt(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions:             &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
}

// create puts a whole Bolt file in place or none, so one without an identity
// is always a damaged one.
func (s *Store) create() error {
	if found, _ := os.ReadDir(s.snapshotDir()); len(found) > 0 {
		return damaged(s.boltPath(), errors.New("it is missing, though there are snapshots"))
	}
	draft := s.boltPath() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	bolt, err := openBolt(draft, false)
	if err != nil {
		return fmt.Errorf("create %s: %w", s.boltPath(), err)
	}
	identity := s.config.New()
	identity.Format = format
	if err := errors.Join(bolt.Set(identityKey, identity.encode()), bolt.Close()); err != nil {
		return fmt.Errorf("create %s: %w", s.boltPath(), err)
	}
	if err := os.Rename(draft, s.boltPath()); err != nil {
		return err
	}
	return errors.Join(s.lock.Sync(), syncDir(filepath.Dir(filepath.Clean(s.config.Dir))))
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

// Close releases the directory.
func (s *Store) Close() {
	if s.bolt != nil {
		s.bolt.Close()
	}
	if s.lock != nil {
		s.lock.Close()
	}
}

func (s *Store) boltPath() string { return filepath.Join(s.config.Dir, boltName) }

// write halts the node if a write fails or hangs. Raft would only log it, and a
// leader with a dead disk would go on leading (hashicorp/raft#503, #614).
func (s *Store) write(do func() error) {
	start := time.Now()
	watchdog := time.AfterFunc(hungWrite, func() {
		s.config.Halt(fmt.Errorf("a write to %s has hung for %v; check the disk, then start the node again", s.boltPath(), hungWrite))
	})
	err := do()
	watchdog.Stop()
	if err != nil {
		s.config.Halt(fmt.Errorf("a write to %s failed: %w; check the disk and its free space, then start the node again", s.boltPath(), err))
	}
	if s.config.Wrote != nil {
		s.config.Wrote(time.Since(start))
	}
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w. If most of the other nodes are well, empty the data directory and start this node again, "+
		"and it will rejoin as a new node. Otherwise use `ticketd recover` on another node, or `ticketd backup restore`", path, cause)
}

// CheckUnused returns an error if a process has the data directory open.
func CheckUnused(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return nil
	}
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	return lock.Close()
}
