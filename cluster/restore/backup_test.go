package restore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
)

// entryOf returns a log entry that holds the commands.
func entryOf(cmds ...fsm.Command) []byte {
	var requests [][]byte
	for _, cmd := range cmds {
		requests = append(requests, fsm.Encode(cmd))
	}
	data, _ := fsm.New().Lead(fsm.Holder{}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(requests...))
	return data
}

func smallBackup(t testing.TB) []byte {
	saved := Saved{State: fsm.New(), ClusterID: "old", Node: "n1", SavedMS: 7, Predecessors: []string{"older"}}
	entry := entryOf(&fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1}, &fsm.Grant{Name: "s", Key: "k"})
	if _, err := saved.State.Apply(5, entry); err != nil {
		t.Fatal(err)
	}
	file, size, _ := saved.Encode()
	data, _ := io.ReadAll(file)
	if int64(len(data)) != size {
		t.Fatalf("a backup of %d bytes was announced as %d", len(data), size)
	}
	return data
}

// withChecksum makes a backup whole again, whatever it holds.
func withChecksum(body []byte) io.Reader {
	sum := sha256.Sum256(body)
	return bytes.NewReader(slices.Concat(body, sum[:]))
}

func TestAnyDamageToABackupIsRefused(t *testing.T) {
	good := smallBackup(t)
	saved, err := ReadBackup(bytes.NewReader(good))
	if err != nil || saved.State.Index() != 5 || saved.SavedMS != 7 || saved.Predecessors[0] != "older" {
		t.Fatalf("read %+v, %v", saved, err)
	}
	for at := range good {
		flipped := slices.Clone(good)
		flipped[at] ^= 1 << (at % 8)
		for _, bad := range [][]byte{flipped, good[:at], slices.Delete(slices.Clone(good), at, at+1), slices.Concat(good, good[:at+1])} {
			if _, err := ReadBackup(bytes.NewReader(bad)); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("with damage at %d: %v", at, err)
			}
		}
	}
}

func TestANewerBackupCanBeCheckedButNotRead(t *testing.T) {
	body := []byte(backupMagic + "\x7f\x03old, and whatever a later release writes")
	if err := CopyBackup(io.Discard, withChecksum(body)); err != nil {
		t.Error(err)
	}
	if _, err := ReadBackup(withChecksum(body)); !errors.Is(err, fsm.ErrNewer) {
		t.Errorf("got %v", err)
	}
	if head, err := ReadHead(withChecksum(body)); err != nil || head.ClusterID != "old" {
		t.Errorf("its head is %+v, %v", head, err)
	}
}

// FuzzReadBackup mends the checksum, so that the fuzzer gets past it.
func FuzzReadBackup(f *testing.F) {
	good := smallBackup(f)
	f.Add(good[:len(good)-sha256.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = ReadHead(withChecksum(body))
		saved, err := ReadBackup(withChecksum(body))
		if err != nil {
			return
		}
		saved.State.SkipAll(func(fsm.Kind, string) fsm.Skip { return fsm.Skip{Count: 1000, NowMS: 1_800_000_000_000} })
		again, _, _ := saved.Encode()
		if _, err := ReadBackup(again); err != nil {
			t.Fatalf("a restore would write a state that cannot be read: %v", err)
		}
	})
}

// largeSaved returns a state whose backup takes many pieces.
func largeSaved(t *testing.T) *Saved {
	cmds := []fsm.Command{&fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true}}
	for i := range 20_000 {
		cmds = append(cmds, &fsm.Grant{Name: "s", Partition: fmt.Sprintf("%0200d", i)})
	}
	saved := &Saved{State: fsm.New(), ClusterID: "old"}
	if _, err := saved.State.Apply(1, entryOf(cmds...)); err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestABackupIsSentAndCheckedWithoutACopyOfIt(t *testing.T) {
	saved := largeSaved(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	backup, size, _ := saved.Encode()
	err := CopyBackup(io.Discard, backup)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > uint64(size)/2 {
		t.Errorf("a backup of %d bytes took %d of memory: %v", size, allocated, err)
	}
}

func TestABackupHoldsTheStateOfItsStart(t *testing.T) {
	saved := largeSaved(t)
	want, _ := saved.State.Snapshot()
	backup, _, _ := saved.Encode()
	if _, err := saved.State.Apply(2, entryOf(&fsm.Grant{Name: "s", Partition: "new"})); err != nil {
		t.Fatal(err)
	}
	read, err := ReadBackup(backup)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := read.State.Snapshot(); !bytes.Equal(got, want) {
		t.Error("the backup holds another state")
	}
}
