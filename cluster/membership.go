package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

const (
	reconcileInterval = 100 * time.Millisecond
	maxMembers        = 32
)

// A change is an operator's request on its way to manageMembers.
type change struct {
	request
	response chan response
}

// request has the leader remove a node, hand over or finish an upgrade.
func (r *reign) request(req request) response {
	c := change{req, make(chan response, 1)}
	select {
	case r.changes <- c:
		return <-c.response
	case <-r.ctx.Done():
		return response{Again: true}
	}
}

// manageMembers makes every change of membership, one at a time.
func (r *reign) manageMembers() {
	for {
		select {
		case c := <-r.changes:
			r.node.refresh(r.ctx)
			switch c.Op {
			case opRemove:
				c.response <- r.remove(c.request)
			case opFinish:
				c.response <- r.finishUpgrade(c.Format)
			default:
				c.response <- r.transfer(c.request)
			}
		case <-time.After(reconcileInterval):
			r.reconcile()
		case <-r.ctx.Done():
			return
		}
	}
}

// reconcile takes one step towards the membership that the running nodes call for.
// A node that moves keeps its first address in the configuration, since changing
// it is a data race in Raft. Dialling asks gossip where the node is now.
func (r *reign) reconcile() {
	n, all := r.node, r.node.members()
	if n.Format() > n.state.Format() {
		r.end() // this node has only now heard which format the founders chose; see adoptFormat
		return
	}
	for _, m := range all {
		switch {
		case n.state.Expelled(m.id) && m.id != n.id && n.survivesWithout(m) == nil:
			r.expel(m) // an earlier leader got half way
			return
		case !all.settled(m.id) && r.promote(m):
			return
		}
	}
	for _, newcomer := range n.gossip.Present() {
		id, p := newcomer.ID, n.survey.peer(newcomer.ID)
		if all.has(id) || !p.alive || p.Cluster != n.clusterID() || p.Removed || p.Leaving || n.state.Expelled(id) {
			continue
		}
		if err := n.admissible(id); err != nil {
			n.logs.warn(err.Error())
			continue
		}
		// As a voter it would count towards majorities before it could help to make one.
		address := transport.NewAddress(id, newcomer.RaftAddr)
		r.apply("a node has joined", id, n.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(address), 0, enqueueTimeout))
		return
	}
}

func (n *Node) admissible(id string) error {
	all := n.members()
	if knows, needs := n.maxFormat(id), n.Format(); knows < needs {
		return errTooOld(id, knows, needs)
	}
	for _, old := range all.namesakes(id) {
		if n.isAnother(id, old) {
			return problem.New(problem.Conflict, "the node %s cannot join: a live member has its name, or had it while this node ran; "+
				"empty its data directory and give it another --name, or to have it take that member's place, run `ticketd node remove %s`", id, old.id)
		}
	}
	if len(all.without(id)) >= maxMembers {
		return problem.New(problem.LimitReached, "the node %s cannot join: the cluster has its limit of %d members; remove one", id, maxMembers)
	}
	return nil
}

// promote makes a voter of a nonvoter that has caught up, in place of its old
// self if it was wiped. It reports whether it has changed anything.
func (r *reign) promote(m member) bool {
	n := r.node
	if p := n.survey.peer(m.id); !p.caughtUp || p.Leaving || n.state.Expelled(m.id) {
		return false
	}
	for _, old := range n.members().namesakes(m.id) {
		if !n.replaces(m.id, old) || n.survivesWithout(old) != nil {
			return false
		}
		if !r.expel(old) {
			return true
		}
	}
	if len(n.members().voters()) < maxVoters {
		r.apply("a node has become a voter", m.id, n.raft.AddVoter(raft.ServerID(m.id), raft.ServerAddress(m.address), 0, enqueueTimeout))
	}
	return true
}

// expel first notes the removal in the state, so that no leader lets the node back in.
func (r *reign) expel(m member) bool {
	return r.node.Do(r.ctx, &fsm.Expel{ID: m.id}) == nil &&
		r.apply("a node has been removed", m.id, r.node.raft.RemoveServer(raft.ServerID(m.id), 0, enqueueTimeout))
}

// apply waits for a change of the configuration. If that fails it is not known
// who the voters are, so the reign ends.
func (r *reign) apply(message, id string, future raft.IndexFuture) bool {
	if await(r.ctx, future) != nil {
		r.end()
		return false
	}
	r.prober.setVoters(r.node.members())
	r.node.config.Logger.Info(message, "id", id)
	return true
}

// survivesWithout checks that the live voters would still be a majority.
func (n *Node) survivesWithout(m member) error {
	rest := n.members().voters().without(m.id)
	if live := rest.where(n.alive); len(live) < rest.quorum() {
		failed := rest.where(func(m member) bool { return !n.alive(m) })
		return problem.New(problem.WouldLoseQuorum, "without %s, %d of %d voters would be alive, which is no majority; first bring back or remove %s, or use force to stop the cluster until they return",
			nameOf(m.id), len(live), len(rest), failed.list(nameOf))
	}
	return nil
}

func (r *reign) remove(req request) response {
	n := r.node
	m, err := n.members().find(req.Target)
	switch {
	case err != nil && n.state.Expelled(req.Target): // by an earlier try of this request
		return r.done()
	case err != nil:
		return refuse(err)
	case len(n.members().voters().without(m.id)) == 0:
		return refuse(problem.New(problem.Conflict, "%s is the only voter and cannot be removed; add another node first", nameOf(m.id)))
	}
	if err := n.survivesWithout(m); err != nil && !req.Force {
		return refuse(err)
	}
	if m.id == n.id {
		return r.transfer(request{Former: n.id}) // its successor will be asked to remove it
	}
	if !r.expel(m) {
		return response{Again: true}
	}
	n.refresh(r.ctx) // this tells the node
	return r.done()
}

// done answers an operator, once the other nodes would tell the same story.
func (r *reign) done() response {
	ctx, cancel := context.WithTimeout(r.ctx, settleLimit)
	defer cancel()
	r.node.spread(ctx, progress{Log: r.node.raft.LastIndex()})
	overview := r.node.LastOverview()
	return response{Overview: &overview}
}
