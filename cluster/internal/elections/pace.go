package elections

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

const (
	// roundTripsPerTimeout is what a candidate needs for a vote: TCP, TLS, the greeting and the request.
	roundTripsPerTimeout = 4
	// Once a node has stood in fruitlessTerms terms with no commit, each such term doubles its time-out, up to maxDoublings times.
	fruitlessTerms = 2
	maxDoublings   = 3
	// calmPeriod is how long a term must last to take one doubling back.
	calmPeriod = 10 * time.Second
	// lateTimeouts is how many of --election-timeout are allowed for the packets of a leader that has stepped down.
	lateTimeouts = 2
)

// Pace is the election time-out in force. It is --election-timeout, unless no election could succeed within
// that: a majority is too far away, or elections keep failing for another reason, such as slow disks.
type Pace struct {
	least time.Duration // --election-timeout

	mu        sync.Mutex
	last      sighting
	fruitless int  // terms since the last commit in which this node stood
	unproven  bool // the present term has committed nothing yet
	doublings int
	calmSince time.Time // the start of the term, or the last doubling that was taken back since
	restUntil time.Time
}

// A sighting is how Raft stood at one time.
type sighting struct {
	term, commit uint64
	leading      bool
	following    bool
	roundTrip    time.Duration // to a majority, or to the farthest voter that answers
	inTouch      bool          // a majority answers
}

// observe must be called several times within a time-out.
func (p *Pace) observe(now sighting) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !now.inTouch {
		// Its links are bad. With the shortest time-out of all, it would stand before the sound nodes do, time after time.
		now.roundTrip = max(now.roundTrip, p.last.roundTrip)
	}
	switch {
	case now.term > p.last.term:
		p.unproven, p.calmSince = true, time.Now()
		// Only its own failures count. Otherwise one sick node that keeps standing would make the sound ones wait, and win in the end.
		if !now.following {
			p.noteCandidacy()
		}
	case p.last.leading && !now.leading:
		// Its links are bad, but it may have the longest log, and would win again before the others have stood.
		// They need one time-out to miss it and one to elect, after its last packets, which may come late.
		// It rests no longer than that, since it may be the only one that can win.
		p.restUntil = time.Now().Add(2*max(p.least, roundTripsPerTimeout*now.roundTrip) + lateTimeouts*p.least)
	case p.doublings > 0 && time.Since(p.calmSince) >= calmPeriod:
		p.doublings, p.calmSince = p.doublings-1, time.Now()
	}
	if now.commit > p.last.commit && p.unproven {
		p.fruitless, p.unproven = 0, false
		if time.Since(p.calmSince) < 2*p.least {
			p.doublings = 0 // an election and an entry were quick, so the cause has gone
		}
	}
	p.last = now
}

func (p *Pace) noteCandidacy() {
	p.fruitless++
	if p.fruitless >= fruitlessTerms {
		p.doublings = min(p.doublings+1, maxDoublings)
	}
}

func (p *Pace) current() time.Duration {
	return max(p.least<<p.doublings, (roundTripsPerTimeout * p.last.roundTrip).Truncate(10*time.Millisecond))
}

// Timeout returns the time-out in force.
func (p *Pace) Timeout() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current()
}

// ExtraLease returns for how much longer than --election-timeout a leader waits for a follower's answer.
// A distant follower gets the time that it needs even while near ones make the majority. Otherwise the
// leader would step down when one of those is lost, before it had learned that the majority is now far.
// A first estimate of the distance will do, or a node that wins just after its start would step down again.
func (e *Elections) ExtraLease(follower string) time.Duration {
	roundTrip, _ := e.RoundTrip(follower)
	return max(e.Pace.Timeout(), roundTripsPerTimeout*roundTrip) - e.Timeout
}

// MayStand reports whether this node may stand for election by itself.
func (p *Pace) MayStand() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !time.Now().Before(p.restUntil)
}

// Warnings tells the operator of a time-out that is far too short.
func (p *Pace) Warnings() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current() < 2*p.least {
		return nil
	}
	cause := fmt.Sprintf("a round trip to a majority takes %v", p.last.roundTrip.Round(time.Millisecond))
	if p.current() == p.least<<p.doublings {
		cause = "elections have kept failing, as they do with slow disks or a lossy network"
	}
	return []string{fmt.Sprintf("%s, so this node waits %v for a leader, not %v; if that lasts, raise --election-timeout on every node",
		cause, p.current(), p.least)}
}

// keepPace gives Raft the time-out in force.
func (e *Elections) keepPace() {
	for wait.Sleep(e.ctx, min(e.Timeout/3, peers.PollInterval)) {
		state := e.Raft.State()
		now := sighting{leading: state == raft.Leader, following: state == raft.Follower,
			term: e.Raft.CurrentTerm(), commit: e.Raft.CommitIndex()}
		now.roundTrip, now.inTouch = e.roundTripToMajority(e.Raft.Members(), "")
		e.Pace.observe(now)
		timeout := e.Pace.Timeout()
		if now.leading {
			timeout = e.Timeout // for a leader it only spaces the heartbeats, which must fit in Raft's fixed lease
		}
		if timeout != e.Raft.ReloadableConfig().HeartbeatTimeout {
			e.Raft.Reconfigure(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = timeout, timeout })
		}
	}
}

// roundTripToMajority returns how long the nearest majority takes to answer this node, without one voter if that is named.
// If no majority answers, it reports false, and returns the time of the farthest voter that does.
func (e *Elections) roundTripToMajority(all peers.Members, without string) (time.Duration, bool) {
	var times []time.Duration
	for _, m := range all.Voters().Without(without) {
		if m.ID == e.id {
			times = append(times, 0) // its only calls to itself are operators' requests, which may take seconds
		} else if took, answers := e.RoundTrip(m.ID); answers {
			times = append(times, took)
		}
	}
	if len(times) < all.Quorum() {
		return slices.Max(append(times, 0)), false
	}
	slices.Sort(times)
	return times[all.Quorum()-1], true
}
