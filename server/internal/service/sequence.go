package service

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

// A refill asks for spare IDs beyond the need at hand: twice as many as the last
// time if those went quickly, half as many if they lasted long.
const (
	minSpare   = 32
	maxSpare   = 1 << 20
	quickSpare = 5 * time.Second
	slowSpare  = time.Minute
)

// Sequences issues the blocks and single IDs of sequences.
type Sequences struct {
	node           Node
	issued, burned prometheus.Counter

	mu      sync.RWMutex
	buffers map[string]*idBuffer // one for each sequence in use, or being asked about
}

// NewSequences returns an issuer whose memory is empty.
func NewSequences(node Node, m *metrics.Set) *Sequences {
	return &Sequences{node: node, issued: m.Issued(fsm.Sequences), burned: m.Burned(fsm.Sequences), buffers: map[string]*idBuffer{}}
}

// Block has the leader grant a block.
func (s *Sequences) Block(ctx context.Context, grant *fsm.Grant) error {
	// The node may ask twice, which must not leave a gap in a partition.
	ownKey := grant.Partition != "" && grant.Key == ""
	if ownKey {
		grant.Key, grant.RetryKey = retryKey(s.node)
	}
	if err := s.node.Do(ctx, grant); err != nil {
		return err
	}
	if grant.Replayed = grant.Replayed && !ownKey; !grant.Replayed {
		s.issued.Add(float64(grant.Block.Size))
	}
	return nil
}

// IDs appends count IDs from this node's memory to ids. They lie above all that
// it has served of the sequence before.
func (s *Sequences) IDs(ctx context.Context, name string, count int64, ids []int64) ([]int64, error) {
	var deadline <-chan time.Time
	for {
		b := s.lockBuffer(name)
		if burned := b.dropBelow(s.node.State().SequenceFloor(name)); burned > 0 {
			s.burned.Add(float64(burned))
		}
		if b.held >= count {
			ids = b.take(count, ids)
			if b.refill == nil && b.held < b.refillAt {
				s.startRefill(name, b, 1)
			}
			b.mu.Unlock()
			s.issued.Add(float64(count))
			return ids, nil
		}
		own := b.refill == nil
		if own {
			s.startRefill(name, b, count-b.held)
		}
		refill := b.refill
		b.mu.Unlock()

		if deadline == nil {
			deadline = time.After(patience)
		}
		select {
		case <-refill.done:
		case <-deadline:
			return nil, errNoRefill
		case <-ctx.Done():
			return nil, errNoRefill
		}
		// Another request's refusal may be out of date, or due to its count.
		if own && refill.err != nil {
			return nil, refill.err
		}
	}
}

var errNoRefill = problem.New(problem.NoQuorum, "this node has run out of IDs and could not get more from the leader; try another node, and see `ticketd status`")

func (s *Sequences) lockBuffer(name string) *idBuffer {
	for {
		s.mu.RLock()
		b := s.buffers[name]
		s.mu.RUnlock()
		if b == nil {
			s.mu.Lock()
			if b = s.buffers[name]; b == nil {
				b = new(idBuffer)
				s.buffers[name] = b
			}
			s.mu.Unlock()
		}
		if b.mu.Lock(); !b.forgotten {
			return b
		}
		b.mu.Unlock()
	}
}

// startRefill needs b locked. One refill runs at a time, so blocks arrive in rising order.
func (s *Sequences) startRefill(name string, b *idBuffer, need int64) {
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
		r.err = s.fetch(grant)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.refill, b.refillAt = nil, 0
		if r.err == nil {
			b.add(grant)
		} else if b.held == 0 { // so that mistyped names take no memory
			b.forgotten = true
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.buffers, name)
		}
	}()
}

func (s *Sequences) fetch(grant *fsm.Grant) error {
	ctx := context.Background() // a refill serves others too, and Do has its own bound
	err := s.node.Do(ctx, grant)
	if problem.Is(err, problem.OutcomeUnknown) {
		return errNoRefill // whatever was granted is burned
	}
	// The leader has just shown that the sequence is open. If this node's state
	// says otherwise it is behind, and would drop one refill after another.
	if _, closed := s.node.State().SequenceFloor(grant.Name); err == nil && closed {
		return s.node.CatchUp(ctx)
	}
	return err
}
