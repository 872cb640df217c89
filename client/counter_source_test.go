package client

import (
	"math"
	"testing"
	"time"
)

func TestDemand(t *testing.T) {
	for _, test := range []struct {
		name    string
		drawn   int64
		elapsed time.Duration
		want    int64
	}{
		{"the first block", 0, math.MaxInt64, 16},
		{"a burst", 100, 0, 1600},
		{"a steady rate", 2000, 2 * time.Second, 4000},
		{"a falling rate", 1_000_000, 4000 * time.Second, 1000},
		{"a trickle", 8, time.Hour, 16},
		{"no overflow", math.MaxInt64, time.Nanosecond, 1 << 62},
	} {
		if got := demand(test.drawn, test.elapsed, defaultReserve); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}
