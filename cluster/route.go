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
	submit  func(transport.Request) // nil while there is no way
	reign   *reign                  // set if the leader is this node
	changed chan struct{}           // closed when another route has taken its place
}

func (n *Node) setRoute(submit func(transport.Request), r *reign) {
	close(n.route.Swap(&route{submit: submit, reign: r, changed: make(chan struct{})}).changed)
}

// steer leads or follows, and starts afresh whenever Raft's leader or term changes.
func (n *Node) steer() {
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	})
	n.raft.RegisterObserver(observer)
	defer n.raft.DeregisterObserver(observer)

	for n.ctx.Err() == nil {
		term, leader := n.raft.CurrentTerm(), n.leaderID()
		ctx, cancel := context.WithCancel(n.ctx)
		var role sync.WaitGroup
		if leader != "" {
			n.config.Logger.Info("the leader is "+nameOf(leader), "term", term)
			if changed := n.config.Events.LeaderChanged; changed != nil {
				changed()
			}
			if leader == n.id {
				role.Go(func() { n.lead(ctx, term) })
			} else {
				role.Go(func() { n.follow(ctx, leader, term) })
			}
		}
		for ctx.Err() == nil && n.raft.CurrentTerm() == term && n.leaderID() == leader {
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
func (n *Node) follow(ctx context.Context, leader string, term uint64) {
	hostAddr, _ := n.raft.LeaderWithID()
	_, hostPort := transport.Address(hostAddr).Split()
	address := transport.NewAddress(leader, hostPort)

	linked, hastened := false, false
	for pause := time.Duration(0); sleep(ctx, pause); pause = min(2*pause+time.Millisecond, 100*time.Millisecond) {
		conn, err := n.mux.Dial(ctx, transport.Forward, address)
		if err != nil {
			// The link closed and now the port is shut: the leader's process is gone.
			if linked && !hastened && errors.Is(err, syscall.ECONNREFUSED) {
				hastened = true
				n.running.Go(func() { n.hasten(leader, term) })
			}
			continue
		}
		linked, pause = true, 0
		link := transport.NewLink(conn, n.raft.CurrentTerm)
		n.setRoute(link.Submit, nil)
		select {
		case <-link.Done():
		case <-ctx.Done():
		}
		n.setRoute(nil, nil)
		link.Close()
	}
}

// forwarded takes a follower's batch. It never forwards it again.
func (n *Node) forwarded(from string, term uint64, batch []transport.Request) {
	route := n.route.Load()
	if route.reign == nil && n.leads(term) {
		// Followers hear of a new leader a moment before it can serve.
		select {
		case <-route.changed:
			route = n.route.Load()
		case <-time.After(100 * time.Millisecond):
		}
	}
	// A batch from another term is a stray, which its sender has asked for anew.
	if route.reign == nil || route.reign.term != term {
		transport.FinishAll(batch, transport.NotApplied)
		return
	}
	route.reign.submitFrom(from, batch)
}
