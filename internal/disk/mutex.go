package disk

import "sync"

// A Mutex may be held while waiting for the disk. Simulated time stands still
// while any goroutine waits for a sync.Mutex, so there such a wait would never end.
// Waiters get it in the order in which they came.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

func (m *Mutex) Lock() {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	m.held <- struct{}{}
}

func (m *Mutex) Unlock() { <-m.held }
