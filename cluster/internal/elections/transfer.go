package elections

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/readindex"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// handOverLimit is how long the log is paused for a transfer target to win its election.
	handOverLimit = time.Second
	// stuckLimit is how long a hand-over waits for the entry that is being written.
	stuckLimit = 500 * time.Millisecond
	// hungLimit is how long a leader's write may take, at least, before the leader falls silent. A hand-over is tried first.
	hungLimit = 4 * time.Second
)

// HandOver has the first of the targets that holds the whole log stand for election.
//
// Raft's own transfer is not used. If its target stops taking entries, it blocks
// for good, and the leader refuses every command from then on.
func (e *Elections) HandOver(targets peers.Members) error {
	term := e.Raft.CurrentTerm()
	for _, target := range targets {
		// Check before promptElection pauses the log, so that a stuck target delays no client.
		if e.Raft.Leads(term) && e.holdsLog(target, term) && e.promptElection(target, term) {
			return nil
		}
	}
	if len(targets) == 0 {
		return problem.New(problem.Conflict, "no other voter is alive and caught up, so none can take over; see `ticketd node list`")
	}
	return problem.New(problem.Conflict,
		"%s cannot lead: it has not stored the last log entry, or stood for election, in time; check its disk", targets[0].Name())
}

// promptElection pauses the log, tells the target to stand, and reports
// whether that has begun a new term.
func (e *Elections) promptElection(target peers.Member, term uint64) bool {
	select {
	case e.LogTurn <- struct{}{}:
		defer func() { <-e.LogTurn }()
	case <-time.After(stuckLimit): // the entry under way is stuck on this node's disk, and need not be waited for
	}
	if !e.holdsLog(target, term) {
		return false
	}
	e.running.Go(func() { e.sendTimeoutNow(target.ID, target.Address) })
	for start := time.Now(); time.Since(start) < handOverLimit && wait.Sleep(e.ctx, time.Millisecond); {
		if e.Raft.CurrentTerm() > term && e.Raft.LeaderID() != "" {
			return true
		}
	}
	// This node's own Raft hears nothing while its disk hangs, so ask the target too.
	return !e.Raft.Leads(term) || e.termOf(target) > term
}

// holdsLog reports whether a node has stored all of this node's log, and is still in the term.
func (e *Elections) holdsLog(m peers.Member, term uint64) bool {
	return e.Stores(e.ctx, m, e.Raft.LastIndex()) && e.termOf(m) == term
}

// termOf asks a node for its term. It returns 0 if there is no answer.
func (e *Elections) termOf(m peers.Member) uint64 {
	reply, err := e.Probes.Call(e.ctx, m.Address, nil, readindex.ProbeTimeout)
	if err == nil && len(reply) == 8 {
		return binary.BigEndian.Uint64(reply)
	}
	return 0
}

// MayLead reports false while this node's disk hangs, so that the others miss their leader and elect another.
// A hand-over is quicker, but takes several timely answers, which bad links may never give.
func (e *Elections) MayLead() bool {
	_, _, underWay := e.Store.WriteTimes()
	return underWay < max(hungLimit, 10*e.Timeout)
}

// watchDisk hands the lead over when this node's disk holds up every grant, and
// another voter's would not. Raft's heartbeats touch no disk, so nobody else notices.
func (e *Elections) watchDisk() {
	timeout := e.Timeout
	for wait.Sleep(e.ctx, timeout) {
		recent, _, underWay := e.Store.WriteTimes()
		if e.Raft.State() != raft.Leader || recent < timeout/2 && underWay < 5*timeout {
			continue
		}
		own := max(recent, underWay)
		ctx, cancel := context.WithTimeout(e.ctx, peers.PollTimeout) // an answer may bring news that waits for this disk
		e.Peers.Refresh(ctx)
		cancel()
		v := e.Peers.View()
		quicker := members.Successors(v).Where(func(m peers.Member) bool { return 4*v.Peers[m.ID].WriteMS < own.Milliseconds() })
		if err := e.HandOver(quicker); err == nil {
			e.Logs.Warn("handed over the lead, because this node's disk is slow", "write", own.Round(time.Millisecond).String())
		}
	}
}
