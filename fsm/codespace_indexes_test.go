package fsm

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ticketd/ticketd/internal/codec"
)

func TestRangesThatImportsHaveFilledArePassedWhole(t *testing.T) {
	const capacity = 1_000_000
	live, loaded := newIndexSet(capacity), newIndexSet(capacity)
	// In any order, three ranges are filled, a fourth but for one index, and a fifth.
	gap := 3*live.rangeSize + 7
	for _, index := range rand.New(rand.NewPCG(1, 2)).Perm(5 * int(live.rangeSize)) {
		if uint64(index) != gap {
			live.add(uint64(index))
		}
	}
	if err := codec.Read(codec.Append(nil, live.fields), loaded.fields); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*indexSet{&live, &loaded} {
		r := s.rangeFor("a", capacity)
		if r.number != 3 || r.used.GetCardinality() != s.rangeSize-1 || s.has(gap) || !s.has(0) || s.passed != 3*int(s.rangeSize) {
			t.Fatalf("got range %d with %d used, having passed %d indexes", r.number, r.used.GetCardinality(), s.passed)
		}
		// What was passed is in no snapshot, and does not lengthen a restore's skip.
		again := newIndexSet(capacity)
		if err := codec.Read(codec.Append(nil, s.fields), again.fields); err != nil || again.used != s.used || again.scattered.Len() != s.pastCursor() {
			t.Fatalf("read %d used of %d, %d of them scattered: %v", again.used, s.used, again.scattered.Len(), err)
		}
		s.burn(1)
		again.burn(1)
		if !bytes.Equal(codec.Append(nil, s.fields), codec.Append(nil, again.fields)) || again.used != s.used {
			t.Errorf("a restore burns up to range %d, and after a snapshot up to %d", s.cursor, again.cursor)
		}
	}
}
