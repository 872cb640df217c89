// Package fair shares out a fixed number of slots, so that no party can take them all.
//
// A party may take a slot only while it holds fewer than are still free. So one
// party gets half of them at most, two get a third each, and the last is kept for
// a tenant that holds none. Nobody has to know beforehand how many parties there are.
package fair

import (
	"context"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A tenant's parties together may hold tenantFactor times what is free, which is
// three quarters of the slots. Those of its parties that hold nothing may go on
// to firstSlotFactor, or seven eighths, so that a tenant's quiet party is served
// beside its own busy ones.
const (
	tenantFactor    = 3
	firstSlotFactor = 7
)

// A Pool is a number of slots. Set its exported fields before it is used.
type Pool struct {
	// Open slots go to whoever comes first, for the price of one atomic addition.
	Open int64
	// Shared slots are given out by party, once the open ones are taken. With
	// fewer than 8, one tenant could take them all.
	Shared int
	// Patience is how long Take waits for a slot. The callers must bound how many wait.
	Patience time.Duration

	open atomic.Int64 // taken

	mu       sync.Mutex
	shared   int // taken
	byTenant map[uint64]int
	byParty  map[party]int
	waiters  []*waiter // in order of arrival
}

// A party goes by the hash of its name, so that the pool keeps none of a request's memory.
type party struct{ tenant, name uint64 }

var seed = maphash.MakeSeed()

type waiter struct {
	party  party
	served chan Slot
}

// A Slot is a place in a pool. The zero Slot holds none.
type Slot struct {
	pool  *Pool
	party party
	open  bool
}

// Take returns a slot for the tenant's party of this name, or reports that there
// is none for it. Unless it has to wait, it allocates nothing.
func (p *Pool) Take(ctx context.Context, tenant uint64, name string) (Slot, bool) {
	slot, ok := p.find(ctx, tenant, name)
	if ok && p.Patience > 0 {
		// Work that never blocks would not fill the pool. Its callers would wait in
		// Go's run queue instead, ahead of everything else that the process does.
		// Yielding lets them run as far as the pool's own queue.
		runtime.Gosched()
	}
	return slot, ok
}

func (p *Pool) find(ctx context.Context, tenant uint64, name string) (Slot, bool) {
	if p.takeOpen() {
		return Slot{pool: p, open: true}, true
	}
	slot, w := p.takeOrQueue(party{tenant, maphash.String(seed, name)})
	if w != nil {
		return p.await(ctx, w)
	}
	return slot, slot.pool != nil
}

func (p *Pool) takeOpen() bool {
	if p.open.Load() >= p.Open {
		return false
	}
	if p.open.Add(1) > p.Open {
		p.open.Add(-1)
		return false
	}
	return true
}

// takeOrQueue returns a slot, or else a place in the queue if the pool has one.
func (p *Pool) takeOrQueue(who party) (slot Slot, w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.takeOpen(): // one was released just now, and nobody would hand it to a waiter
		slot = Slot{pool: p, open: true}
	case p.take(who):
		slot = Slot{pool: p, party: who}
	case p.Patience > 0:
		w = &waiter{who, make(chan Slot, 1)}
		p.waiters = append(p.waiters, w)
	}
	return slot, w
}

// take counts a slot for who, if that is within its share. p.mu is held.
func (p *Pool) take(who party) bool {
	free, held, factor := p.Shared-p.shared, p.byParty[who], tenantFactor
	if held == 0 {
		factor = firstSlotFactor
	}
	// Without the last rule, two tenants could fill a small pool, and a third would wait behind all their queues.
	ofTenant := p.byTenant[who.tenant]
	if held >= free || ofTenant >= factor*free || free == 1 && ofTenant > 0 {
		return false
	}
	if p.byParty == nil {
		p.byTenant, p.byParty = map[uint64]int{}, map[party]int{}
	}
	p.shared++
	p.byTenant[who.tenant]++
	p.byParty[who]++
	return true
}

func (p *Pool) await(ctx context.Context, w *waiter) (Slot, bool) {
	select {
	case slot := <-w.served:
		return slot, true
	case <-time.After(p.Patience):
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.waiters, w)
	if at < 0 {
		return <-w.served, true
	}
	p.waiters = slices.Delete(p.waiters, at, at+1)
	return Slot{}, false
}

// Release gives the slot back. Call it once.
func (s Slot) Release() {
	switch {
	case s.open:
		s.pool.releaseOpen(s)
	case s.pool != nil:
		s.pool.release(s.party)
	}
}

// releaseOpen hands the slot to the first waiter, whom later callers would otherwise pass.
func (p *Pool) releaseOpen(slot Slot) {
	if p.Patience > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.waiters) > 0 {
			p.waiters[0].served <- slot
			p.waiters = slices.Delete(p.waiters, 0, 1)
			return
		}
	}
	p.open.Add(-1)
}

func (p *Pool) release(who party) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shared--
	decrease(p.byTenant, who.tenant)
	decrease(p.byParty, who)

	var refused *waiter // a long queue is mostly one party's, which need be looked up only once
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		if refused != nil && refused.party == w.party || !p.take(w.party) {
			refused = w
			return false
		}
		w.served <- Slot{pool: p, party: w.party}
		return true
	})
}

func decrease[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}
