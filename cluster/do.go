package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

const (
	// patience is how long a request waits for a leader: just under the five
	// seconds within which callers are promised an answer.
	patience    = 4750 * time.Millisecond
	maxInFlight = 4096
	settleLimit = 500 * time.Millisecond
)

// Do runs a command at the leader and fills in its reply. It waits out an
// election, and asks again when it cannot tell what became of a request, so the
// command may be applied twice. Every error is a *problem.Error.
func (n *Node) Do(ctx context.Context, cmd fsm.Command) error {
	defer n.inFlight.Add(-1)
	if n.inFlight.Add(1) > maxInFlight {
		return problem.New(problem.Overloaded, "this node has its limit of %d requests under way; try again shortly, or at another node", maxInFlight)
	}
	request, err := n.encode(ctx, cmd)
	if err != nil {
		return err
	}
	fate, result := n.deliver(ctx, request)
	switch {
	case fate == transport.Answered:
		if err := fsm.ReadResult(cmd, result); err != nil {
			return problem.From(err)
		}
		return nil
	case fate == transport.Unknown && !fsm.ReadOnly(cmd):
		return problem.New(problem.OutcomeUnknown, "the leader was lost while the request was under way, so it may have been applied; retry, with the same Idempotency-Key if it had one")
	default:
		return n.unavailable()
	}
}

// encode puts a command in the cluster's format.
func (n *Node) encode(ctx context.Context, cmd fsm.Command) ([]byte, error) {
	if request, err := n.Format().Encode(cmd); err == nil {
		return request, nil
	}
	// The format may have risen without this node's knowledge.
	if err := n.CatchUp(ctx); err != nil {
		return nil, err
	}
	return n.state.Format().Encode(cmd)
}

// deliver tries until a leader answers or time is up. Its fate is Unknown if
// that of any attempt was.
func (n *Node) deliver(ctx context.Context, data []byte) (transport.Fate, []byte) {
	w := waiters.Get().(*waiter)
	w.deadline.Reset(patience)
	fate := transport.NotApplied
	for pause := time.Millisecond; n.ctx.Err() == nil && ctx.Err() == nil; pause = min(2*pause, 50*time.Millisecond) {
		route := n.route.Load()
		var again <-chan time.Time
		if route.submit != nil {
			route.submit(transport.Request{Data: data, Finish: w.finish})
			select {
			case o := <-w.outcome:
				if o.fate == transport.Answered {
					w.deadline.Stop()
					waiters.Put(w)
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
		case <-n.ctx.Done():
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

var waiters = sync.Pool{New: func() any {
	w := &waiter{outcome: make(chan outcome, 1), deadline: time.NewTimer(patience)}
	w.finish = func(fate transport.Fate, result []byte) { w.outcome <- outcome{fate, result} }
	return w
}}

// unavailable says why this node has no leader.
func (n *Node) unavailable() error {
	if err := n.Serving(); err != nil {
		return err
	}
	if !n.members().has(n.id) {
		return problem.New(problem.NoQuorum, "this node is in no cluster yet; its log says what it is waiting for")
	}
	return problem.New(problem.NoQuorum, "this node cannot reach a leader with a majority; try another node, and see `ticketd status` for which are missing")
}

// Serving returns an error if this node has been removed, and so must serve
// nothing, not even from its memory.
func (n *Node) Serving() error {
	if n.removed.Load() {
		return problem.New(problem.NoQuorum, "this node was removed from its cluster; use another. To bring it back, stop it, empty its data directory and start it again")
	}
	return nil
}

// CatchUp returns once this node's state holds all that was committed before the call.
func (n *Node) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var ping fsm.Ping
	if err := n.Do(ctx, &ping); err != nil {
		return err
	}
	if !n.reach(ctx, progress{State: ping.Index}) {
		return problem.New(problem.NoQuorum, "this node is still catching up with the leader; try again, or at another node")
	}
	return nil
}

// Ready returns an error unless this node can get a block granted and the
// cluster can count on it, so that it is safe to stop the next one.
func (n *Node) Ready(ctx context.Context) error {
	if n.leaving.Load() {
		return problem.New(problem.NoQuorum, "this node is stopping")
	}
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	if !n.members().settled(n.id) {
		return problem.New(problem.NoQuorum, "this node has not been made a voter yet")
	}
	return nil
}

// Settle waits, briefly, until the nodes that are alive have applied all that
// was committed before the call. It is a courtesy: no guarantee may rest on it.
func (n *Node) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	var ping fsm.Ping
	if n.Do(ctx, &ping) == nil {
		n.spread(ctx, progress{State: ping.Index})
	}
}

// progress is how far a node has come, as two log indexes.
type progress struct {
	State uint64 `json:"state,omitempty"` // of the last command that it has applied
	Log   uint64 `json:"log,omitempty"`   // of the last entry that it has stored
}

// reach waits until this node has come that far.
func (n *Node) reach(ctx context.Context, goal progress) bool {
	for n.state.Index() < goal.State || n.raft.LastIndex() < goal.Log {
		if n.ctx.Err() != nil || !sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}

// spread waits until every member that answers has come that far.
func (n *Node) spread(ctx context.Context, goal progress) {
	var all sync.WaitGroup
	for _, m := range n.members() {
		if m.id != n.id && !n.survey.peer(m.id).silent {
			all.Go(func() { _, _ = n.call(ctx, m.address, request{Op: opReach, Goal: goal}, settleLimit) })
		}
	}
	n.reach(ctx, goal)
	all.Wait()
}
