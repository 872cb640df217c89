// Package disk is what a node asks of its disk, so that a simulation can stand in for it.
package disk

import "io"

// A Disk holds data directories, whose logs have entries of type E. A change to a
// file is durable once the file is synced, and one to a directory once that is.
type Disk[E any] interface {
	// Lock fails with syscall.EWOULDBLOCK if another node has the directory.
	Lock(dir string) (io.Closer, error)
	MakeDir(dir string) error
	ReadDir(dir string) (names []string, err error)
	SyncDir(dir string) error
	// Free returns how many more bytes the file system of dir will take.
	Free(dir string) (int64, error)
	// GiveToOwner makes paths belong to the owner of dir, where that is possible.
	GiveToOwner(dir string, paths ...string)

	Exists(path string) bool
	Create(path string) (File, error)
	Open(path string) (io.ReadSeekCloser, error)
	Rename(from, to string) error
	RemoveAll(path string) error

	// OpenDB takes an empty file for a new database. Opening one for writing is
	// itself a transaction; opening it only for reading checks its structure.
	OpenDB(path string, readOnly bool) (DB[E], Commit, error)
}

// A File is being written.
type File interface {
	io.WriteCloser
	Sync() error
}

// A DB holds a log and a few values. Each change is one durable transaction.
type DB[E any] interface {
	io.Closer
	Get(key []byte) ([]byte, error)
	Set(key, value []byte) error
	FirstIndex() (uint64, error)
	GetLog(index uint64, entry *E) error
	StoreLogs(entries []*E) error
	DeleteRange(from, to uint64) error
}

// A Commit is the last transaction in a database.
type Commit struct {
	Number uint64
	Empty  bool // it changed nothing
}
