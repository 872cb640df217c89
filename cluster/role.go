package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/backlog"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/readindex"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

// trackLeader leads or follows, and starts afresh whenever Raft's leader or term changes.
func (n *Node) trackLeader() {
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	})
	n.raft.RegisterObserver(observer)
	defer n.raft.DeregisterObserver(observer)

	for n.ctx.Err() == nil {
		term, leader := n.raft.CurrentTerm(), n.raft.LeaderID()
		ctx, cancel := context.WithCancel(n.ctx)
		var role sync.WaitGroup
		if leader != "" {
			n.config.Logger.Info("the leader is "+ident.NameOf(leader), "term", term)
			if changed := n.config.Events.LeaderChanged; changed != nil {
				changed()
			}
			if leader == n.id {
				role.Go(func() { n.lead(ctx, term) })
			} else {
				role.Go(func() { n.follow(ctx, leader, term) })
			}
		}
		for ctx.Err() == nil && n.raft.CurrentTerm() == term && n.raft.LeaderID() == leader {
			select {
			case <-changes:
			case <-time.After(100 * time.Millisecond): // a new term alone is not announced
			case <-ctx.Done():
			}
		}
		cancel()
		role.Wait()
	}
}

// lead holds one leadership after another for as long as ctx lasts.
func (n *Node) lead(ctx context.Context, term uint64) {
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = 5 * time.Millisecond {
		if !n.standing.Now().Leads() {
			continue
		}
		n.discovery.markTried()
		// Only past a barrier does the state hold all that earlier leaders granted.
		err := wait.Future(ctx, n.raft.Barrier(enqueueTimeout))
		if err == nil && n.raft.Leads(term) {
			n.serveAsLeader(ctx, term)
		}
	}
}

func (n *Node) serveAsLeader(ctx context.Context, term uint64) {
	l := &leadership{
		config: &n.config, state: n.state, raft: n.raft, peers: n.peers, logTurn: n.elections.LogTurn,
		term: term, memory: n.state.Lead(fsm.Holder{Term: term, Nonce: randomNumber(n.config.Random)}), backlog: backlog.New(),
	}
	l.ctx, l.end = context.WithCancel(ctx)
	l.readIndex = n.newReadIndex(l.ctx, term)
	l.archive = n.keeper.Lead(l.ctx, l.apply)
	var beside sync.WaitGroup
	if n.prepare(l) {
		n.peers.Poll() // for the voters' clocks, which leases need
		beside.Go(func() { n.membership.manage(l) })
		beside.Go(l.archive.Run)
		beside.Go(l.sweep)
		n.proposer.setRoute(l.submit, l)
		l.writeLog()
	}

	l.end()
	n.proposer.setRoute(nil, nil)
	l.backlog.Close()
	beside.Wait()
	l.readIndex.Close()
	if burned := n.config.Events.Burned; burned != nil {
		burned(l.memory.Unserved())
	}
}

// prepare commits what must come before a new leader serves anything, and reports whether the leadership can go on.
func (n *Node) prepare(l *leadership) bool {
	if format := n.Format(); format > n.state.Format() { // the one that the founders chose
		if err := l.commitAlone(&fsm.RaiseFormat{To: format}); err != nil {
			return false
		}
	}
	return n.admit(l)
}

func (n *Node) newReadIndex(ctx context.Context, term uint64) *readindex.ReadIndex {
	return readindex.New(ctx, readindex.Config{
		Self: n.id, Term: term, Voters: n.raft.Members(), Mux: n.mux,
		Leads: func() bool { return n.raft.Leads(term) },
	})
}

// answerProbe tells a leader this node's term. Raft raises the term before it
// votes, so a node that is still in the leader's has elected no successor.
func (n *Node) answerProbe(string, []byte) []byte {
	if !n.standing.Now().Votes() {
		return nil // it may have forgotten a vote, or a copy of it may have cast one
	}
	return binary.BigEndian.AppendUint64(nil, n.raft.CurrentTerm())
}

// follow keeps a link to the leader for as long as ctx lasts.
func (n *Node) follow(ctx context.Context, leader string, term uint64) {
	hostAddr, _ := n.raft.LeaderWithID()
	_, hostPort := transport.Address(hostAddr).Split()
	address := transport.NewAddress(leader, hostPort)

	linked, stood := false, false
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = min(2*pause+time.Millisecond, 100*time.Millisecond) {
		conn, err := n.mux.Dial(ctx, transport.Forward, address)
		if err != nil {
			// The link closed and now the port is shut: the leader's process is gone.
			if linked && !stood && errors.Is(err, syscall.ECONNREFUSED) {
				stood = true
				n.running.Go(func() { n.elections.StandEarly(leader, term) })
			}
			continue
		}
		linked, pause = true, 0
		link := transport.NewLink(conn, n.raft.CurrentTerm)
		n.proposer.setRoute(link.Submit, nil)
		select {
		case <-link.Done():
		case <-ctx.Done():
		}
		n.proposer.setRoute(nil, nil)
		link.Close()
	}
}

// Follows reports whether this node passes its commands to another, and its Raft term.
func (n *Node) Follows() (term uint64, ok bool) {
	return n.raft.CurrentTerm(), n.proposer.route.Load().leadership == nil
}

// forwarded takes a follower's batch. It never forwards it again.
func (n *Node) forwarded(from string, term uint64, batch []transport.Request) {
	route := n.proposer.route.Load()
	if route.leadership == nil && n.raft.Leads(term) {
		// Followers hear of a new leader a moment before it can serve.
		select {
		case <-route.changed:
			route = n.proposer.route.Load()
		case <-time.After(100 * time.Millisecond):
		}
	}
	// A batch from another term is a stray, which its sender has asked for anew.
	if route.leadership == nil || route.leadership.term != term {
		transport.FinishAll(batch, transport.NotApplied)
		return
	}
	route.leadership.submitFrom(from, batch)
}
