package cluster

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/problem"
)

// handOverLimit is how long the log is paused for a transfer target to win its election.
const handOverLimit = time.Second

// transfer answers an operator's request for another leader.
func (ms *membership) transfer(req request) response {
	targets := ms.elections.transferTargets()
	if req.Target != "" {
		target, err := ms.members().find(req.Target)
		switch {
		case err != nil:
			return refuse(err)
		case target.id == ms.id:
			return ms.done()
		case !targets.has(target.id):
			return refuse(problem.New(problem.Conflict, "%s cannot lead: it is not a live voter that has caught up; see `ticketd node list`", nameOf(target.id)))
		}
		targets = members{target}
	} else if req.Former != ms.id {
		return ms.done()
	}
	// A second try tells a node that is stuck from one that was busy.
	if err := ms.elections.handOver(slices.Concat(targets, targets)); err != nil && ms.leads(ms.current.term) {
		return refuse(err)
	}
	return response{Again: true} // whoever leads next says whether it is done
}

// transferTargets returns the voters that could take over.
func (e *elections) transferTargets() members {
	return e.members().without(e.id).where(func(m member) bool {
		p := e.health.peer(m.id)
		return m.voter && !p.Nonvoter && p.caughtUp && !p.Leaving && p.leftBoot != p.Boot && !e.state.Expelled(m.id)
	})
}

// handOver has the first of the targets that holds the whole log stand for election.
//
// Raft's own transfer is not used. If its target stops taking entries, it blocks
// for good, and the leader refuses every command from then on.
func (e *elections) handOver(targets members) error {
	term := e.raft.CurrentTerm()
	for _, target := range targets {
		// Check before promptElection pauses the log, so that a stuck target delays no client.
		if e.leads(term) && e.holdsLog(target, term) && e.promptElection(target, term) {
			return nil
		}
	}
	if len(targets) == 0 {
		return problem.New(problem.Conflict, "no other voter is alive and caught up, so none can take over; see `ticketd node list`")
	}
	return problem.New(problem.Conflict, "%s cannot lead: it has not stored the last log entry, or stood for election, in time; check its disk", nameOf(targets[0].id))
}

// promptElection pauses the log, tells the target to stand, and reports
// whether that has begun a new term.
func (e *elections) promptElection(target member, term uint64) bool {
	select {
	case e.logTurn <- struct{}{}:
		defer func() { <-e.logTurn }()
	case <-time.After(spreadLimit): // the entry under way is stuck on this node's disk, and need not be waited for
	}
	if !e.holdsLog(target, term) {
		return false
	}
	e.running.Go(func() { e.sendTimeoutNow(target.id, target.address) })
	for start := time.Now(); time.Since(start) < handOverLimit && sleep(e.ctx, time.Millisecond); {
		if e.raft.CurrentTerm() > term && e.leaderID() != "" {
			return true
		}
	}
	// This node's own Raft hears nothing while its disk hangs, so ask the target too.
	return !e.leads(term) || e.termOf(target) > term
}

// holdsLog reports whether a node has stored all of this node's log, and is still in the term.
func (e *elections) holdsLog(m member, term uint64) bool {
	res, err := e.call(e.ctx, m.address, request{Op: opReach, Goal: progress{Log: e.raft.LastIndex()}}, 2*spreadLimit)
	return err == nil && !res.Again && res.Refusal == nil && e.termOf(m) == term
}

// termOf asks a node for its term. It returns 0 if there is no answer.
func (e *elections) termOf(m member) uint64 {
	if reply, err := e.probes.Call(e.ctx, m.address, nil, probeTimeout); err == nil && len(reply) == 8 {
		return binary.BigEndian.Uint64(reply)
	}
	return 0
}

// watchDisk hands the lead over when this node's disk holds up every grant, and
// another voter's would not. Raft's heartbeats touch no disk, so nobody else notices.
func (e *elections) watchDisk() {
	timeout := e.config.ElectionTimeout
	for sleep(e.ctx, timeout) {
		recent, _, underWay := e.store.WriteTimes()
		if e.raft.State() != raft.Leader || recent < timeout/2 && underWay < 5*timeout {
			continue
		}
		own := max(recent, underWay)
		ctx, cancel := context.WithTimeout(e.ctx, pollTimeout) // an answer may bring news that waits for this disk
		e.health.refresh(ctx)
		cancel()
		quicker := e.transferTargets().where(func(m member) bool { return 4*e.health.peer(m.id).WriteMS < own.Milliseconds() })
		if e.handOver(quicker) == nil {
			e.logs.warn("handed over the lead, because this node's disk is slow", "write", own.Round(time.Millisecond).String())
		}
	}
}
