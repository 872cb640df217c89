package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/leasekeeper"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/stock"
)

const (
	// longestFill is how much of a worker's time one request may ask for.
	longestFill = 4 * time.Second
	// releaseLimit is short because a node with no quorum waits this long to stop.
	releaseLimit = time.Second
	// idleTTLs is for how many times its length an unused lease is kept up.
	idleTTLs = 3
)

// snowflakeMemory issues snowflakes: under this node's own lease, which it takes
// when first asked, or through the log if the layout has no worker.
type snowflakeMemory struct {
	*Service

	mu     sync.RWMutex
	flakes map[string]*flake // one for each snowflake in use; nil after close
}

// A flake is what this node knows of one snowflake.
type flake struct {
	definition fsm.SnowflakeDefinition
	layout     *snowflake.Layout
	keeper     *leasekeeper.Keeper // nil if the layout has no worker
	// Until a snowflake has issued something, it may be given another definition.
	final atomic.Bool
	// backlog counts the IDs that the requests under way have asked the keeper for.
	backlog atomic.Int64
}

func (m *snowflakeMemory) take(ctx context.Context, name string, count int64, fields map[string]int64) ([]int64, error) {
	f, err := m.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := f.layout.Check(fields); err != nil {
		return nil, problem.New(problem.Invalid, "fields: %v", err)
	}
	var ids []int64
	if f.keeper == nil {
		ids, err = m.stamp(ctx, &fsm.Stamp{Name: name, Count: count, Fields: fields})
	} else {
		ids, err = f.queue(ctx, count, fields)
	}
	if err != nil {
		return nil, err
	}
	m.markFinal(ctx, name, f)
	return ids, nil
}

// markFinal notes that a snowflake has issued, so that its definition is final. A
// lease has confirmed that f is that definition. A stamp has not, so ask again.
func (m *snowflakeMemory) markFinal(ctx context.Context, name string, f *flake) {
	if f.keeper == nil && !f.final.Load() {
		current, err := m.find(ctx, name)
		if err != nil {
			return // the next request asks
		}
		f = current
	}
	f.final.Store(true)
}

// find asks the leader, unless what this node knows can no longer change.
func (m *snowflakeMemory) find(ctx context.Context, name string) (*flake, error) {
	m.mu.RLock()
	f := m.flakes[name]
	m.mu.RUnlock()
	if f != nil && f.final.Load() && !m.config.Log.State().SnowflakeRetired(name) {
		return f, nil
	}

	get := &fsm.GetSnowflake{Name: name, Active: true}
	if err := m.do(ctx, get); err != nil {
		return nil, err
	}
	definition := get.Info.Definition
	layout, err := definition.Layout()
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	f = m.flakes[name]
	switch {
	case m.flakes == nil:
		return nil, errStopping
	case f != nil && f.definition.Equal(&definition):
		return f, nil
	case f != nil:
		f.close(ctx) // at once: it was redefined, so it never had a lease
	}
	f = &flake{definition: definition, layout: layout}
	if get.Info.Workers.Count > 0 {
		ttl := time.Duration(definition.MaxTTLMS) * time.Millisecond
		leases := ownLeases{Issuer{m.Stranger().of(name)}, definition}
		f.keeper = leasekeeper.New(layout, m.config.Now, leases, ttl, idleTTLs*ttl)
	}
	m.flakes[name] = f
	return f, nil
}

var errStopping = problem.New(problem.NoQuorum, "this node is stopping; try another")

// stamp takes IDs through the log.
func (m *snowflakeMemory) stamp(ctx context.Context, stamp *fsm.Stamp) ([]int64, error) {
	if err := m.do(ctx, stamp); err != nil {
		return nil, err
	}
	ids := make([]int64, stamp.Count)
	for i := range ids {
		ids[i] = stamp.Run.At(int64(i))
	}
	// Waiting for the last ID's time slows the callers to what the layout holds.
	select {
	case <-time.After(time.Duration(stamp.LeadMS) * time.Millisecond):
	case <-ctx.Done():
	}
	return ids, nil
}

