package archive

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

const (
	// A record is written for entries that nobody waits for once they take recordBytes. Beyond
	// maxRecordBytes, as after a long outage, the journal starts again from a backup.
	recordBytes    = 4 << 20
	maxRecordBytes = 64 << 20
	entryOverhead  = 32

	// A backup is due once the records since the last take backupBytes, or more than that backup did.
	// Each counts as leastRecordBytes or more, so that is at most about 20,000 records for a small state.
	backupBytes      = 160 << 20
	leastRecordBytes = 8 << 10

	// While at least gatherFrom replies are under way, a record waits for more, for maxGather at most.
	gatherFrom = 16
	maxGather  = 25 * time.Millisecond
	// A caller needs about minGather to ask again. A store that is quicker than that gains nothing by waiting.
	minGather = 2 * time.Millisecond
)

// A journal tracks the log's entries on their way into the archive, and the replies that wait for them.
//
// Entries are of use to a restore only if they lead on from a backup. The journal is then whole. It is not
// when it has just been started, or has lost entries. Records still go out, for their horizons, but
// they release no reply until a new backup is stored.
type journal struct {
	held atomic.Uint64 // a restore would have every entry up to this index

	mu        sync.Mutex
	tail      []fsm.Logged // the entries after tailAfter, up to end; older ones are read from the log
	tailAfter uint64
	end       uint64
	tailBytes int

	started bool
	since   uint64 // the state's JournalSince when it was started
	whole   bool
	base    uint64 // if it is not whole, a backup at this index or later makes it so
	next    uint64 // the next record has the entries after this index
	through uint64 // of the last record that was stored
	flush   uint64 // a record is due until one reaches this index

	bytesSinceBackup, lastBackupBytes int64

	waiting  []reply // oldest first
	arrived  chan struct{}
	away     bool // replies do not wait, but are answered without the archive
	closed   bool
	lastLoad int // how many replies the last record released or kept waiting
	lastTook time.Duration
}

func (j *journal) open(index, held uint64) {
	j.tailAfter, j.end, j.arrived = index, index, make(chan struct{}, 1)
	j.held.Store(held)
}

// holds reports whether a restore would have an entry. It is false for index 0.
func (j *journal) holds(index uint64) bool { return index > 0 && index <= j.held.Load() }

func (j *journal) add(entry fsm.Logged) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tailBytes > maxRecordBytes {
		j.dropTail(j.end)
	}
	j.tail, j.end = append(j.tail, entry), entry.Index
	j.tailBytes += sizeOf(entry)
}

func sizeOf(entry fsm.Logged) int { return len(entry.Data) + entryOverhead }

// dropTail lets go of the entries up to an index. A record that is being written may still hold them.
func (j *journal) dropTail(through uint64) {
	count := 0
	for ; count < len(j.tail) && j.tail[count].Index <= through; count++ {
		j.tailBytes -= sizeOf(j.tail[count])
	}
	j.tail, j.tailAfter = slices.Clone(j.tail[count:]), max(j.tailAfter, through)
}

// forget is for a time in which the cluster keeps no journal.
func (j *journal) forget() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.dropTail(j.end)
	j.started, j.away = false, false
}

// needsStart reports whether a record with horizons must come next: to start the journal, or to end an absence.
func (j *journal) needsStart(state fsm.ArchiveState) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.started || j.since != state.JournalSince || j.whole && (j.away || state.Away)
}

// start goes on from where the last leader left off, unless it has been started. It reports whether there is no such place.
func (j *journal) start(state fsm.ArchiveState) (isNew bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.started && j.since == state.JournalSince {
		return false
	}
	j.started, j.since = true, state.JournalSince
	if held := j.held.Load(); held > 0 && held >= j.since {
		j.whole, j.next = true, held
		return false
	}
	j.startOver()
	return true
}

// startOver gives up the entries that are not in the tail. A backup must stand in for them.
func (j *journal) startOver() {
	j.whole, j.next, j.base = false, j.tailAfter, max(j.tailAfter, j.since)
}

// due reports whether entries wait for a record.
func (j *journal) due() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.started && j.end > j.next && (j.whole && len(j.waiting) > 0 || j.flush > j.through || j.tailBytes >= recordBytes)
}

// gather gives the callers that were just answered a moment to ask again. Otherwise busy callers split
// into two groups that take turns, and each reply waits for the other group's record as well as its own.
func (j *journal) gather(ctx context.Context) {
	j.mu.Lock()
	load, patience := j.lastLoad, min(j.lastTook/2, maxGather)
	j.mu.Unlock()
	if load < gatherFrom || patience < minGather {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for j.waiters() < load*9/10 && ctx.Err() == nil {
		select {
		case <-j.arrived:
		case <-ctx.Done():
		}
	}
}

func (j *journal) waiters() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.waiting)
}

// cut returns the next record's part of the journal. read is Host.Entry.
func (j *journal) cut(read func(uint64) ([]byte, error)) fsm.Journal {
	j.mu.Lock()
	after, tailAfter, tail, end := j.next, j.tailAfter, j.tail, j.end
	j.mu.Unlock()
	older, err := readEntries(read, after, tailAfter)

	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.whole, j.next, j.base = false, tailAfter, max(tailAfter, j.since)
	}
	part := fsm.Journal{After: j.next, Through: end, Entries: append(older, tail...), Needed: end}
	if !j.whole {
		part.Needed = max(j.held.Load(), j.since)
	}
	return part
}

func readEntries(read func(uint64) ([]byte, error), after, through uint64) (entries []fsm.Logged, err error) {
	size := 0
	for index := after + 1; index <= through; index++ {
		entry := fsm.Logged{Index: index}
		entry.Data, err = read(index)
		if err != nil {
			return nil, err
		}
		if entry.Data != nil {
			entries = append(entries, entry)
		}
		size += sizeOf(entry)
		if size > maxRecordBytes {
			return nil, errors.New("the entries are too many for one record")
		}
	}
	return entries, nil
}

// stored takes a record's part once no restore can miss it, and releases the replies that it covers.
func (j *journal) stored(part fsm.Journal, took time.Duration) {
	if part.Through == 0 {
		return
	}
	size := 0
	for _, entry := range part.Entries {
		size += sizeOf(entry)
	}
	j.mu.Lock()
	j.next, j.through = part.Through, part.Through
	j.dropTail(part.Through)
	j.bytesSinceBackup += int64(max(size, leastRecordBytes))
	j.lastLoad, j.lastTook = len(j.waiting), took
	if part.Needed == part.Through {
		j.held.Store(part.Through)
		j.away = false
	}
	covered := j.take(func(r reply) bool { return j.holds(r.Index()) })
	j.mu.Unlock()
	for _, r := range covered {
		r.finish(r.Result())
	}
}

// needsBackup reports whether the journal waits for one, or has grown too long to replay.
func (j *journal) needsBackup() (urgently, soon bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.started && !j.whole, j.bytesSinceBackup >= max(backupBytes, j.lastBackupBytes)
}

// reach makes a record due until one has an entry, and reports whether one has.
func (j *journal) reach(index uint64) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flush = max(j.flush, index)
	return j.through >= index
}

// backedUp takes a backup that is stored.
func (j *journal) backedUp(backup Backup) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bytesSinceBackup, j.lastBackupBytes = 0, backup.Size
	if j.started && !j.whole && backup.Index >= j.base {
		j.whole, j.flush = true, j.through+1 // the next record says so
	}
}
