package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/backlog"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/elections"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/readindex"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

const (
	enqueueTimeout = time.Second
	// sweepInterval is how often the leader looks for reservations that are no longer needed.
	sweepInterval = 10 * time.Second
	// giveBackLimit is how long a hand-over waits for the reservations to be given back. What is left then is burned.
	giveBackLimit = 2 * time.Second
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

	backlog *backlog.Backlog
}

// submit takes a request of this node's own.
func (l *leadership) submit(sent transport.Request) {
	request := backlog.Parse(sent)
	if result, ok := l.memory.Serve(request.Parsed, l.config.Now().UnixMilli()); ok {
		l.readIndex.Confirm("", func(confirmed bool) { l.release(sent, result, confirmed) })
	} else {
		l.backlog.Add(request)
	}
}

// submitFrom takes a batch that a follower sent while it was in this term. It
// returns once those that need no log entry are finished.
func (l *leadership) submitFrom(follower string, batch []transport.Request) {
	finished := make(chan struct{})
	l.backlog.Add(l.serve(backlog.ParseAll(batch), follower, func() { close(finished) })...)
	<-finished
}

// serve answers from memory what it can, then calls done. It returns the rest at once.
func (l *leadership) serve(batch []backlog.Request, witness string, done func()) (rest []backlog.Request) {
	var served []transport.Request
	var results [][]byte
	nowMS := l.config.Now().UnixMilli()
	for _, request := range batch {
		if result, ok := l.memory.Serve(request.Parsed, nowMS); ok {
			served, results = append(served, request.Request), append(results, result)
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

// writeLog has one entry under way at a time, which carries every request that
// came in during the one before. It returns when the leadership is over.
func (l *leadership) writeLog() {
	for l.ctx.Err() == nil {
		// The entry before may have reserved what these are waiting for.
		batch := l.serve(l.backlog.Take(), "", func() {})
		owed := l.memory.Owed()
		if owed > 0 {
			l.config.Logger.Debug("giving back reservations", "count", owed)
		} else if len(batch) == 0 {
			l.backlog.Wait(l.ctx)
			continue
		}
		if err := l.commit(batch); err != nil {
			return
		}
	}
}

// sweep has reservations given back once they are no longer needed, so that a failure in quiet times leaves no gap.
func (l *leadership) sweep() {
	for wait.Sleep(l.ctx, sweepInterval) {
		l.memory.Sweep(l.config.Now().UnixMilli())
		l.backlog.Wake()
	}
}

// giveBack returns every reservation to the log, and has none made until resume is called. Grants go on meanwhile.
func (l *leadership) giveBack() (resume func()) {
	resume = l.memory.Surrender()
	l.backlog.Wake()
	ctx, cancel := context.WithTimeout(l.ctx, giveBackLimit)
	defer cancel()
	for l.memory.Owed() > 0 && ctx.Err() == nil {
		wait.Sleep(ctx, time.Millisecond)
	}
	return resume
}

// handOver is a planned change of leader, which leaves no gap.
func (l *leadership) handOver(e *elections.Elections, targets peers.Members) error {
	resume := l.giveBack()
	defer resume()
	return e.HandOver(targets)
}

// commit puts a batch through the log. After an error the leadership cannot go on.
func (l *leadership) commit(batch []backlog.Request) error {
	select {
	case l.logTurn <- struct{}{}:
		defer func() { <-l.logTurn }()
	case <-l.ctx.Done():
		backlog.FinishAll(batch, transport.NotApplied)
		return l.ctx.Err()
	}
	header := fsm.Header{NowMS: l.config.Now().UnixMilli(), Limits: l.config.Limits}
	header.SkewMS, header.SkewKnown = l.peers.Clocks().Skew(l.peers.Self)
	requests := make([]fsm.Request, len(batch))
	for i, request := range batch {
		requests[i] = request.Parsed
	}
	if first := l.archive.Prepare(&header, requests); first != nil {
		batch = slices.Insert(batch, 0, ownRequest(first))
		requests = slices.Insert(requests, 0, batch[0].Parsed)
	}
	data, applied := l.memory.Propose(header, requests)

	start := time.Now()
	future := l.raft.Apply(data, enqueueTimeout)
	if err := wait.Future(l.ctx, future); err != nil {
		l.config.Logger.Debug("a log entry has failed", "in_doubt", fateAfter(err) == transport.Unknown, "error", err)
		backlog.FinishAll(batch, fateAfter(err))
		return err
	}
	l.backlog.Written(len(batch), time.Since(start))
	l.archive.Committed(future.Index(), data)
	for i, result := range applied(future.Response().([][]byte)) {
		l.answer(batch[i].Request, result)
	}
	return nil
}

// commitAlone is commit for a command of the leader's own, before it serves others.
func (l *leadership) commitAlone(cmd fsm.Command) error {
	return l.commit([]backlog.Request{ownRequest(cmd)})
}

// ownRequest returns a request for whose result nobody waits.
func ownRequest(cmd fsm.Command) backlog.Request {
	return backlog.Parse(transport.Request{Data: fsm.Encode(cmd), Finish: func(transport.Fate, []byte) {}})
}

// apply runs a command of the leader's own. Unlike a proposer, it never passes the
// command on to a later leader.
func (l *leadership) apply(cmd fsm.Command) error {
	done := make(chan outcome, 1)
	finish := func(fate transport.Fate, result []byte) { done <- outcome{fate, result} }
	l.backlog.Add(backlog.Parse(transport.Request{Data: fsm.Encode(cmd), Finish: finish}))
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
