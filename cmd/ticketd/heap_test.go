package main

import "testing"

func TestOnlyALargeHeapWithFewPointersIsCollectedEarly(t *testing.T) {
	for _, c := range []struct {
		liveMiB, scannedMiB uint64
		want                int
	}{{0, 0, 100}, {20, 3, 100}, {320, 5, 20}, {4000, 30, 10}, {400, 300, 37}} {
		if got := garbagePercent(c.liveMiB<<20, c.scannedMiB<<20); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
