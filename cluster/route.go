package cluster

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/transport"
)

// A route is the way to the leader at one time.
type route struct {
	submit     func(transport.Request) // nil while there is no way
	leadership *leadership             // set if the leader is this node
	changed    chan struct{}           // closed when another route has taken its place
}

func (p *proposer) setRoute(submit func(transport.Request), l *leadership) {
	close(p.route.Swap(&route{submit: submit, leadership: l, changed: make(chan struct{})}).changed)
}

// Follows reports whether this node passes its commands to another, and its Raft term.
func (n *Node) Follows() (term uint64, ok bool) {
	return n.raft.CurrentTerm(), n.proposer.route.Load().leadership == nil
}

// trackLeader leads or follows, and starts afresh whenever Raft's leader or term changes.
func (p *proposer) trackLeader() {
	if !p.passProbation() {
		return
	}
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	})
	p.raft.RegisterObserver(observer)
	defer p.raft.DeregisterObserver(observer)

	for p.ctx.Err() == nil {
		term, leader := p.raft.CurrentTerm(), p.leaderID()
		ctx, cancel := context.WithCancel(p.ctx)
		var role sync.WaitGroup
		if leader != "" {
			p.config.Logger.Info("the leader is "+nameOf(leader), "term", term)
			if changed := p.config.Events.LeaderChanged; changed != nil {
				changed()
			}
			if leader == p.id {
				role.Go(func() { p.lead(ctx, term) })
			} else {
				role.Go(func() { p.follow(ctx, leader, term) })
			}
		}
		for ctx.Err() == nil && p.raft.CurrentTerm() == term && p.leaderID() == leader {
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

// follow keeps a link to the leader for as long as ctx lasts.
func (p *proposer) follow(ctx context.Context, leader string, term uint64) {
	hostAddr, _ := p.raft.LeaderWithID()
	_, hostPort := transport.Address(hostAddr).Split()
	address := transport.NewAddress(leader, hostPort)

	linked, stood := false, false
	for pause := time.Duration(0); sleep(ctx, pause); pause = min(2*pause+time.Millisecond, 100*time.Millisecond) {
		conn, err := p.mux.Dial(ctx, transport.Forward, address)
		if err != nil {
			// The link closed and now the port is shut: the leader's process is gone.
			if linked && !stood && errors.Is(err, syscall.ECONNREFUSED) {
				stood = true
				p.running.Go(func() { p.elections.standEarly(leader, term) })
			}
			continue
		}
		linked, pause = true, 0
		link := transport.NewLink(conn, p.raft.CurrentTerm)
		p.setRoute(link.Submit, nil)
		select {
		case <-link.Done():
		case <-ctx.Done():
		}
		p.setRoute(nil, nil)
		link.Close()
	}
}

// forwarded takes a follower's batch. It never forwards it again.
func (p *proposer) forwarded(from string, term uint64, batch []transport.Request) {
	route := p.route.Load()
	if route.leadership == nil && p.leads(term) {
		// Followers hear of a new leader a moment before it can serve.
		select {
		case <-route.changed:
			route = p.route.Load()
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
