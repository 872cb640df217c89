package fsm

import (
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

func entryOf(nowMS int64, cmd Command) []byte {
	data, _ := New().Lead(Holder{}).Propose(Header{NowMS: nowMS, Limits: DefaultLimits()}, ParseAll(Encode(cmd)))
	return data
}

func TestTheRunningHashCoversEntriesAndResults(t *testing.T) {
	start := New()
	testkit.Must(start.Apply(1, entryOf(0, &PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})))(t)
	if _, hash := start.RunningHash(); hash != 0 {
		t.Errorf("the first format, which cannot save a hash, has %d", hash)
	}
	testkit.Must(start.Apply(2, entryOf(0, &RaiseFormat{To: sinceRunningHash})))(t)
	snapshot, _ := start.Snapshot()
	restored := func() *State {
		s := New()
		testkit.Must(0, s.Restore(snapshot))(t)
		return s
	}
	// A last entry that is the same everywhere must not hide a difference.
	hashAfter := func(s *State, index uint64, nowMS int64) uint32 {
		testkit.Must(s.Apply(index, entryOf(nowMS, &Grant{Name: "s", Size: 1})))(t)
		testkit.Must(s.Apply(9, entryOf(0, &Expel{ID: "n"})))(t)
		_, hash := s.RunningHash()
		return hash
	}

	want := hashAfter(start, 3, 0)
	if got := hashAfter(restored(), 3, 0); got != want {
		t.Errorf("by way of a snapshot it is %d, not %d", got, want)
	}
	moved := restored()
	moved.SkipAll(func(Kind, string) Skip { return Skip{Count: 1} })
	for what, got := range map[string]uint32{"index": hashAfter(restored(), 4, 0), "entry": hashAfter(restored(), 3, 1), "result": hashAfter(moved, 3, 0)} {
		if got == want {
			t.Errorf("another %s gives the same hash", what)
		}
	}
}

func TestTheRunningHashIgnoresTheWordsOfARefusal(t *testing.T) {
	after := func(words string) runningHash {
		return runningHash(0).add(1, nil, [][]byte{append([]byte{resultRefused}, words...)})
	}
	if after("as one release says it") != after("as the next does") {
		t.Error("a change of wording would stop a node")
	}
}

func BenchmarkTheRunningHashOfAnEntryOf64Grants(b *testing.B) {
	entry, results := make([]byte, 1024), make([][]byte, 64)
	for i := range results {
		results[i] = make([]byte, 16)
	}
	var hash runningHash
	for b.Loop() {
		hash = hash.add(1, entry, results)
	}
}
