package main

import (
	"os"
	"runtime"
)

// heapFloorBytes makes the collector take a small heap for one of this size.
// With a few megabytes live, as most nodes have, it would otherwise run many
// times a second under load.
const heapFloorBytes = 16 << 20

// raiseHeapFloor holds memory that is never touched, and so takes no RAM, until
// release is called. It leaves alone a collector that the user has tuned.
func raiseHeapFloor() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	floor := make([]byte, heapFloorBytes)
	return func() { runtime.KeepAlive(floor) }
}
