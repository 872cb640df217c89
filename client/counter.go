package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrWentBack means that the cluster granted a [Counter] a block that is not
// above its last one. The cluster's data was rolled back, or the addresses lead
// to more than one cluster; either way its IDs may be duplicates.
var ErrWentBack = errors.New("the sequence went back")

// Counter hands out a sequence's IDs from memory, in rising order. It takes
// them in blocks that grow and shrink with demand, and asks for the next block
// when half of this one is gone, so a steady caller never waits for the network.
//
// It is safe for concurrent use; make one for each sequence and share it. IDs of
// different Counters are unique but not ordered, and those that a Counter holds
// when its process ends are burned.
type Counter struct {
	current atomic.Pointer[stock]

	mu     sync.Mutex
	refill *refill // the block after current, once asked for
	broken error   // ErrWentBack, for good

	source blockSource // used by one refill at a time
}

// stock is a block that is being handed out.
type stock struct {
	first, step, size int64
	refillAt          int64 // whoever draws this index starts the refill
	opened            time.Time

	_     [128]byte // keeps the fields above off the cache line that callers fight over
	drawn atomic.Int64
	_     [120]byte
}

// refill is one request for a block. Its result is set when done closes.
type refill struct {
	done  chan struct{}
	block Block
	err   error
}

// Counter returns a new Counter for a sequence that is not partitioned. It takes
// no IDs until the first call of Next.
func (c *Client) Counter(name string) *Counter {
	counter := &Counter{source: blockSource{client: c, name: name}}
	counter.current.Store(emptyStock())
	return counter
}

func emptyStock() *stock { return &stock{refillAt: -1} }

func newStock(b Block) *stock {
	s := &stock{first: b.First, step: b.Step, size: b.Size, refillAt: b.Size / 2, opened: time.Now()}
	if b.Size == 1 {
		s.refillAt = -1 // IDs are scarce, so hold none in advance
	}
	return s
}

// Next returns an ID above every one that the Counter returned before the call.
//
// It looks at ctx only if it has to wait for a block. After an error it may be
// called again, but [ErrWentBack] is final.
func (c *Counter) Next(ctx context.Context) (int64, error) {
	s := c.current.Load()
	i := s.drawn.Add(1) - 1
	if i < s.size && i != s.refillAt {
		return s.first + i*s.step, nil
	}
	return c.nextSlow(ctx, s, i)
}

// nextSlow finishes a Next that drew index i of s.
func (c *Counter) nextSlow(ctx context.Context, s *stock, i int64) (int64, error) {
	for i >= s.size {
		if err := c.replace(ctx, s); err != nil {
			return 0, err
		}
		s = c.current.Load()
		i = s.drawn.Add(1) - 1
	}
	if i == s.refillAt {
		c.mu.Lock()
		if c.current.Load() == s {
			c.startRefill(s)
		}
		c.mu.Unlock()
	}
	return s.first + i*s.step, nil
}

// replace returns once spent is no longer the current stock.
func (c *Counter) replace(ctx context.Context, spent *stock) error {
	c.mu.Lock()
	if err := c.broken; err != nil || c.current.Load() != spent {
		c.mu.Unlock()
		return err
	}
	r := c.startRefill(spent)
	c.mu.Unlock()

	if err := r.wait(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refill == r {
		c.refill = nil
		c.current.Store(newStock(r.block))
	}
	return nil
}

// startRefill asks for the block after s, unless that has been done. The request
// serves every caller, so no one caller's context may end it. c.mu is held.
func (c *Counter) startRefill(s *stock) *refill {
	if c.refill != nil {
		return c.refill
	}
	r := &refill{done: make(chan struct{})}
	c.refill = r
	want := demand(min(s.drawn.Load(), s.size), time.Since(s.opened))
	go func() {
		defer close(r.done)
		if r.block, r.err = c.source.take(want); r.err == nil {
			return
		}
		r.err = fmt.Errorf("take a block of %q: %w", c.source.name, r.err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refill = nil // so that the next caller to run dry asks afresh
		if errors.Is(r.err, ErrWentBack) {
			// Asking on would only climb through IDs that others were given, and
			// the cluster may be granting the ones in stock a second time.
			c.broken = r.err
			c.current.Store(emptyStock())
		}
	}()
	return r
}

func (r *refill) wait(ctx context.Context) error {
	select {
	case <-r.done: // a block in hand wins over a context that has ended
		return r.err
	default:
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
