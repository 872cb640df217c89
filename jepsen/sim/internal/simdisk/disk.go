// Package simdisk is a disk in memory, for use inside a testing/synctest bubble.
// It can be slow, hang, fill up, and lose what was not synced.
package simdisk

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ticketd/ticketd/internal/disk"
)

// A Condition is how a disk takes writes.
type Condition string

// The conditions.
const (
	Sound Condition = ""
	Slow  Condition = "slow"
	Hung  Condition = "hung"
	Full  Condition = "full"
	// Cramped is a disk that is filling up: the log still fits, but no snapshot does.
	Cramped Condition = "cramped"
)

// The free space of a disk.
const (
	roomy   = 1 << 40
	cramped = 1 << 20
)

// A Disk is one process's view of a disk. It is safe for concurrent use.
type Disk struct {
	mu        sync.Mutex
	random    *rand.Rand
	condition Condition
	changed   *sync.Cond        // the condition
	names     map[string]*inode // by path
	durable   map[string]*inode // the names as they would be after a loss of power
}

// An inode is a directory, a file or a database.
type inode struct {
	data   []byte
	synced int // how much of data
	db     tables
}

// New returns an empty disk.
func New(seed uint64) *Disk {
	d := &Disk{random: rand.New(rand.NewPCG(seed, 2)), names: map[string]*inode{}, durable: map[string]*inode{}}
	d.changed = sync.NewCond(&d.mu)
	return d
}

// Condition returns how the disk takes writes.
func (d *Disk) Condition() Condition {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.condition
}

// SetCondition changes that.
func (d *Disk) SetCondition(condition Condition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.condition = condition
	d.changed.Broadcast()
}

// Survivor returns what the next process finds, once this one has ended. A goroutine
// cannot be killed, so d goes on working, but as a copy that nobody will read.
func (d *Disk) Survivor(powerLost bool) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.copy()
	next.condition, d.condition = d.condition, Sound
	d.changed.Broadcast()
	if powerLost {
		next.losePower()
	}
	return next
}

// Copy returns a sound disk with the same contents, as a disk snapshot would.
func (d *Disk) Copy() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.copy()
}

func (d *Disk) copy() *Disk {
	next := New(d.random.Uint64())
	copies := map[*inode]*inode{}
	copyAll := func(from, to map[string]*inode) {
		for name, old := range from {
			if copies[old] == nil {
				copies[old] = &inode{data: slices.Clone(old.data), synced: old.synced, db: old.db.clone()}
			}
			to[name] = copies[old]
		}
	}
	copyAll(d.names, next.names)
	copyAll(d.durable, next.durable)
	return next
}

// losePower keeps all or none of each directory's unsynced changes, and some of each file's.
func (d *Disk) losePower() {
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		if file := d.names[name]; file.synced < len(file.data) {
			file.synced += d.random.IntN(len(file.data) - file.synced)
		}
		if d.random.IntN(2) == 0 {
			d.syncDir(name)
		}
	}
	d.names = maps.Clone(d.durable)
	for _, file := range d.names {
		file.data = file.data[:file.synced]
	}
}

// sync makes a change durable, at some point in the time that this takes.
func (d *Disk) sync(change func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for half := range 2 {
		took := 100*time.Microsecond + time.Duration(d.random.Int64N(int64(time.Millisecond)))
		if d.condition == Slow {
			took *= 600
		}
		d.mu.Unlock()
		time.Sleep(took)
		d.mu.Lock()
		for d.condition == Hung {
			d.changed.Wait()
		}
		if d.condition == Full {
			return syscall.ENOSPC
		}
		if half == 0 {
			change()
		}
	}
	return nil
}

func (d *Disk) syncDir(dir string) {
	maps.DeleteFunc(d.durable, func(name string, _ *inode) bool { return path.Dir(name) == dir })
	for name, file := range d.names {
		if path.Dir(name) == dir {
			d.durable[name] = file
		}
	}
}

// The rest is disk.Disk.

func (d *Disk) SyncDir(dir string) error     { return d.sync(func() { d.syncDir(dir) }) }
func (*Disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
func (*Disk) GiveToOwner(string, ...string)  {}
func (d *Disk) Exists(name string) bool      { return d.find(name) != nil }

func (d *Disk) Free(string) (int64, error) {
	switch d.Condition() {
	case Full:
		return 0, nil
	case Cramped:
		return cramped, nil
	default:
		return roomy, nil
	}
}

func (d *Disk) find(name string) *inode {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.names[name]
}

func (d *Disk) MakeDir(dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[dir] == nil {
		d.names[dir] = new(inode)
	}
	return nil
}

func (d *Disk) ReadDir(dir string) (names []string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name := range d.names {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

func (d *Disk) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[from] == nil {
		return fs.ErrNotExist
	}
	d.names[to] = d.names[from]
	delete(d.names, from)
	return nil
}

func (d *Disk) RemoveAll(top string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.names, func(name string, _ *inode) bool { return name == top || strings.HasPrefix(name, top+"/") })
	return nil
}

func (d *Disk) Open(name string) (io.ReadSeekCloser, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return reader{bytes.NewReader(d.names[name].data)}, nil
}

func (d *Disk) Create(name string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names[name] = new(inode)
	return writer{d, d.names[name]}, nil
}

type reader struct{ *bytes.Reader }

func (reader) Close() error { return nil }

type writer struct {
	disk *Disk
	file *inode
}

func (w writer) Sync() error { return w.disk.sync(func() { w.file.synced = len(w.file.data) }) }
func (writer) Close() error  { return nil }

func (w writer) Write(p []byte) (int, error) {
	w.disk.mu.Lock()
	defer w.disk.mu.Unlock()
	if w.disk.condition == Full || w.disk.condition == Cramped {
		return 0, syscall.ENOSPC
	}
	w.file.data = append(w.file.data, p...)
	return len(p), nil
}
