package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
)

// damages yields a file with one thing wrong at a time. TICKETD_TEST_LONG=1 has
// it flip every byte, and every bit where a page's structure lies.
func damages(file string) iter.Seq2[string, string] {
	long, pageSize := os.Getenv("TICKETD_TEST_LONG") != "", os.Getpagesize()
	file, padding := strings.TrimRight(file, "\x00"), file[len(strings.TrimRight(file, "\x00")):]
	return func(yield func(what, damaged string) bool) {
		try := func(what string, at int, damaged string) { _ = yield(fmt.Sprint(what, " at ", at), damaged) }
		set := func(at int, value byte) string { return file[:at] + string([]byte{value}) + file[at+1:] + padding }
		random := rand.New(rand.NewPCG(1, 2))
		for at := range len(file) {
			structural := at%pageSize < 96
			if long || structural && at%8 == 0 || random.IntN(len(file)) < 100 {
				try("a flipped bit", at, set(at, file[at]^1<<random.IntN(8)))
			}
			for bit := 0; long && structural && bit < 8; bit++ {
				try("a flipped bit", at, set(at, file[at]^1<<bit))
			}
			if at%pageSize == 10 { // how many elements the page has
				try("one less", at, set(at, file[at]-1))
			}
			if at%pageSize == 0 || random.IntN(len(file)) < 10 {
				try("the end", at, file[:at])
				try("a lost byte", at, file[:at]+file[at+1:]+padding)
				try("a page of zeros", at, file[:at]+strings.Repeat("\x00", pageSize)+(file + padding)[min(at+pageSize, len(file+padding)):])
			}
		}
		// Wherever there seems to be a page number, try every other: that finds
		// cycles, and the older versions of each page.
		pages := byte(len(file)/pageSize + 1)
		for at := 2 * pageSize; at+8 < len(file); at++ {
			if number := binary.NativeEndian.Uint64([]byte(file[at : at+8])); number >= 2 && number < uint64(pages) && at%pageSize >= 16 && at%pageSize < 128 {
				for other := range pages {
					try(fmt.Sprint("the page number ", other), at, set(at, other))
				}
			}
		}
	}
}

func wantRefusal(t *testing.T, what, dir, path string, before files, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), filepath.Join(dir, path)+" is damaged") || !strings.Contains(err.Error(), "ticketd recover") {
		t.Errorf("with %s in %s, the error does not name the file and the remedy: %v", what, path, err)
	}
	if !maps.Equal(readFiles(t, dir), before) {
		t.Errorf("with %s in %s, the refusal changed the directory", what, path)
	}
}

func TestADamagedDirectoryOpensWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	dir := lived(t)
	good := readFiles(t, dir)
	want, err := contents(dir)
	must(t, err)
	for path := range good {
		harmless, refused := 0, 0
		for what, damaged := range damages(good[path]) {
			bad := maps.Clone(good)
			bad[path] = damaged
			bad.write(t, dir)
			if got, err := contents(dir); err != nil {
				refused++
				wantRefusal(t, what, dir, path, bad, err)
			} else if harmless++; got != want {
				t.Errorf("with %s in %s, it opens with other contents", what, path)
			}
		}
		t.Logf("%s: %d cases refused, %d harmless", path, refused, harmless)
		if refused < 50 {
			t.Errorf("only %d cases of damage to %s were refused", refused, path)
		}
	}
}

func TestAMissingFileIsNotANewNode(t *testing.T) {
	t.Parallel()
	withSnapshot, without := lived(t), t.TempDir()
	open(t, without).Close()
	for _, good := range []files{readFiles(t, withSnapshot), readFiles(t, without)} {
		for path := range good {
			dir, bad := t.TempDir(), maps.Clone(good)
			delete(bad, path)
			bad.write(t, dir)
			_, err := contents(dir)
			wantRefusal(t, "nothing", dir, path, bad, err)
		}
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for name, upgrade := range map[string]func(*Store){
		"directory":           func(s *Store) { must(t, s.bolt.Set(formatKey, seal([]byte("99")))) },
		"snapshot":            func(s *Store) { must(t, saveSnapshot(s, 13, append([]byte{99}, stateAt(t, 13)[1:]...))) },
		"field in a snapshot": func(s *Store) { must(t, saveSnapshot(s, 13, append(stateAt(t, 13), 1))) },
		"field in an entry": func(s *Store) {
			must(t, s.StoreLog(&raft.Log{Index: 41, Term: 9, Data: []byte{1, 0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 7}}))
		},
		"log entry": func(s *Store) { must(t, s.StoreLog(&raft.Log{Index: 41, Term: 9, Data: []byte{99}})) },
		"Bolt file": func(s *Store) {
			data, err := os.ReadFile(s.boltPath())
			must(t, err)
			meta, sum := data[16:], fnv.New64a()
			binary.NativeEndian.PutUint32(meta[4:], 3)
			sum.Write(meta[:56])
			binary.NativeEndian.PutUint64(meta[56:], sum.Sum64())
			must(t, os.WriteFile(s.boltPath(), data, 0o600))
		},
	} {
		dir := lived(t)
		s := open(t, dir)
		upgrade(s)
		s.Close()
		before := readFiles(t, dir)
		if _, err := contents(dir); !errors.Is(err, fsm.ErrNewer) || strings.Contains(err.Error(), "damaged") {
			t.Errorf("a newer %s: %v", name, err)
		}
		if !maps.Equal(readFiles(t, dir), before) {
			t.Errorf("a newer %s was changed", name)
		}
	}
}

func TestDamageUnderARunningNodeHaltsIt(t *testing.T) {
	t.Parallel()
	s := open(t, lived(t))
	var halts []string
	s.config.Halt = func(err error) { halts = append(halts, err.Error()) }
	snapshot := s.Identity().Snapshot

	must(t, os.Truncate(s.snapshotPath(snapshot), snapshot.Size-1))
	_, _, _ = s.Snapshots().Open(snapshot.Name)
	must(t, os.Truncate(s.boltPath(), 2*int64(os.Getpagesize()))) // the rest of Bolt's map now faults
	_ = s.GetLog(40, new(raft.Log))

	if len(halts) != 2 || !strings.Contains(halts[0], snapshot.Name+" is damaged") || !strings.Contains(halts[1], boltName+" is damaged") {
		t.Errorf("it halted with %q", halts)
	}
}
