// Package backlog holds the requests that wait at the leader for the next log entry.
package backlog

import (
	"context"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

const (
	maxWaiting = 32768

	// While at least gatherFrom requests are under way, the leader waits for more
	// before it writes an entry, for maxGather at most.
	gatherFrom = 16
	maxGather  = 2 * time.Millisecond
)

// A Request has reached the leader, which has read it.
type Request struct {
	transport.Request
	Parsed fsm.Request
}

// Parse reads a request.
func Parse(request transport.Request) Request { return Request{request, fsm.Parse(request.Data)} }

// ParseAll reads a batch.
func ParseAll(batch []transport.Request) []Request {
	parsed := make([]Request, len(batch))
	for i, request := range batch {
		parsed[i] = Parse(request)
	}
	return parsed
}

// FinishAll gives every request the same fate and no result.
func FinishAll(requests []Request, fate transport.Fate) {
	for _, r := range requests {
		r.Finish(fate, nil)
	}
}

// A Backlog lasts for one leadership. Only the log's writer calls Take, Wait and Written.
type Backlog struct {
	mu      sync.Mutex
	waiting []Request
	closed  bool
	added   chan struct{}

	// When the last entry was applied: how many requests it carried or had kept waiting, and how long it had taken.
	lastLoad int
	lastTook time.Duration
}

// New returns an empty backlog.
func New() *Backlog { return &Backlog{added: make(chan struct{}, 1)} }

// Add takes requests, or finishes them as not applied if the backlog is full or closed.
func (b *Backlog) Add(requests ...Request) {
	if len(requests) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || len(b.waiting) >= maxWaiting {
		FinishAll(requests, transport.NotApplied)
		return
	}
	b.waiting = append(b.waiting, requests...)
	b.Wake()
}

// Close refuses all that waits, and all that comes later.
func (b *Backlog) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	FinishAll(b.waiting, transport.NotApplied)
	b.waiting, b.closed = nil, true
}

// Take returns the requests for one entry, which may be none.
func (b *Backlog) Take() (batch []Request) {
	b.gather()
	b.mu.Lock()
	defer b.mu.Unlock()
	batch, b.waiting = transport.Cut(b.waiting)
	return batch
}

// Wait returns once there may be something to take, Wake was called, or the context has ended.
func (b *Backlog) Wait(ctx context.Context) {
	if b.length() > 0 {
		return
	}
	select {
	case <-b.added:
	case <-ctx.Done():
	}
}

// Wake ends the present Wait, or else the next.
func (b *Backlog) Wake() { wait.Signal(b.added) }

// Written notes that an entry with so many requests has been applied, and how long that took.
func (b *Backlog) Written(requests int, took time.Duration) {
	b.lastLoad, b.lastTook = requests+b.length(), took
}

// gather gives the callers that were just answered a moment to ask again. Otherwise
// busy callers split into two groups that take turns, and each request waits for
// the other group's entry as well as its own.
func (b *Backlog) gather() {
	load := b.lastLoad
	b.lastLoad = 0
	if load < gatherFrom {
		return
	}
	patience := time.After(min(b.lastTook, maxGather))
	for b.length() < load*9/10 {
		select {
		case <-b.added:
		case <-patience:
			return
		}
	}
}

func (b *Backlog) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}
