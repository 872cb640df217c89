package store

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func bulky(index uint64) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Type: raft.LogNoop, Data: make([]byte, 1<<20-entryOverhead)}
}

func TestTheTailAndTheCacheAreBoundedInBytes(t *testing.T) {
	s := open(t, t.TempDir())
	cache := NewCache(s)
	for index := uint64(1); index <= 20; index++ {
		must(t, cache.StoreLog(bulky(index)))
	}
	if s.Tail(4096) != 16 || s.Tail(5) != 5 || len(cache.newest) != 8 {
		t.Errorf("the tails have %d and %d entries, and the cache has %d", s.Tail(4096), s.Tail(5), len(cache.newest))
	}
}

func TestTheCacheForgetsWhatIsDeleted(t *testing.T) {
	cache := NewCache(open(t, t.TempDir()))
	must(t, cache.StoreLogs([]*raft.Log{command(1, 1), command(2, 1), command(3, 1), command(4, 1)}))
	must(t, cache.DeleteRange(1, 1))
	must(t, cache.DeleteRange(3, 4))
	must(t, cache.StoreLog(command(3, 2)))
	for index, term := range []uint64{0, 0, 1, 2, 0} {
		var entry raft.Log
		if err := cache.GetLog(uint64(index), &entry); entry.Term != term || (err == nil) != (term > 0) {
			t.Errorf("entry %d is of term %d: %v", index, entry.Term, err)
		}
	}
}

// smallDisk has a fixed amount of free space.
type smallDisk struct {
	OSDisk
	free int64
}

func (d *smallDisk) Free(string) (int64, error) { return d.free, nil }

func TestASnapshotLeavesRoomForTheLog(t *testing.T) {
	s, small := open(t, t.TempDir()), &smallDisk{free: logRoom - 1}
	s.config.Disk = small
	err := saveSnapshot(s, 1, make([]byte, syncEvery))
	if room := s.Room(); err == nil || !strings.Contains(room.SnapshotFailure, "kept for the log") || room.Free >= room.Needed {
		t.Errorf("%+v: %v", room, err)
	}
	small.free = 1 << 30
	must(t, saveSnapshot(s, 1, make([]byte, syncEvery)))
	if room := s.Room(); room.SnapshotFailure != "" || room.Needed != syncEvery+2*SnapshotLogBytes {
		t.Errorf("%+v", room)
	}
}
