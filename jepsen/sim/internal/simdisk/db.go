package simdisk

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/disk"
)

// tables stand in for a Bolt file. As in Bolt, a transaction is whole or absent after a crash.
type tables struct {
	values map[string][]byte
	log    map[uint64]raft.Log
	last   disk.Commit
}

func (t tables) clone() tables { return tables{maps.Clone(t.values), maps.Clone(t.log), t.last} }

// Configurations returns the changes of membership in the disk's log, by index.
func (d *Disk) Configurations() map[uint64]raft.Configuration {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := map[uint64]raft.Configuration{}
	for _, file := range d.names {
		for index, entry := range file.db.log {
			if entry.Type == raft.LogConfiguration {
				found[index] = raft.DecodeConfiguration(entry.Data)
			}
		}
	}
	return found
}

// LastCommand returns the index of the last command in the disk's log.
func (d *Disk) LastCommand() (last uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.names {
		for index, entry := range file.db.log {
			if entry.Type == raft.LogCommand && entry.Term > 0 { // the store's record of the log's end has no term
				last = max(last, index)
			}
		}
	}
	return last
}

// OpenDB is a part of disk.Disk.
func (d *Disk) OpenDB(name string, readOnly bool) (disk.DB[raft.Log], disk.Commit, error) {
	file := d.find(name)
	if file == nil {
		return nil, disk.Commit{}, fs.ErrNotExist
	}
	db := db{d, &file.db}
	var err error
	if !readOnly {
		err = d.sync(func() {
			if db.values == nil {
				db.values, db.log = map[string][]byte{}, map[uint64]raft.Log{}
			}
			db.last = disk.Commit{Number: db.last.Number + 1, Empty: true}
		})
	}
	return db, db.last, err
}

type db struct {
	disk *Disk
	*tables
}

func (db db) commit(change func()) error {
	return db.disk.sync(func() {
		change()
		db.last = disk.Commit{Number: db.last.Number + 1}
	})
}

func (db) Close() error { return nil }

func (db db) Set(key, value []byte) error {
	return db.commit(func() { db.values[string(key)] = slices.Clone(value) })
}

func (db db) StoreLogs(entries []*raft.Log) error {
	return db.commit(func() {
		for _, entry := range entries {
			db.log[entry.Index] = *entry
		}
	})
}

func (db db) DeleteRange(from, to uint64) error {
	return db.commit(func() {
		maps.DeleteFunc(db.log, func(index uint64, _ raft.Log) bool { return from <= index && index <= to })
	})
}

func (db db) Get(key []byte) ([]byte, error) {
	db.disk.mu.Lock()
	defer db.disk.mu.Unlock()
	if value, ok := db.values[string(key)]; ok {
		return slices.Clone(value), nil
	}
	return nil, errors.New("not found")
}

func (db db) FirstIndex() (first uint64, err error) {
	db.disk.mu.Lock()
	defer db.disk.mu.Unlock()
	for index := range db.log {
		if first == 0 || index < first {
			first = index
		}
	}
	return first, nil
}

func (db db) GetLog(index uint64, entry *raft.Log) error {
	db.disk.mu.Lock()
	defer db.disk.mu.Unlock()
	stored, ok := db.log[index]
	if !ok {
		return raft.ErrLogNotFound
	}
	*entry = stored
	return nil
}
