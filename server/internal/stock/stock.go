// Package stock is a node's memory of IDs and codes, which it fetches ahead of need.
//
// A value enters memory only from the reply to this process's own request, so it is on a
// majority's disks before anyone sees it. Filling memory from the log would hand everything
// out again at the next restart, which replays the log. Memory is never saved and never
// given back: a crash burns it.
package stock

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// Node is what a stock needs of the cluster.
type Node interface {
	Do(context.Context, fsm.Command) error
	CatchUp(context.Context) error
	State() *fsm.State
}

// A Flow counts what was handed to clients, and what was dropped from memory unused.
type Flow struct {
	Issued, Burned atomic.Uint64
}

// A Stock serves all the generators of one kind. It is safe for concurrent use.
type Stock[T int64 | string] struct {
	pace
	flow     *Flow
	noRefill error
	newShelf func(name string) shelf[T]
	buffers  sync.Map // by name: a *buffer[T] for each generator in use, or being asked about
}

// A pace says how many spares a refill asks for, beyond the need at hand: twice as many
// as the last time if those went quickly, and half as many if they lasted long.
type pace struct {
	minSpare, maxSpare int
	quick, slow        time.Duration
}

func (p pace) nextSpare(spare int, lasted time.Duration) int {
	switch {
	case lasted < p.quick:
		spare *= 2
	case lasted >= p.slow:
		spare /= 2
	}
	return min(max(spare, p.minSpare), p.maxSpare)
}

func errNoRefill(values string) error {
	return problem.New(problem.NoQuorum,
		"this node has run out of %s and could not get more from the leader; try another node, and see `ticketd status`", values)
}

// Take appends count values of a generator to into. count must be 1 or more.
func (s *Stock[T]) Take(ctx context.Context, name string, count int, into []T) ([]T, error) {
	b := s.lockBuffer(name)
	if len(b.waiters) == 0 && b.shelf.count() >= count {
		into = b.take(count, into)
		if b.shelf.count() < b.lowMark {
			b.startRefill()
		}
		b.mu.Unlock()
		return into, nil
	}
	w := &waiter[T]{count: count, values: into, done: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	b.startRefill()
	b.mu.Unlock()
	return b.await(ctx, w)
}

// lockBuffer returns a generator's buffer, which then holds nothing that may no longer be served.
func (s *Stock[T]) lockBuffer(name string) *buffer[T] {
	for {
		entry, ok := s.buffers.Load(name)
		if !ok {
			entry, _ = s.buffers.LoadOrStore(name, &buffer[T]{stock: s, name: name, shelf: s.newShelf(name)})
		}
		b := entry.(*buffer[T])
		b.mu.Lock()
		if !b.forgotten {
			b.dropStale()
			return b
		}
		b.mu.Unlock()
	}
}
