package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/merge"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

const (
	// patience is how long a request waits for a leader: just under the five
	// seconds within which callers are promised an answer.
	patience = 4750 * time.Millisecond
	// maxInFlight is well above what the service admits of clients' requests, so
	// that those leave room for probes and for the node's own commands.
	maxInFlight = 14_000
	// lastTry is the part of that which is kept for the last try's answer.
	lastTry = 400 * time.Millisecond
	// spreadLimit is how long a change waits for the other nodes to learn of it.
	spreadLimit = 500 * time.Millisecond
)

// A proposer takes commands to the leader.
type proposer struct {
	ctx      context.Context
	id       string
	standing *standing.Keeper
	state    *fsm.State
	store    *store.Store
	raft     *consensus.Raft
	merger   *merge.Merger

	route    atomic.Pointer[route]
	inFlight atomic.Int64
	waiters  sync.Pool
}

func newProposer(n *Node) *proposer {
	p := &proposer{ctx: n.ctx, id: n.id, standing: n.standing, state: n.state, store: n.store, raft: n.raft}
	p.merger = merge.New(merge.Config{Do: p.do, Patience: patience, MaxBlock: p.state.MergeLimit})
	p.route.Store(&route{changed: make(chan struct{})})
	return p
}

// A route is the way to the leader at one time.
type route struct {
	submit     func(transport.Request) // nil while there is no way
	leadership *leadership             // set if the leader is this node
	changed    chan struct{}           // closed when another route has taken its place
}

func (p *proposer) setRoute(submit func(transport.Request), l *leadership) {
	old := p.route.Swap(&route{submit: submit, leadership: l, changed: make(chan struct{})})
	close(old.changed)
}

// doPatiently is Node.Do. It asks again after a refusal that the leader is about to
// mend by itself, for as long as a last try can still be answered in time.
func (p *proposer) doPatiently(ctx context.Context, cmd fsm.Command) error {
	began := time.Now()
	err := p.merger.Do(ctx, cmd)
	if err == nil || !p.passing(err) {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, began.Add(patience))
	defer cancel()
	for pause := time.Millisecond; p.passing(err) && time.Since(began) < patience-lastTry; pause = min(2*pause, lastTry/4) {
		if !wait.Sleep(ctx, pause) {
			break
		}
		err = p.do(ctx, cmd)
	}
	return err
}

func (p *proposer) passing(err error) bool {
	refusal, refused := errors.AsType[*problem.Error](err)
	if refused && refusal.Code == problem.ArchiveBehind {
		return new(p.state.Archive()).Mending()
	}
	return refused && *refusal == *fsm.ErrClockUnchecked
}

// do runs a command at the leader.
func (p *proposer) do(ctx context.Context, cmd fsm.Command) error {
	inFlight := p.inFlight.Add(1)
	defer p.inFlight.Add(-1)
	if inFlight > maxInFlight {
		return problem.New(problem.Overloaded,
			"this node has its limit of %d requests under way; try again shortly, or at another node", maxInFlight)
	}
	if refusal := p.standing.Now().Refusal; refusal != nil {
		return refusal
	}
	request, err := p.encode(ctx, cmd)
	if err != nil {
		return err
	}
	fate, result := p.deliver(ctx, request)
	switch {
	case fate == transport.Answered:
		if err := fsm.ReadResult(cmd, result); err != nil {
			return problem.From(err)
		}
		return nil
	case fate == transport.Unknown && !fsm.ReadOnly(cmd):
		return problem.New(problem.OutcomeUnknown, "the leader was lost while the request was under way, so it may have been applied; "+
			"retry, with the same Idempotency-Key if it had one")
	default:
		return p.unavailable()
	}
}

// encode puts a command in the cluster's format.
func (p *proposer) encode(ctx context.Context, cmd fsm.Command) ([]byte, error) {
	if request, err := p.store.Format().Encode(cmd); err == nil {
		return request, nil
	}
	// The format may have risen without this node's knowledge.
	if err := p.catchUp(ctx); err != nil {
		return nil, err
	}
	return p.state.Format().Encode(cmd)
}

// deliver tries until a leader answers or time is up. Its fate is Unknown if
// that of any attempt was.
func (p *proposer) deliver(ctx context.Context, data []byte) (transport.Fate, []byte) {
	w, reused := p.waiters.Get().(*waiter)
	if !reused {
		w = newWaiter()
	}
	w.deadline.Reset(patience)
	fate := transport.NotApplied
	for pause := time.Millisecond; p.ctx.Err() == nil && ctx.Err() == nil; pause = min(2*pause, 50*time.Millisecond) {
		route := p.route.Load()
		var again <-chan time.Time
		if route.submit != nil {
			route.submit(transport.Request{Data: data, Finish: w.finish})
			select {
			case o := <-w.outcome:
				if o.fate == transport.Answered {
					w.deadline.Stop()
					p.waiters.Put(w)
					return o.fate, o.result
				}
				if o.fate == transport.Unknown {
					fate = o.fate
				}
			case <-w.deadline.C:
				return transport.Unknown, nil
			case <-ctx.Done():
				return transport.Unknown, nil
			}
			again = time.After(pause)
		}
		select {
		case <-again:
		case <-route.changed:
		case <-p.ctx.Done():
		case <-w.deadline.C:
			return fate, nil
		case <-ctx.Done():
			return fate, nil
		}
	}
	return fate, nil
}

// A waiter is used again only once its request has been answered. One that is
// given up on may still be finished, and the next user must not get that result.
type waiter struct {
	outcome  chan outcome
	finish   func(transport.Fate, []byte)
	deadline *time.Timer
}

type outcome struct {
	fate   transport.Fate
	result []byte
}

func newWaiter() *waiter {
	w := &waiter{outcome: make(chan outcome, 1), deadline: time.NewTimer(patience)}
	w.finish = func(fate transport.Fate, result []byte) { w.outcome <- outcome{fate, result} }
	return w
}

// unavailable says why this node has no leader.
func (p *proposer) unavailable() error {
	if refusal := p.standing.Now().Refusal; refusal != nil {
		return refusal
	}
	if !p.raft.Members().Has(p.id) {
		return problem.New(problem.NoQuorum, "this node is in no cluster yet; its log says what it is waiting for")
	}
	return problem.New(problem.NoQuorum,
		"this node cannot reach a leader with a majority; try another node, and see `ticketd status` for which are missing")
}

// catchUp returns once this node's state holds all that was committed before the call.
func (p *proposer) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var ping fsm.Ping
	if err := p.do(ctx, &ping); err != nil {
		return err
	}
	if !p.raft.Reach(ctx, consensus.Progress{State: ping.Index}) {
		return problem.New(problem.NoQuorum, "this node is still catching up with the leader; try again, or at another node")
	}
	return nil
}
