package store

import (
	"slices"
	"sync"
	"time"
)

// writeTimes tells a slow disk from one that has had a bad moment.
type writeTimes struct {
	mu      sync.Mutex
	started time.Time // of the write under way; zero if there is none
	latest  [3]time.Duration
}

func (w *writeTimes) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started = time.Now()
}

func (w *writeTimes) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	copy(w.latest[1:], w.latest[:])
	w.latest[0], w.started = time.Since(w.started), time.Time{}
}

// WriteTimes returns how long the quickest of the last three writes took, how long
// the last did, and how long the one under way has taken so far.
func (s *Store) WriteTimes() (quickest, last, underWay time.Duration) {
	w := &s.writeTimes
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.started.IsZero() {
		underWay = time.Since(w.started)
	}
	return slices.Min(w.latest[:]), w.latest[0], underWay
}
