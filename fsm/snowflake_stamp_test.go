package fsm

import (
	"slices"
	"testing"
)

func TestStampsOneAtATimeHaveEvenLowBits(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: sinceEvenStamps})
	m.must(&PutSnowflake{Name: "s",
		Definition: SnowflakeDefinition{Bits: "time:41,shard:13,sequence:10", EpochMS: m.header.NowMS - 1000, TickMS: 1, MaxTTLMS: 3000}})
	counts := make([]int, 16)
	for i := range int64(160) {
		m.header.NowMS += i % 2 // so that a lower shard sometimes has to take the next tick
		stamp := &Stamp{Name: "s", Count: 1, Fields: map[string]int64{"shard": i % 3}}
		m.must(stamp)
		counts[stamp.Run.First%16]++
	}
	if slices.Min(counts) != slices.Max(counts) {
		t.Errorf("the IDs modulo 16 are spread as %v", counts)
	}
}
