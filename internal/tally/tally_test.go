package tally

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDuplicatesAgreeWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ids IDs
		var want int64
		seen := map[int64]bool{}
		for range rapid.IntRange(0, 30).Draw(t, "runs") {
			first := rapid.Int64Range(0, 200).Draw(t, "first")
			last := first + rapid.Int64Range(0, 20).Draw(t, "more")
			ids.Add(first, last)
			for id := first; id <= last; id++ {
				if seen[id] {
					want++
				}
				seen[id] = true
			}
			if rapid.Bool().Draw(t, "merge") {
				ids.merge()
			}
		}
		if got := ids.Duplicates(); got != want {
			t.Fatalf("got %d duplicates, want %d", got, want)
		}
	})
}

func TestIDsWithoutGapsTakeNoRoom(t *testing.T) {
	var ids IDs
	for id := range int64(100_000) {
		ids.Add(id, id)
	}
	if cap(ids.runs) > 4096 {
		t.Errorf("it holds room for %d runs", cap(ids.runs))
	}
}

func TestQuantiles(t *testing.T) {
	var l Latencies
	if got := l.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %s", got)
	}
	for ms := range time.Duration(1000) {
		l.Add((ms + 1) * time.Millisecond)
	}
	for q, want := range map[float64]time.Duration{0.001: time.Millisecond, 0.5: 500 * time.Millisecond, 0.99: 990 * time.Millisecond} {
		if got := l.Quantile(q); got < want || got > want+want/100 {
			t.Errorf("quantile %v is %s, want %s", q, got, want)
		}
	}
	if got := l.Quantile(1); got != time.Second {
		t.Errorf("the longest is %s", got)
	}
}
