package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/readindex"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

const (
	enqueueTimeout = time.Second
	// maxQueued bounds what waits at the leader for the log.
	maxQueued = 32768

	// While at least gatherFrom requests are under way, the leader waits for more
	// before it writes an entry, for maxGather at most.
	gatherFrom = 16
	maxGather  = 2 * time.Millisecond
)

// A leadership is this node's service as leader, within one term. Any failure ends
// it, and burns whatever it had reserved.
type leadership struct {
	config  *Config
	state   *fsm.State
	raft    *consensus.Raft
	peers   *peers.Poller
	logTurn chan struct{} // held while an entry is written
	archive *archive.Term

	term      uint64
	memory    *fsm.Leader
	readIndex *readindex.ReadIndex

	ctx context.Context // ends with the leadership
	end context.CancelFunc

	mu     sync.Mutex
	queue  []transport.Request // for the log
	closed bool
	queued chan struct{}

	// When the last entry was applied: how many requests it carried or had kept
	// waiting, and how long it had taken. Only commit and gather use these.
	lastLoad int
	lastTook time.Duration
}

// submit takes a request of this node's own.
func (l *leadership) submit(request transport.Request) {
	if result, ok := l.memory.Serve(request.Data, l.config.Now().UnixMilli()); ok {
		l.readIndex.Confirm("", func(confirmed bool) { l.release(request, result, confirmed) })
	} else {
		l.enqueue(request)
	}
}

// submitFrom takes a batch that a follower sent while it was in this term. It
// returns once those that need no log entry are finished.
func (l *leadership) submitFrom(follower string, batch []transport.Request) {
	finished := make(chan struct{})
	l.enqueue(l.serve(batch, follower, func() { close(finished) })...)
	<-finished
}

// serve answers from memory what it can, then calls done. It returns the rest at once.
func (l *leadership) serve(batch []transport.Request, witness string, done func()) (rest []transport.Request) {
	var served []transport.Request
	var results [][]byte
	nowMS := l.config.Now().UnixMilli()
	for _, request := range batch {
		if result, ok := l.memory.Serve(request.Data, nowMS); ok {
			served, results = append(served, request), append(results, result)
		} else {
			rest = append(rest, request)
		}
	}
	if len(served) == 0 {
		done()
		return rest
	}
	l.readIndex.Confirm(witness, func(confirmed bool) {
		for i, request := range served {
			l.release(request, results[i], confirmed)
		}
		done()
	})
	return rest
}

// release hands out a result from memory. One that a majority has not confirmed
// may be stale, and is burned: nobody has seen it, so nothing has happened.
func (l *leadership) release(request transport.Request, result []byte, confirmed bool) {
	if confirmed {
		l.answer(request, result)
	} else {
		request.Finish(transport.NotApplied, nil)
	}
}

// answer hands out a result, once the archive has all that it shows.
func (l *leadership) answer(request transport.Request, result []byte) {
	if !fsm.IsHeld(result) {
		request.Finish(transport.Answered, result)
		return
	}
	finish := request.Finish
	l.archive.Release(fsm.ReadHeld(result), func(result []byte) {
		if result == nil {
			finish(transport.Unknown, nil)
		} else {
			finish(transport.Answered, result)
		}
	})
}

func (l *leadership) enqueue(requests ...transport.Request) {
	if len(requests) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.queue) >= maxQueued {
		transport.FinishAll(requests, transport.NotApplied)
		return
	}
	l.queue = append(l.queue, requests...)
	wait.Signal(l.queued)
}

// refuseQueued ends the queue, once the leadership is over.
func (l *leadership) refuseQueued() {
	l.mu.Lock()
	defer l.mu.Unlock()
	transport.FinishAll(l.queue, transport.NotApplied)
	l.queue, l.closed = nil, true
}

// writeLog has one entry under way at a time, which carries every request that
// came in during the one before. It returns when the leadership is over.
func (l *leadership) writeLog() {
	for l.ctx.Err() == nil {
		l.gather()
		var batch []transport.Request
		l.mu.Lock()
		batch, l.queue = transport.Cut(l.queue)
		l.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-l.queued:
			case <-l.ctx.Done():
			}
			continue
		}
		// The entry before may have reserved what these are waiting for.
		batch = l.serve(batch, "", func() {})
		if len(batch) == 0 {
			continue
		}
		if err := l.commit(batch); err != nil {
			return
		}
	}
}

// gather gives the callers that were just answered a moment to ask again. Otherwise
// busy callers split into two groups that take turns, and each request waits for
// the other group's entry as well as its own.
func (l *leadership) gather() {
	load := l.lastLoad
	l.lastLoad = 0
	if load < gatherFrom {
		return
	}
	patience := time.After(min(l.lastTook, maxGather))
	for l.queueLength() < load*9/10 {
		select {
		case <-l.queued:
		case <-patience:
			return
		}
	}
}

func (l *leadership) queueLength() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue)
}

// commit puts a batch through the log. After an error the leadership cannot go on.
func (l *leadership) commit(batch []transport.Request) error {
	select {
	case l.logTurn <- struct{}{}:
		defer func() { <-l.logTurn }()
	case <-l.ctx.Done():
		transport.FinishAll(batch, transport.NotApplied)
		return l.ctx.Err()
	}
	header := fsm.Header{NowMS: l.config.Now().UnixMilli(), Limits: l.config.Limits}
	header.SkewMS, header.SkewKnown = l.peers.Clocks().Skew(l.peers.Self)
	requests := make([][]byte, len(batch))
	for i, request := range batch {
		requests[i] = request.Data
	}
	if first := l.archive.Prepare(&header, requests); first != nil {
		batch = slices.Insert(batch, 0, ownRequest(first))
		requests = slices.Insert(requests, 0, batch[0].Data)
	}
	data, applied := l.memory.Propose(header, requests)

	start := time.Now()
	future := l.raft.Apply(data, enqueueTimeout)
	if err := wait.Future(l.ctx, future); err != nil {
		l.config.Logger.Debug("a log entry has failed", "in_doubt", fateAfter(err) == transport.Unknown, "error", err)
		transport.FinishAll(batch, fateAfter(err))
		return err
	}
	l.lastLoad, l.lastTook = len(batch)+l.queueLength(), time.Since(start)
	l.archive.Committed(future.Index(), data)
	for i, result := range applied(future.Response().([][]byte)) {
		l.answer(batch[i], result)
	}
	return nil
}

// commitAlone is commit for a command of the leader's own, before it serves others.
func (l *leadership) commitAlone(cmd fsm.Command) error {
	return l.commit([]transport.Request{ownRequest(cmd)})
}

// ownRequest returns a request for whose result nobody waits.
func ownRequest(cmd fsm.Command) transport.Request {
	return transport.Request{Data: fsm.Encode(cmd), Finish: func(transport.Fate, []byte) {}}
}

// apply runs a command of the leader's own. Unlike a proposer, it never passes the
// command on to a later leader.
func (l *leadership) apply(cmd fsm.Command) error {
	done := make(chan outcome, 1)
	finish := func(fate transport.Fate, result []byte) { done <- outcome{fate, result} }
	l.enqueue(transport.Request{Data: fsm.Encode(cmd), Finish: finish})
	if o := <-done; o.fate == transport.Answered {
		return fsm.ReadResult(cmd, o.result)
	}
	return errors.New("this node has lost the lead")
}

// fateAfter knows the only three errors that mean "not appended". After any
// other, such as ErrLeadershipLost, the next leader may still commit the entry.
func fateAfter(err error) transport.Fate {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) ||
		errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return transport.NotApplied
	}
	return transport.Unknown
}
