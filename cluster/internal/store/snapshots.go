package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
)

const (
	snapshotsName = "snapshots"
	unfinished    = ".tmp"
	shortageLimit = time.Minute
	// syncEvery bounds what a snapshot leaves for the disk to write at once, as the log's writes wait behind that.
	syncEvery = 2 << 20
)

var snapshotName = regexp.MustCompile(`^\d+-\d+-\d+(\.tmp)?$`)

// A Snapshot describes a file that holds nothing but a state.
//
// Raft's own snapshot store keeps no checksum of the description, which holds
// the voters, and passes over a snapshot that it cannot read.
type Snapshot struct {
	Name         string        `json:"name"`
	Index        uint64        `json:"index"`
	Term         uint64        `json:"term"`
	Members      []raft.Server `json:"members"`
	MembersIndex uint64        `json:"members_index"`
	Size         int64         `json:"size"`
	Checksum     uint32        `json:"checksum"`
}

func (d Snapshot) meta() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: d.Name, Index: d.Index, Term: d.Term, Size: d.Size,
		Configuration: raft.Configuration{Servers: slices.Clone(d.Members)}, ConfigurationIndex: d.MembersIndex,
	}
}

func (s *Store) snapshotDir() string { return filepath.Join(s.config.Dir, snapshotsName) }

func (s *Store) snapshotPath(d Snapshot) string { return filepath.Join(s.snapshotDir(), d.Name) }

func (s *Store) loadSnapshot() error {
	d, state := s.identity.Snapshot, s.config.State
	if d.Name == "" {
		return nil
	}
	if state == nil {
		state = fsm.New()
	}
	file, err := s.openSnapshot(d)
	if err == nil {
		defer file.Close()
		err = BlameVersion(state.Load(file))
	}
	if err != nil {
		return unreadable(s.snapshotPath(d), err)
	}
	return nil
}

// openSnapshot checks the whole file first.
func (s *Store) openSnapshot(d Snapshot) (io.ReadCloser, error) {
	file, err := s.disk().Open(s.snapshotPath(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMissing
	} else if err != nil {
		return nil, err
	}
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, file)
	switch {
	case err != nil:
	case size != d.Size:
		err = fmt.Errorf("it has %d bytes instead of %d", size, d.Size)
	case sum.Sum32() != d.Checksum:
		err = errChecksum
	default:
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

var errMissing = errors.New("it is missing")

// Snapshots returns the store for Raft's snapshots. It keeps only the newest.
func (s *Store) Snapshots() raft.SnapshotStore { return snapshotStore{s} }

type snapshotStore struct{ store *Store }

func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if d := s.store.Identity().Snapshot; d.Name != "" {
		return []*raft.SnapshotMeta{d.meta()}, nil
	}
	return nil, nil
}

// Open halts the node on damage. A leader would otherwise lead on, while no
// newcomer could ever catch up. It waits out a shortage of descriptors, since Raft
// cannot go on safely once it has stored a snapshot and failed to load it.
func (s snapshotStore) Open(name string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if d := s.store.Identity().Snapshot; d.Name == name {
		file, err := s.store.openSnapshot(d)
		for start := time.Now(); isShortage(err) && time.Since(start) < shortageLimit; {
			time.Sleep(20 * time.Millisecond)
			file, err = s.store.openSnapshot(d)
		}
		if err == nil {
			return d.meta(), file, nil
		}
		if s.store.Identity().Snapshot.Name == name {
			s.store.config.Halt(unreadable(s.store.snapshotPath(d), err))
		}
	}
	return nil, nil, fmt.Errorf("the snapshot %s has been replaced", name)
}

func (s snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return s.store.createSnapshot(Snapshot{Index: index, Term: term, Members: slices.Clone(members.Servers), MembersIndex: membersIndex})
}

// A sink is a snapshot that is being written.
type sink struct {
	Snapshot
	store *Store
	file  disk.File
	ended bool // Raft ends a sink a second time
}

func (s *Store) createSnapshot(d Snapshot) (*sink, error) {
	d.Name = fmt.Sprintf("%d-%d-%d", d.Term, d.Index, rand.Uint64())
	file, err := s.disk().Create(s.snapshotPath(d) + unfinished)
	return &sink{Snapshot: d, store: s, file: file}, s.noteSnapshot(err)
}

func (k *sink) ID() string { return k.Name }

func (k *sink) Write(data []byte) (int, error) {
	n, err := k.file.Write(data)
	k.Size, k.Checksum = k.Size+int64(n), crc32.Update(k.Checksum, castagnoli, data[:n])
	if err == nil && k.Size%syncEvery < int64(n) {
		err = errors.Join(k.file.Sync(), k.store.checkLogRoom())
	}
	return n, k.store.noteSnapshot(err)
}

// finish makes the file durable. It counts only once an identity names it.
func (k *sink) finish() error {
	path, disk := k.store.snapshotPath(k.Snapshot), k.store.disk()
	err := errors.Join(k.file.Sync(), k.file.Close())
	if err == nil {
		err = disk.Rename(path+unfinished, path)
	}
	if err != nil {
		return errors.Join(err, disk.RemoveAll(path+unfinished))
	}
	return disk.SyncDir(filepath.Dir(path))
}

func (k *sink) Cancel() error {
	if k.ended {
		return nil
	}
	k.ended = true
	return errors.Join(k.file.Close(), k.store.disk().RemoveAll(k.store.snapshotPath(k.Snapshot)+unfinished))
}

func (k *sink) Close() error {
	if k.ended {
		return nil
	}
	k.ended = true
	if err := k.finish(); err != nil {
		return k.store.noteSnapshot(err)
	}
	k.store.snapshotFailure.Store(nil)
	needless := k.Snapshot
	k.store.Update(func(i *Identity) {
		if k.Index >= i.Snapshot.Index {
			needless, i.Snapshot = i.Snapshot, k.Snapshot
		}
	})
	if needless.Name != "" {
		_ = k.store.disk().RemoveAll(k.store.snapshotPath(needless)) // or else at the next start
	}
	if needless.Name == k.Name {
		return errors.New("there is a later snapshot already")
	}
	return nil
}
