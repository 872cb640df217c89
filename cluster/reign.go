package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/transport"
)

const (
	enqueueTimeout = time.Second
	// maxQueued bounds what waits at the leader, for the log or for a probe.
	maxQueued = 32768
)

// A reign is this node's service as leader, within one term. Any failure ends
// it, and burns whatever it had reserved.
type reign struct {
	node    *Node
	term    uint64
	memory  *fsm.Leader
	prober  *prober
	changes chan change // for the one goroutine that changes membership

	ctx context.Context
	end context.CancelFunc

	mu     sync.Mutex
	queue  []transport.Request // for the log
	closed bool
	queued chan struct{}
}

// lead holds one reign after another for as long as ctx lasts.
func (n *Node) lead(ctx context.Context, term uint64) {
	for pause := time.Duration(0); sleep(ctx, pause); pause = 5 * time.Millisecond {
		// Only past a barrier does the state hold all that earlier leaders granted.
		if await(ctx, n.raft.Barrier(enqueueTimeout)) == nil && n.leads(term) {
			n.reign(ctx, term)
		}
	}
}

func (n *Node) reign(ctx context.Context, term uint64) {
	r := &reign{
		node: n, term: term, memory: n.state.Lead(fsm.Holder{Term: term, Nonce: rand.Uint64()}),
		changes: make(chan change), queued: make(chan struct{}, 1),
	}
	r.ctx, r.end = context.WithCancel(ctx)
	r.prober = newProber(r.ctx, n, term)
	var membership sync.WaitGroup
	if r.adoptFormat() {
		membership.Go(r.manageMembers)
		n.setRoute(r.submit, r)
		r.writeLog()
	}

	r.end()
	n.setRoute(nil, nil)
	r.mu.Lock()
	transport.FinishAll(r.queue, transport.NotApplied)
	r.queue, r.closed = nil, true
	r.mu.Unlock()
	membership.Wait()
	r.prober.close()
	if burned := n.config.Events.Burned; burned != nil {
		burned(r.memory.Unserved())
	}
}

// submit takes a request of this node's own.
func (r *reign) submit(request transport.Request) {
	if result, ok := r.memory.Serve(request.Data, clock.Now().UnixMilli()); ok {
		r.prober.confirm("", func(confirmed bool) { release(request, result, confirmed) })
	} else {
		r.enqueue(request)
	}
}

// submitFrom takes a batch that a follower sent while it was in this term. It
// returns once those that need no log entry are finished.
func (r *reign) submitFrom(follower string, batch []transport.Request) {
	finished := make(chan struct{})
	r.enqueue(r.serve(batch, follower, func() { close(finished) })...)
	<-finished
}

// serve answers from memory what it can, then calls done. It returns the rest at once.
func (r *reign) serve(batch []transport.Request, witness string, done func()) (rest []transport.Request) {
	var served []transport.Request
	var results [][]byte
	nowMS := clock.Now().UnixMilli()
	for _, request := range batch {
		if result, ok := r.memory.Serve(request.Data, nowMS); ok {
			served, results = append(served, request), append(results, result)
		} else {
			rest = append(rest, request)
		}
	}
	if len(served) == 0 {
		done()
		return rest
	}
	r.prober.confirm(witness, func(confirmed bool) {
		for i, request := range served {
			release(request, results[i], confirmed)
		}
		done()
	})
	return rest
}

// release hands out a result from memory. One that a majority has not confirmed
// may be stale, and is burned: nobody has seen it, so nothing has happened.
func release(request transport.Request, result []byte, confirmed bool) {
	if confirmed {
		request.Finish(transport.Answered, result)
	} else {
		request.Finish(transport.NotApplied, nil)
	}
}

func (r *reign) enqueue(requests ...transport.Request) {
	if len(requests) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.queue) >= maxQueued {
		transport.FinishAll(requests, transport.NotApplied)
		return
	}
	r.queue = append(r.queue, requests...)
	signal(r.queued)
}

// writeLog has one entry under way at a time, which carries every request that
// came in during the one before. It returns when the reign is over.
func (r *reign) writeLog() {
	for r.ctx.Err() == nil {
		var batch []transport.Request
		r.mu.Lock()
		batch, r.queue = transport.Cut(r.queue)
		r.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-r.queued:
			case <-r.ctx.Done():
			}
			continue
		}
		// The entry before may have reserved what these are waiting for.
		if batch = r.serve(batch, "", func() {}); len(batch) > 0 && !r.commit(batch) {
			return
		}
	}
}

// commit puts a batch through the log and reports whether the reign can go on.
func (r *reign) commit(batch []transport.Request) bool {
	select {
	case r.node.logTurn <- struct{}{}:
		defer func() { <-r.node.logTurn }()
	case <-r.ctx.Done():
		transport.FinishAll(batch, transport.NotApplied)
		return false
	}
	requests := make([][]byte, len(batch))
	for i, request := range batch {
		requests[i] = request.Data
	}
	header := fsm.Header{NowMS: clock.Now().UnixMilli(), Limits: r.node.config.Limits}
	header.SkewMS, header.SkewKnown = r.node.clocks().skew(r.node.id)
	data, applied := r.memory.Propose(header, requests)

	future := r.node.raft.Apply(data, enqueueTimeout)
	if err := await(r.ctx, future); err != nil {
		transport.FinishAll(batch, fateAfter(err))
		return false
	}
	for i, result := range applied(future.Response().([][]byte)) {
		batch[i].Finish(transport.Answered, result)
	}
	return true
}

// fateAfter knows the only three errors that mean "not appended". After any
// other, such as ErrLeadershipLost, the next leader may still commit the entry.
func fateAfter(err error) transport.Fate {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return transport.NotApplied
	}
	return transport.Unknown
}
