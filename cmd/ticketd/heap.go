package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// heapFloorBytes makes the collector take a small heap for one of this size.
	// With a few megabytes live, as most nodes have, it would otherwise run many
	// times a second under load. It is never touched, and so takes no RAM.
	heapFloorBytes = 16 << 20
	// minGarbageBytes is the garbage that a large heap may always gather.
	minGarbageBytes = 64 << 20
)

// tuneCollector fits the garbage collector to the size of the heap, until stop is
// called. It leaves alone a collector that the user has tuned.
func tuneCollector() (stop func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	stopped := make(chan struct{})
	go func() {
		floor := make([]byte, heapFloorBytes)
		defer runtime.KeepAlive(floor)
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
		for current, ticks := 100, time.Tick(time.Second); ; {
			select {
			case <-stopped:
				return
			case <-ticks:
			}
			metrics.Read(heap)
			if percent := garbagePercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()); percent != current {
				current = percent
				debug.SetGCPercent(percent) // it stops the world, briefly
			}
		}
	}()
	return func() { close(stopped) }
}

// garbagePercent says how far the heap may grow before the next collection. By
// default it may double. But a collection costs only as much as it has to scan, and
// the state's large tables hold no pointers, so a tenth is room enough for them.
// What has pointers, such as 100,000 generators, may grow by half.
func garbagePercent(live, scanned uint64) int {
	return int(min(max(100*max(minGarbageBytes, scanned/2)/max(live, 1), 10), 100))
}
