package service

import (
	"context"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// A refill asks for spare IDs beyond the need at hand: twice as many as the last
// time if those went quickly, half as many if they lasted long.
const (
	minSpare   = 32
	maxSpare   = 1 << 20
	quickSpare = 5 * time.Second
	slowSpare  = time.Minute
)

// idMemory holds the single IDs of sequences.
type idMemory struct {
	log     Log
	flow    *Flow
	buffers sync.Map // by name: an *idBuffer for each sequence in use, or being asked about
}

func (m *idMemory) take(ctx context.Context, name string, count int64, ids []int64) ([]int64, error) {
	b := m.lockBuffer(name)
	if b.waiters == 0 && m.holds(name, b, count) {
		defer b.mu.Unlock()
		return m.serve(name, b, count, ids), nil
	}
	b.waiters++
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiters--
		m.forgetIfUnusable(name, b)
	}()
	return m.takeInTurn(ctx, name, b, count, ids)
}

// takeInTurn serves waiters in the order of their arrival, so that small requests
// cannot use up one refill after another while a large one waits.
func (m *idMemory) takeInTurn(ctx context.Context, name string, b *idBuffer, count int64, ids []int64) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, b.outOfTime()
	}
	for {
		if b.mu.Lock(); m.holds(name, b, count) {
			defer b.mu.Unlock()
			return m.serve(name, b, count, ids), nil
		}
		own := b.refill == nil
		if own {
			m.startRefill(name, b, count-b.held)
		}
		refill := b.refill
		b.mu.Unlock()

		select {
		case <-refill.done:
		case <-ctx.Done():
			return nil, b.outOfTime()
		}
		// Another request's refusal may be out of date, or due to its count.
		if own && refill.err != nil {
			return nil, refill.err
		}
	}
}

// holds reports whether b, which is locked, has count IDs that may still be served.
func (m *idMemory) holds(name string, b *idBuffer, count int64) bool {
	if burned := b.dropBelow(m.log.State().SequenceFloor(name)); burned > 0 {
		m.flow.Burned.Add(uint64(burned))
	}
	return b.held >= count
}

// serve appends count IDs of b, which is locked and holds them.
func (m *idMemory) serve(name string, b *idBuffer, count int64, ids []int64) []int64 {
	ids = b.take(count, ids)
	if b.refill == nil && b.held < b.refillAt {
		m.startRefill(name, b, 1)
	}
	m.flow.Issued.Add(uint64(count))
	return ids
}

// forgetIfUnusable sees to it that mistyped names take no memory. b is locked.
func (m *idMemory) forgetIfUnusable(name string, b *idBuffer) {
	if b.refusal != nil && b.held == 0 && b.waiters == 0 && b.refill == nil {
		b.forgotten = true
		m.buffers.Delete(name)
	}
}

var errNoRefill = problem.New(problem.NoQuorum, "this node has run out of IDs and could not get more from the leader; try another node, and see `ticketd status`")

func (m *idMemory) lockBuffer(name string) *idBuffer {
	for {
		entry, ok := m.buffers.Load(name)
		if !ok {
			entry, _ = m.buffers.LoadOrStore(name, &idBuffer{turn: make(chan struct{}, 1)})
		}
		b := entry.(*idBuffer)
		if b.mu.Lock(); !b.forgotten {
			return b
		}
		b.mu.Unlock()
	}
}

// startRefill needs b locked. One refill runs at a time, so blocks arrive in rising order.
func (m *idMemory) startRefill(name string, b *idBuffer, need int64) {
	switch lasted := time.Since(b.refilled); {
	case lasted < quickSpare:
		b.spare *= 2
	case lasted > slowSpare:
		b.spare /= 2
	}
	b.spare = min(max(b.spare, minSpare), maxSpare)
	grant := &fsm.Grant{Name: name, Size: need, Refill: true, Spare: b.spare}
	r := &refill{done: make(chan struct{})}
	b.refill = r

	go func() {
		defer close(r.done)
		r.err = m.fetch(grant)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.refill, b.refillAt, b.refusal = nil, 0, r.err
		if r.err == nil {
			b.add(grant)
		}
		m.forgetIfUnusable(name, b)
	}()
}

func (m *idMemory) fetch(grant *fsm.Grant) error {
	ctx := context.Background() // a refill serves others too, and Do has its own bound
	err := m.log.Do(ctx, grant)
	if problem.Is(err, problem.OutcomeUnknown) {
		return errNoRefill // whatever was granted is burned
	}
	// The leader has just shown that the sequence is open. If this node's state
	// says otherwise it is behind, and would drop one refill after another.
	// Nor must it serve IDs before it knows their format.
	state := m.log.State()
	if _, closed := state.SequenceFloor(grant.Name); err == nil && (closed || state.SequenceFormat(grant.Name) != grant.Block.Format) {
		return m.log.CatchUp(ctx)
	}
	return err
}

// An idBuffer is what a node holds of one sequence.
type idBuffer struct {
	mu        sync.Mutex
	blocks    []fsm.Block // rising
	held      int64
	forgotten bool // it has left the table, and must not be filled

	waiters int
	turn    chan struct{} // holds an element while a waiter has its turn

	refill   *refill // the one under way
	refillAt int64   // with fewer IDs than this, the next starts ahead of need
	refilled time.Time
	refusal  error // of the last one
	spare    int64
}

type refill struct {
	done chan struct{}
	err  error
}

// outOfTime returns the error of a request that has waited for a refill in vain.
func (b *idBuffer) outOfTime() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if problem.Is(b.refusal, problem.ArchiveBehind) {
		return b.refusal
	}
	return errNoRefill
}

func (b *idBuffer) add(grant *fsm.Grant) {
	b.blocks = append(b.blocks, grant.Block)
	b.held += grant.Block.Size
	b.refilled = time.Now()
	// Near its end a sequence gives fewer spares than were asked for. Then
	// nothing is fetched ahead, or the last IDs would be stranded in memory.
	if b.spare = grant.Block.Size - grant.Size; b.spare == grant.Spare {
		b.refillAt = b.spare / 2
	}
}

func (b *idBuffer) take(count int64, ids []int64) []int64 {
	for range count {
		ids = append(ids, b.blocks[0].First)
		b.consume(1)
	}
	return ids
}

// dropBelow burns the IDs below floor, or all, and returns how many those were.
func (b *idBuffer) dropBelow(floor int64, all bool) int64 {
	before := b.held
	for len(b.blocks) > 0 && (all || b.blocks[0].First < floor) {
		if first := b.blocks[0]; all || first.Last() < floor {
			b.consume(first.Size)
		} else {
			b.consume((floor-first.First-1)/first.Step + 1)
		}
	}
	return before - b.held
}

// consume removes count IDs from the first block, which has that many.
func (b *idBuffer) consume(count int64) {
	b.held -= count
	if first := &b.blocks[0]; count < first.Size {
		first.First, first.Size = first.First+count*first.Step, first.Size-count
	} else {
		b.blocks = b.blocks[1:]
	}
}
