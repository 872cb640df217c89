package cluster

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/problem"
)

// handOverLimit is how long the log stands still for a target to win its election.
const handOverLimit = time.Second

// transfer answers an operator's request for another leader.
func (r *reign) transfer(req request) response {
	n := r.node
	targets := n.transferTargets()
	if req.Target != "" {
		target, err := n.members().find(req.Target)
		switch {
		case err != nil:
			return refuse(err)
		case target.id == n.id:
			return r.done()
		case !targets.has(target.id):
			return refuse(problem.New(problem.Conflict, "%s cannot lead: it is not a live voter that has caught up; see `ticketd node list`", nameOf(target.id)))
		}
		targets = members{target}
	} else if req.Former != n.id {
		return r.done()
	}
	// A second try tells a node that is stuck from one that was busy.
	if err := n.handOver(slices.Concat(targets, targets)); err != nil && n.leads(r.term) {
		return refuse(err)
	}
	return response{Again: true} // whoever leads next says whether it is done
}

// transferTargets returns the voters that could take over.
func (n *Node) transferTargets() members {
	return n.members().without(n.id).where(func(m member) bool {
		p := n.survey.peer(m.id)
		return m.voter && p.caughtUp && !p.Leaving && p.leftBoot != p.Boot && !n.state.Expelled(m.id)
	})
}

// handOver has the first of the targets that holds the whole log stand for election.
//
// Raft's own transfer is not used. If its target stops taking entries, it blocks
// for good, and the leader refuses every command from then on.
func (n *Node) handOver(targets members) error {
	term := n.raft.CurrentTerm()
	for _, target := range targets {
		// The first look costs the clients nothing, so a stuck target stops nobody.
		if n.leads(term) && n.holdsLog(target, term) && n.promptElection(target, term) {
			return nil
		}
	}
	if len(targets) == 0 {
		return problem.New(problem.Conflict, "no other voter is alive and caught up, so none can take over; see `ticketd node list`")
	}
	return problem.New(problem.Conflict, "%s cannot lead: it has not stored the last log entry, or stood for election, in time; check its disk", nameOf(targets[0].id))
}

// promptElection holds the log still, tells the target to stand, and reports
// whether that has begun a new term.
func (n *Node) promptElection(target member, term uint64) bool {
	select {
	case n.logTurn <- struct{}{}:
		defer func() { <-n.logTurn }()
	case <-time.After(settleLimit): // the entry under way is stuck on this node's disk, and need not be waited for
	}
	if !n.holdsLog(target, term) {
		return false
	}
	n.running.Go(func() { n.sendTimeoutNow(target.id, target.address) })
	for start := time.Now(); time.Since(start) < handOverLimit && sleep(n.ctx, time.Millisecond); {
		if n.raft.CurrentTerm() > term && n.leaderID() != "" {
			return true
		}
	}
	// This node's own Raft hears nothing while its disk hangs, so ask the target too.
	return !n.leads(term) || n.termOf(target) > term
}

// holdsLog reports whether a node has stored all of this node's log, and is still in the term.
func (n *Node) holdsLog(m member, term uint64) bool {
	res, err := n.call(n.ctx, m.address, request{Op: opReach, Goal: progress{Log: n.raft.LastIndex()}}, 2*settleLimit)
	return err == nil && !res.Again && res.Refusal == nil && n.termOf(m) == term
}

// termOf asks a node for its term. It returns 0 if there is no answer.
func (n *Node) termOf(m member) uint64 {
	if reply, err := n.probes.Call(n.ctx, m.address, nil, probeTimeout); err == nil && len(reply) == 8 {
		return binary.BigEndian.Uint64(reply)
	}
	return 0
}

// watchDisk hands the lead over when this node's disk holds up every grant, and
// another voter's would not. Raft's heartbeats touch no disk, so nobody else notices.
func (n *Node) watchDisk() {
	timeout := n.config.ElectionTimeout
	for sleep(n.ctx, timeout) {
		recent, _, underWay := n.store.WriteTimes()
		if n.raft.State() != raft.Leader || recent < timeout/2 && underWay < 5*timeout {
			continue
		}
		own := max(recent, underWay)
		n.refresh(n.ctx)
		quicker := n.transferTargets().where(func(m member) bool { return 4*n.survey.peer(m.id).WriteMS < own.Milliseconds() })
		if n.handOver(quicker) == nil {
			n.logs.warn("handed over the lead, because this node's disk is slow", "write", own.Round(time.Millisecond).String())
		}
	}
}
