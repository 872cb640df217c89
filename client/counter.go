package client

import (
	"cmp"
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
// It is safe for concurrent use; get it from [Client.Counter]. IDs of
// different Counters are unique but not ordered, and those that a Counter holds
// when its process ends are burned.
type Counter struct {
	current atomic.Pointer[stock]

	mu      sync.Mutex
	refill  *refill // the block after current, once asked for
	broken  error   // ErrWentBack, for good
	options CounterOptions

	source blockSource // used by one refill at a time
}

// stock is a block that is being handed out.
type stock struct {
	first, step, size int64
	refillAt          atomic.Int64 // whoever draws this index starts the refill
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

func newStock(b Block) *stock {
	s := &stock{first: b.First, step: b.Step, size: b.Size, opened: time.Now()}
	s.refillAt.Store(b.Size / 2)
	if b.Size == 1 {
		s.refillAt.Store(-1) // IDs are scarce, so hold none in advance
	}
	return s
}

// Next returns an ID above every one that the Counter returned before the call.
//
// It looks at ctx only if it has to wait for a block. If none comes in time, the
// error matches [ErrUnavailable]. After an error it may be called again, but
// [ErrWentBack] and [ErrClosed] are final.
func (c *Counter) Next(ctx context.Context) (int64, error) {
	s := c.current.Load()
	i := s.drawn.Add(1) - 1
	if i < s.size && i != s.refillAt.Load() {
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
	if i == s.refillAt.Load() {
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

	if err := c.source.client.await(ctx, c.source.name, r.done); err != nil {
		return err
	}
	if r.err != nil {
		return r.err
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
	want := demand(min(s.drawn.Load(), s.size), time.Since(s.opened), cmp.Or(c.options.Reserve, defaultReserve))
	create := c.options.Create
	go func() {
		defer close(r.done)
		began := time.Now()
		r.block, r.err = c.source.take(want, create)
		r.err = c.source.client.fetched(c.source.name, r.block.Size, began, r.err)
		if r.err == nil {
			return
		}
		r.err = fmt.Errorf("take a block of %q: %w", c.source.name, r.err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refill = nil // so that the next caller to run dry asks afresh
		// Try again before then, or a long reserve would run out after the cluster is back.
		s.refillAt.Store(s.drawn.Load() + s.size/retriesPerBlock)
		if errors.Is(r.err, ErrWentBack) {
			// Asking on would only climb through IDs that others were given, and
			// the cluster may be granting the ones in stock a second time.
			c.broken = r.err
			c.current.Store(new(stock))
		}
	}()
	return r
}