// queue makes IDs once the requests before it have theirs. It refuses at once a request
// that could not be done in time, which would only use up the time of those behind it.
func (f *flake) queue(ctx context.Context, count int64, fields map[string]int64) ([]int64, error) {
	if most := f.madeIn(longestFill); count > most {
		return nil, problem.New(problem.Invalid,
			"count must be from 1 to %d: a worker of the layout %s makes no more in %v", most, f.layout, longestFill)
	}
	defer f.backlog.Add(-count)
	backlog := f.backlog.Add(count)
	if backlog > f.madeIn(stock.Patience) {
		return nil, f.overloaded()
	}
	ids := make([]int64, count)
	return ids, f.fill(ctx, ids, fields)
}

// madeIn returns the most IDs that one worker makes in a time.
func (f *flake) madeIn(d time.Duration) int64 {
	return (int64(d/f.layout.Tick()) + 1) * f.layout.Size(snowflake.Sequence)
}

// fill makes ids under this node's lease.
func (f *flake) fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	ctx, cancel := context.WithTimeout(ctx, stock.Patience)
	defer cancel()
	err := f.keeper.Fill(ctx, ids, fields)
	if errors.Is(err, snowflake.ErrExpired) {
		// Clients take "exhausted" as final, so the leader's clock decides it and not this node's.
		_, err = f.keeper.Refresh(ctx)
		if err == nil {
			return problem.New(problem.ClockSkew,
				"this node's clock is past the end of the layout, and the leader's is not; try another node, and see `ticketd node list`")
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
		return problem.New(problem.NoQuorum,
			"this node's lease has ended and it could not get another from the leader; try another node, and see `ticketd status`")
	}
	return f.overloaded()
}

func (f *flake) overloaded() error {
	return problem.New(problem.Overloaded,
		"this node is asked for IDs faster than one worker of the layout %s can make them; "+
			"spread the requests over the nodes, or take leases", f.layout)
}

func (f *flake) close(ctx context.Context) {
	if f.keeper != nil {
		_ = f.keeper.Close(ctx) // failing that, the worker is free when its window ends
	}
}

// close releases this node's workers.
func (m *snowflakeMemory) close() {
	m.mu.Lock()
	flakes := m.flakes
	m.flakes = nil
	m.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), releaseLimit)
	defer cancel()
	var closing sync.WaitGroup
	for _, f := range flakes {
		closing.Go(func() { f.close(ctx) })
	}
	closing.Wait()
}

// ownLeases is the source of this node's own leases of one snowflake.
type ownLeases struct {
	issuer     Issuer
	definition fsm.SnowflakeDefinition
}

// Lease does not count a refusal for clock skew: the request that waits for the lease does.
func (o ownLeases) Lease(ctx context.Context, ttl time.Duration) (string, snowflake.Window, error) {
	lease, err := o.issuer.takeLease(ctx, ttl)
	if err == nil && !lease.Definition.Equal(&o.definition) {
		return "", lease.Window, problem.New(problem.Conflict,
			"the snowflake %q was given another definition just now; try again", o.issuer.name)
	}
	return lease.Secret, lease.Window, err
}

// Renew counts a refusal for clock skew although no request has failed yet, as an
// early warning that the window will end.
func (o ownLeases) Renew(ctx context.Context, secret string) (snowflake.Window, error) {
	lease, err := o.issuer.RenewLease(ctx, Holder{secret})
	if problem.Is(err, problem.LeaseLost) || problem.Is(err, problem.Retired) || problem.Is(err, problem.Exhausted) {
		err = fmt.Errorf("%w: %w", leasekeeper.ErrLost, err)
	}
	return snowflake.Window(lease.Window), err
}

func (o ownLeases) Release(ctx context.Context, secret string, lastMS int64) error {
	return o.issuer.ReleaseLease(ctx, Release{Holder{secret}, &lastMS})
}
