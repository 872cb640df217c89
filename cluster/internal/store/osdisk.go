package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/ticketd/ticketd/cluster/internal/boltcheck"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
	"github.com/ticketd/ticketd/internal/diskspace"
)

// OSDisk is the operating system's files, with Bolt as the database.
type OSDisk struct{}

func (OSDisk) MakeDir(dir string) error     { return os.MkdirAll(dir, 0o700) }
func (OSDisk) Rename(from, to string) error { return os.Rename(from, to) }

func (OSDisk) Create(path string) (disk.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

func (OSDisk) Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (OSDisk) ReadDir(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (OSDisk) Lock(dir string) (io.Closer, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return dirLock{lock}, nil
}

type dirLock struct{ dir *os.File }

// Close unlocks first. A child that this process is just starting shares the
// descriptor for a moment, and would keep the lock.
func (l dirLock) Close() error {
	return errors.Join(syscall.Flock(int(l.dir.Fd()), syscall.LOCK_UN), l.dir.Close())
}

func (OSDisk) SyncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // then someone else made the data directory in it, before we came
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (OSDisk) Free(dir string) (int64, error) { return diskspace.Free(dir) }

// GiveToOwner lets root restore into the directory of a service's user.
func (OSDisk) GiveToOwner(dir string, paths ...string) {
	if info, err := os.Stat(dir); err == nil && os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		for _, path := range paths {
			_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // where root may not, its user is told at the start
		}
	}
}

func (OSDisk) OpenDB(path string, readOnly bool) (db disk.DB[raft.Log], commit disk.Commit, err error) {
	if readOnly {
		commit, err = boltcheck.Check(path)
		if errors.Is(err, boltcheck.ErrVersion) {
			return nil, commit, fmt.Errorf("its format is %w", fsm.ErrNewer)
		} else if err != nil {
			return nil, commit, err
		}
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions:             &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, commit, err
	}
	if !readOnly {
		commit, err = boltcheck.LastCommit(path)
	}
	return bolt, commit, err
}
