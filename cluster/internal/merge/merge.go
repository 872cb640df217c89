// Package merge lets callers who want blocks of one sequence at the same moment share one
// grant. They then pay once for its encoding, its way to the leader and its confirmation.
package merge

import (
	"context"
	"hash/maphash"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// laneCount is far above the number of sequences that are usually busy at one instant.
const laneCount = 1024

var (
	seed         = maphash.MakeSeed()
	errAbandoned = problem.New(problem.OutcomeUnknown, "the request was given up while it was under way, so it may have been applied")
)

// Config is what a Merger needs of its node.
type Config struct {
	// Do runs a command at the leader. It returns within Patience, whatever its context.
	Do       func(context.Context, fsm.Command) error
	Patience time.Duration
	// MaxBlock returns the largest block of a sequence, or 0. It may be out of date, since the leader checks again.
	MaxBlock func(sequence string) int64
}

// A Merger runs commands, and merges the plain grants among them. No grant waits for a timer or for an earlier grant.
type Merger struct {
	config Config
	gather func() // lets the callers that are ready to run join a round
	lanes  [laneCount]lane
}

// A lane serves the sequences whose names hash to it. Two that meet in a lane only merge less.
type lane struct {
	underWay atomic.Int64

	mu   sync.Mutex
	open *round // or nil
}

// A round is the grants that share one. It is closed before that is sent, so the
// shared block is granted after each of its callers has asked, as their own would be.
type round struct {
	sum      fsm.Grant
	maxBlock int64
	opened   time.Time
	done     chan struct{} // closed once sum and err hold the answer
	err      error
}

// New returns a Merger.
func New(config Config) *Merger { return &Merger{config: config, gather: runtime.Gosched} }

// Do gives a command the answer that it could get alone.
func (m *Merger) Do(ctx context.Context, cmd fsm.Command) error {
	grant, isGrant := cmd.(*fsm.Grant)
	if !isGrant || !mergeable(grant) || ctx.Err() != nil {
		return m.config.Do(ctx, cmd)
	}
	lane := &m.lanes[maphash.String(seed, grant.Name)%laneCount]
	underWay := lane.underWay.Add(1)
	defer lane.underWay.Add(-1)
	if underWay == 1 { // a quiet sequence has nobody to wait for
		return m.config.Do(ctx, grant)
	}
	r, offset := m.join(lane, grant)
	if offset > 0 {
		return m.await(ctx, r, grant, offset)
	}

	m.gather()
	lane.close(r)
	if r.sum.Size == grant.Size { // nobody has joined
		return m.config.Do(ctx, grant)
	}
	r.err = m.config.Do(context.WithoutCancel(ctx), &r.sum) // the others still want theirs if this caller leaves
	close(r.done)
	return m.take(ctx, r, grant, 0)
}

// mergeable leaves out a grant that is remembered, and one whose size only the leader knows.
func mergeable(g *fsm.Grant) bool { return g.Key == "" && g.Partition == "" && !g.Refill && g.Size > 0 }

// join adds a grant to the lane's round, and returns how many IDs come before its own. If the
// grant does not fit there it opens another round, which its caller must send. Only then is the offset 0.
func (m *Merger) join(lane *lane, g *fsm.Grant) (r *round, offset int64) {
	lane.mu.Lock()
	r = lane.open
	if r != nil && r.sum.Name == g.Name && r.sum.Consecutive == g.Consecutive && g.Size <= r.maxBlock-r.sum.Size {
		offset = r.sum.Size
		r.sum.Size += g.Size
		lane.mu.Unlock()
		return r, offset
	}
	lane.mu.Unlock()

	r = &round{
		sum:      fsm.Grant{Name: g.Name, Size: g.Size, Consecutive: g.Consecutive},
		maxBlock: m.config.MaxBlock(g.Name), opened: time.Now(), done: make(chan struct{}),
	}
	lane.mu.Lock()
	defer lane.mu.Unlock()
	lane.open = r
	return r, 0
}

func (l *lane) close(r *round) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == r {
		l.open = nil
	}
}

func (m *Merger) await(ctx context.Context, r *round, g *fsm.Grant, offset int64) error {
	select {
	case <-r.done:
		return m.take(ctx, r, g, offset)
	case <-ctx.Done():
		return errAbandoned
	}
}

// take gives a grant its part of the round's answer.
func (m *Merger) take(ctx context.Context, r *round, g *fsm.Grant, offset int64) error {
	switch {
	case r.err == nil:
		g.Block = r.sum.Block
		g.Block.First += offset * g.Block.Step
		g.Block.Size = g.Size
		return nil
	case problem.Is(r.err, problem.NoQuorum), problem.Is(r.err, problem.OutcomeUnknown):
		return r.err
	}
	// The refusal may be of the sum alone, as near the end of a sequence.
	ctx, cancel := context.WithDeadline(ctx, r.opened.Add(m.config.Patience))
	defer cancel()
	return m.config.Do(ctx, g)
}
