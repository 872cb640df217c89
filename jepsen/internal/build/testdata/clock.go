// Package clock takes the place of internal/clock when a run makes clocks jump.
package clock

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

var offset atomic.Int64

// Now returns the time of day, off by the duration in the clock file. It has no
// monotonic reading, which Add would have moved too.
func Now() time.Time { return time.Now().Round(0).Add(time.Duration(offset.Load())) }

func init() {
	file := os.Getenv("JEPSEN_CLOCK_FILE")
	read(file)
	go func() {
		for range time.Tick(25 * time.Millisecond) {
			read(file)
		}
	}()
}

func read(file string) {
	text, _ := os.ReadFile(file)
	if d, err := time.ParseDuration(string(text)); err == nil && offset.Swap(int64(d)) != int64(d) {
		fmt.Fprintf(os.Stderr, "jepsen: the clock is off by %s\n", d)
	}
}
