package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/leasekeeper"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

const (
	// longestFill is how much of a worker's time one request may ask for.
	longestFill = 4 * time.Second
	// releaseLimit is short because a node with no quorum waits this long to stop.
	releaseLimit = time.Second
)

// Snowflakes issues snowflakes: under this node's own lease, which it takes when
// first asked, or through the log if the layout has no worker.
type Snowflakes struct {
	node             Node
	now              func() time.Time
	issued, refusals prometheus.Counter

	mu     sync.RWMutex
	flakes map[string]*flake // one for each snowflake in use; nil after Close
}

// A flake is what this node knows of one snowflake.
type flake struct {
	definition fsm.SnowflakeDefinition
	layout     *snowflake.Layout
	holder     *leasekeeper.Holder // nil if the layout has no worker
	// Until a snowflake has issued something, it may be given another definition.
	final atomic.Bool
}

// NewSnowflakes returns an issuer that holds no lease and reads the time from
// now. The caller must close it.
func NewSnowflakes(node Node, now func() time.Time, m *metrics.Set) *Snowflakes {
	return &Snowflakes{node: node, now: now, issued: m.Issued(fsm.Snowflakes), refusals: m.ClockRefusals, flakes: map[string]*flake{}}
}

// IDs returns count new IDs with the caller's fields.
func (s *Snowflakes) IDs(ctx context.Context, name string, count int64, fields map[string]int64) ([]int64, error) {
	f, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := f.layout.Check(fields); err != nil {
		return nil, problem.New(problem.Invalid, "fields: %v", err)
	}
	ids := make([]int64, count)
	if f.holder == nil {
		err = s.stamp(ctx, &fsm.Stamp{Name: name, Count: count, Fields: fields}, ids)
	} else {
		err = f.fill(ctx, ids, fields)
	}
	if err != nil {
		return nil, s.counted(err)
	}
	s.settle(ctx, name, f)
	s.issued.Add(float64(count))
	return ids, nil
}

// settle notes that a snowflake has issued, so that its definition is final. A
// lease has confirmed that f is that definition. A stamp has not, so ask again.
func (s *Snowflakes) settle(ctx context.Context, name string, f *flake) {
	if f.holder == nil && !f.final.Load() {
		var err error
		if f, err = s.find(ctx, name); err != nil {
			return // the next request asks
		}
	}
	f.final.Store(true)
}

// counted notes a refusal that a clock has caused, and returns it.
func (s *Snowflakes) counted(err error) error {
	if problem.Is(err, problem.ClockSkew) {
		s.refusals.Inc()
	}
	return err
}

// find asks the leader, unless what this node knows can no longer change.
func (s *Snowflakes) find(ctx context.Context, name string) (*flake, error) {
	s.mu.RLock()
	f := s.flakes[name]
	s.mu.RUnlock()
	if f != nil && f.final.Load() && !s.node.State().SnowflakeRetired(name) {
		return f, nil
	}

	get := &fsm.GetSnowflake{Name: name, Active: true}
	if err := s.node.Do(ctx, get); err != nil {
		return nil, err
	}
	definition := get.Info.Definition
	layout, err := definition.Layout()
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch f = s.flakes[name]; {
	case s.flakes == nil:
		return nil, errStopping
	case f != nil && f.definition.Equal(&definition):
		return f, nil
	case f != nil:
		f.close(ctx) // at once: it was redefined, so it never had a lease
	}
	f = &flake{definition: definition, layout: layout}
	if get.Info.Workers.Count > 0 {
		f.holder = leasekeeper.New(layout, s.now, ownLeases{s, name, definition}, time.Duration(definition.MaxTTLMS)*time.Millisecond)
	}
	s.flakes[name] = f
	return f, nil
}

var errStopping = problem.New(problem.NoQuorum, "this node is stopping; try another")

// stamp takes ids through the log.
func (s *Snowflakes) stamp(ctx context.Context, stamp *fsm.Stamp, ids []int64) error {
	if err := s.doTimely(ctx, stamp); err != nil {
		return err
	}
	for i := range ids {
		ids[i] = stamp.Run.At(int64(i))
	}
	// Waiting for the last ID's time slows the callers to what the layout holds.
	pause(ctx, time.Duration(stamp.LeadMS)*time.Millisecond)
	return nil
}

// fill makes ids under this node's lease.
func (f *flake) fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	if most := (int64(longestFill/f.layout.Tick()) + 1) * f.layout.Size(snowflake.Sequence); int64(len(ids)) > most {
		return problem.New(problem.Invalid, "count must be from 1 to %d: a worker of the layout %s makes no more in %v", most, f.layout, longestFill)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := f.holder.Fill(ctx, ids, fields)
	if errors.Is(err, snowflake.ErrExpired) {
		// "Exhausted" is for good, so it takes the leader's word and not this clock's.
		if _, err = f.holder.Refresh(ctx); err == nil {
			return problem.New(problem.ClockSkew, "this node's clock is past the end of the layout, and the leader's is not; try another node, and see `ticketd node list`")
		}
	}

	refusal, refused := errors.AsType[*problem.Error](err)
	switch {
	case err == nil:
		return nil
	case refused && refusal.Code != problem.OutcomeUnknown:
		return refusal
	case leasekeeper.BlamesClock(err):
		return problem.New(problem.ClockSkew, "on this node %v; try another node, and see `ticketd node list`", err)
	case errors.Is(err, leasekeeper.ErrClosed):
		return errStopping
	case refused || errors.Is(err, snowflake.ErrWindowOver):
		return problem.New(problem.NoQuorum, "this node's lease has ended and it could not get another from the leader; try another node, and see `ticketd status`")
	}
	return problem.New(problem.Overloaded, "this node is asked for IDs faster than one worker of the layout %s can make them; spread the requests over the nodes, or take leases", f.layout)
}

func (f *flake) close(ctx context.Context) {
	if f.holder != nil {
		_ = f.holder.Close(ctx) // failing that, the worker is free when its window ends
	}
}

// Close releases this node's workers.
func (s *Snowflakes) Close() {
	s.mu.Lock()
	flakes := s.flakes
	s.flakes = nil
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), releaseLimit)
	defer cancel()
	var closing sync.WaitGroup
	for _, f := range flakes {
		closing.Go(func() { f.close(ctx) })
	}
	closing.Wait()
}

// pause waits for d, and reports whether ctx has lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
