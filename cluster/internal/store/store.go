// Package store is a node's data directory: one Bolt file with the node's
// identity, its vote and the Raft log, and the newest snapshot beside it.
//
// The Bolt file names the snapshot, so it alone says what the directory holds,
// and to replace that file is to replace everything at once.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
)

const (
	boltName = "raft.db"
	// hungWrite is how long a write may take before the disk counts as failed.
	hungWrite = 10 * time.Second
)

// Config says how to open a store.
type Config struct {
	Dir  string
	Disk disk.Disk[raft.Log] // the operating system's if nil
	// New returns the identity to store if the directory is new.
	New func() Identity
	// State, if set, is given the snapshot.
	State *fsm.State
	// Halt is called when the disk has failed. It must not return.
	Halt func(error)
	// Wrote, if set, is told how long each synced write took.
	Wrote func(time.Duration)
}

// A Store is an open data directory. It is Raft's log store and stable store.
type Store struct {
	config Config
	lock   io.Closer
	bolt   disk.DB[raft.Log]

	writeMu    disk.Mutex // taken after the others
	writeTimes writeTimes
	ledger     ledger
	last       atomic.Uint64 // the index of the last entry on the disk
	pending    atomic.Pointer[pendingWrite]

	snapshotFailure atomic.Pointer[error] // why the latest snapshot was not stored; nil if it was

	identityMu disk.Mutex
	identity   Identity
	stored     atomic.Pointer[Identity] // a copy, made after each write

	voteMu          disk.Mutex
	vote            vote
	pendingVoteTerm uint64
}

// Open locks a data directory, creating it if need be, and checks what it holds.
// One that is damaged or of a newer format is left as it is.
func Open(config Config) (*Store, error) {
	s := &Store{config: config}
	return s.after(s.makeDir, s.lockDir, s.createIfNew, s.load, s.openForWriting)
}

// Read is Open for a directory that must exist. It changes nothing, and the
// only way to write through the result is Replace.
func Read(config Config) (*Store, error) {
	s := &Store{config: config}
	return s.after(s.lockDir, s.checkExists, s.load)
}

// after returns the store once all the steps have succeeded.
func (s *Store) after(steps ...func() error) (*Store, error) {
	for _, step := range steps {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// load reads and checks everything.
func (s *Store) load() error {
	err := guard(func() (err error) {
		var commit disk.Commit
		s.bolt, commit, err = s.disk().OpenDB(s.boltPath(), true)
		if err == nil {
			err = s.loadRecords(commit)
		}
		if err != nil {
			return err
		}
		return s.checkLog()
	})
	if err != nil {
		return unreadable(s.boltPath(), err)
	}
	s.stored.Store(new(s.identity))
	return s.loadSnapshot()
}

func (s *Store) disk() disk.Disk[raft.Log] {
	return cmp.Or[disk.Disk[raft.Log]](s.config.Disk, OSDisk{})
}

// openForWriting also clears away what a crash has left half done.
func (s *Store) openForWriting() (err error) {
	err = s.bolt.Close()
	if err == nil {
		err = s.openDB(s.boltPath())
	}
	if err == nil {
		err = s.cut(s.last.Load(), s.last.Load()+1, endIndex-1)
	}
	if err != nil {
		return fmt.Errorf("open %s for writing: %w", s.boltPath(), err)
	}
	return s.removeLeftovers()
}

func (s *Store) makeDir() error {
	if err := s.disk().MakeDir(s.config.Dir); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	return nil
}

func (s *Store) lockDir() (err error) {
	s.lock, err = s.disk().Lock(s.config.Dir)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("the data directory %s is in use by another ticketd; stop that one, or give each node its own", s.config.Dir)
	} else if err != nil {
		return fmt.Errorf("open the data directory: %w", err)
	}
	return nil
}

// CheckUnused returns an error if a process has the data directory open.
func CheckUnused(dir string) error {
	if !(OSDisk{}).Exists(dir) {
		return nil
	}
	s := &Store{config: Config{Dir: dir}}
	defer s.Close()
	return s.lockDir()
}

// Close releases the directory, once a pending write has ended.
func (s *Store) Close() {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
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
	write := s.awaitTurn()
	write(do)
}

// awaitTurn is the first half of write: it returns once the earlier writes have ended.
// Later ones wait for the second half, which any goroutine may call, and one must.
func (s *Store) awaitTurn() (write func(do func() error)) {
	start := time.Now()
	stopWatchdog := watchdog(hungWrite, func() {
		s.config.Halt(fmt.Errorf("a write to %s has hung for %v; check the disk, then start the node again", s.boltPath(), hungWrite))
	})
	s.writeMu.Lock()
	return func(do func() error) {
		defer s.writeMu.Unlock()
		s.writeTimes.begin()
		defer s.writeTimes.end()
		err := guard(do)
		stopWatchdog()
		if err != nil {
			s.config.Halt(fmt.Errorf("a write to %s failed: %w; check the disk and its free space, then start the node again", s.boltPath(), err))
		}
		if s.config.Wrote != nil {
			s.config.Wrote(time.Since(start))
		}
	}
}

// guard turns into an error the panic or fault with which Bolt meets damage.
func guard(useBolt func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	return useBolt()
}

// unreadable explains a failure to read a file. It advises a wipe only for damage.
func unreadable(path string, cause error) error {
	if errors.Is(cause, fsm.ErrNewer) {
		return fmt.Errorf("%s: %w", path, cause)
	}
	if isShortage(cause) || errors.Is(cause, fs.ErrPermission) || errors.Is(cause, syscall.ENOTDIR) {
		return fmt.Errorf("cannot read %s: %w", path, cause)
	}
	return fmt.Errorf("%s is damaged: %w. If most of the other nodes are well, empty the data directory and start this node again, "+
		"and it will rejoin as a new node. Otherwise use `ticketd recover` on another node, or `ticketd backup restore`", path, cause)
}

// isShortage reports whether the system is out of descriptors or memory for now.
func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
