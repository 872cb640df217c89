package disk

import "sync"

// A Mutex may be held while waiting for the disk. Simulated time stands still
// while any goroutine waits for a sync.Mutex, so there such a wait would never end.
type Mutex struct {
	mu       sync.Mutex
	released sync.Cond
	held     bool
}

func (m *Mutex) Lock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.held {
		m.released.Wait()
	}
	if m.held = true; m.released.L == nil {
		m.released.L = &m.mu
	}
}

func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = false
	m.released.Signal()
}
