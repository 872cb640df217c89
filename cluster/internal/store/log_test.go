package store

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/disk"
)

// The checks at the start must never take a healthy file for a damaged one.
func TestTheLogMatchesAModelAcrossRestarts(t *testing.T) {
	t.Parallel()
	random, dir := rand.New(rand.NewPCG(3, 4)), t.TempDir()
	s, sizes := open(t, dir), map[uint64]int{}
	var snapshot uint64
	for step := range 300 {
		indexes := slices.Sorted(maps.Keys(sizes))
		var first, last uint64
		if len(indexes) > 0 {
			first, last = indexes[0], indexes[len(indexes)-1]
		}
		gotFirst, _ := s.FirstIndex()
		if gotLast, _ := s.LastIndex(); gotLast != last || gotFirst != first {
			t.Fatalf("at step %d the log runs from %d to %d, want %d to %d", step, gotFirst, gotLast, first, last)
		}
		remove := func(from, to uint64) {
			must(t, s.DeleteRange(from, to))
			maps.DeleteFunc(sizes, func(index uint64, _ int) bool { return from <= index && index <= to })
		}
		switch end := max(last, snapshot); random.IntN(8) {
		case 0: // a snapshot, sometimes the leader's and past the log's end
			snapshot += random.Uint64N(end - snapshot + 20)
			must(t, saveSnapshot(s, snapshot, stateAt(t, snapshot)))
			remove(first, snapshot-min(snapshot, 30))
		case 1: // a new leader overwrites the tail
			if from := end - min(end, random.Uint64N(20)); from > snapshot {
				if remove(from, last); sizes[from-1] == 0 {
					clear(sizes)
				}
			}
		case 2:
			s.Close()
			s = open(t, dir)
			for index, size := range sizes {
				var entry raft.Log
				if must(t, s.GetLog(index, &entry)); len(entry.Data) != size {
					t.Fatalf("entry %d has %d bytes, want %d", index, len(entry.Data), size)
				}
			}
		default:
			var batch []*raft.Log
			for index := range 1 + random.Uint64N(40) {
				entry := &raft.Log{Index: end + 1 + index, Term: 1, Type: raft.LogNoop, Data: make([]byte, 1+random.IntN(1<<random.IntN(15)))}
				batch, sizes[entry.Index] = append(batch, entry), len(entry.Data)
			}
			must(t, s.StoreLogs(batch))
		}
	}
}

func TestACrashWithinADeletionOrAStartLosesNothing(t *testing.T) {
	t.Parallel()
	dir := lived(t)
	s := open(t, dir)
	s.ledger.countUnstamped() // the first half of cut
	must(t, s.putEnd(35))
	s.Close()
	for range 3 { // starts that get no further than opening the file
		bolt, _, err := OSDisk{}.OpenDB(s.boltPath(), false)
		must(t, err)
		must(t, bolt.Close())
	}

	s = open(t, dir)
	if last, _ := s.LastIndex(); last != 35 {
		t.Errorf("the log ends at %d", last)
	}
	must(t, saveSnapshot(s, 50, stateAt(t, 50)))
	must(t, s.StoreLog(command(51, 9)))
	if err := s.GetLog(36, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("a deleted entry is back: %v", err)
	}
}

func TestOnlyTheLatestSnapshotIsKept(t *testing.T) {
	t.Parallel()
	dir := lived(t)
	s := open(t, dir)
	must(t, saveSnapshot(s, 30, stateAt(t, 30)))
	if saveSnapshot(s, 20, stateAt(t, 20)) == nil {
		t.Error("an earlier snapshot was accepted")
	}
	if list, _ := s.Snapshots().List(); len(list) != 1 || list[0].Index != 30 || len(readFiles(t, dir)) != 2 {
		t.Errorf("it lists %v and holds %v", list, slices.Collect(maps.Keys(readFiles(t, dir))))
	}
}

func TestALongHeadOfTheLogIsDeletedInSteps(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, dir)
	const kept = 3*deleteStep + 7
	var entries []*raft.Log
	for index := range uint64(kept + 5) {
		entries = append(entries, &raft.Log{Index: index + 1, Term: 1, Type: raft.LogNoop})
	}
	must(t, s.StoreLogs(entries))
	must(t, saveSnapshot(s, kept, stateAt(t, kept)))
	var firsts []uint64
	s.config.Wrote = func(time.Duration) {
		first, _ := s.FirstIndex()
		firsts = append(firsts, first)
	}
	must(t, s.DeleteRange(1, kept-1))
	if want := []uint64{deleteStep + 1, 2*deleteStep + 1, 3*deleteStep + 1, kept}; !slices.Equal(firsts, want) {
		t.Errorf("after each write the log began at %v, want %v", firsts, want)
	}
	s.Close()
	if last, _ := open(t, dir).LastIndex(); last != kept+5 {
		t.Errorf("the log ends at %d", last)
	}
}

// A coldLog counts the entries that are deleted without having been read.
type coldLog struct {
	disk.DB[raft.Log]
	read map[uint64]bool
	cold int
}

func (c *coldLog) GetLog(index uint64, entry *raft.Log) error {
	c.read[index] = true
	return c.DB.GetLog(index, entry)
}

func (c *coldLog) DeleteRange(from, to uint64) error {
	first, _ := c.FirstIndex()
	for index := max(from, first); index <= to; index++ {
		if !c.read[index] {
			c.cold++
		}
	}
	return c.DB.DeleteRange(from, to)
}

func TestOldEntriesAreReadBeforeTheyAreDeleted(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	const last = 2*deleteStep + 7
	var entries []*raft.Log
	for index := range uint64(last) {
		entries = append(entries, &raft.Log{Index: index + 1, Term: 1, Type: raft.LogNoop})
	}
	must(t, s.StoreLogs(entries))
	log := &coldLog{DB: s.bolt, read: map[uint64]bool{}}
	s.bolt = log
	must(t, s.DeleteRange(1, last-1))
	if first, _ := s.FirstIndex(); first != last || log.cold > 0 {
		t.Errorf("the log begins at %d, and %d entries were deleted unread", first, log.cold)
	}
}
