package cluster

import (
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

// membership is the leader's work on who is a member. One goroutine makes every
// change, so only one is under way at a time.
type membership struct {
	*replica
	health    *health
	elections *elections
	proposer  *proposer

	changes chan change

	// These belong to that goroutine.
	current     *leadership
	silentSince map[string]time.Time // by voter
	offeredLead time.Time            // when this node last tried to hand over because of its --nonvoter
}

// A change is an operator's request on its way to manage.
type change struct {
	request
	response chan response
}

// request has the leader remove a node, hand over or finish an upgrade.
func (ms *membership) request(req request) response {
	if l := ms.proposer.route.Load().leadership; l != nil {
		c := change{req, make(chan response, 1)}
		select {
		case ms.changes <- c:
			return <-c.response
		case <-l.ctx.Done():
		}
	}
	return response{Again: true}
}

// manage makes the changes for as long as a leadership lasts.
func (ms *membership) manage(l *leadership) {
	ms.current, ms.silentSince = l, nil
	for {
		select {
		case c := <-ms.changes:
			ms.health.refresh(ms.current.ctx)
			switch c.Op {
			case opRemove:
				c.response <- ms.remove(c.request)
			case opFinish:
				c.response <- ms.finishUpgrade(c.Format)
			default:
				c.response <- ms.transfer(c.request)
			}
		case <-time.After(reconcileInterval):
			ms.reconcile()
		case <-ms.current.ctx.Done():
			return
		}
	}
}

// reconcile takes one step towards the membership that the running nodes call for.
// A node that moves keeps its first address in the configuration, since changing
// it is a data race in Raft. Dialling asks gossip where the node is now.
func (ms *membership) reconcile() {
	all := ms.members()
	if ms.Format() > ms.state.Format() {
		ms.current.end() // this node has only now heard which format the founders chose; see adoptFormat
		return
	}
	if !ms.mayLead() {
		ms.current.end()
		return
	}
	ms.noteSilence()
	for _, m := range all {
		if ms.state.Expelled(m.id) && m.id != ms.id && ms.survivesWithout(m) == nil {
			ms.expel(m) // an earlier leader got half way
			return
		}
	}
	for _, m := range ms.nonvoters() {
		if !ms.health.hasFinalRole(m.id) && ms.promote(m) {
			return
		}
	}
	if !ms.admitNewcomer() {
		ms.freeVote()
	}
}

// admitNewcomer adds one node that gossip has found, and reports whether there was one.
func (ms *membership) admitNewcomer() bool {
	all := ms.members()
	for _, newcomer := range ms.gossip.Present() {
		id, p := newcomer.ID, ms.health.peer(newcomer.ID)
		if all.has(id) || !p.alive || p.Cluster != ms.clusterID() || p.Removed || p.Leaving || ms.state.Expelled(id) {
			continue
		}
		if err := ms.admissible(id); err != nil {
			ms.logs.warn(err.Error())
			continue
		}
		// It joins as a nonvoter: a voter raises the quorum, though it cannot store entries until it has caught up.
		address := transport.NewAddress(id, newcomer.RaftAddr)
		ms.apply("a node has joined", id, ms.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(address), 0, enqueueTimeout))
		return true
	}
	return false
}

func (ms *membership) admissible(id string) error {
	all := ms.members()
	if knows, needs := ms.health.maxFormat(id), ms.Format(); knows < needs {
		return errTooOld(id, knows, needs)
	}
	if has, needs := ms.health.placement(id).ClusterName, ms.health.placement(ms.leaderID()).ClusterName; has != needs {
		return problem.New(problem.Conflict, "the node %s cannot join: its --cluster-name is %q, and the leader's is %q", id, has, needs)
	}
	for _, old := range all.namesakes(id) {
		if ms.health.isAnother(id, old) {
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
func (ms *membership) promote(m member) bool {
	if p := ms.health.peer(m.id); !p.caughtUp || p.Leaving || ms.state.Expelled(m.id) {
		return false
	}
	for _, old := range ms.members().namesakes(m.id) {
		if !ms.health.replaces(m.id, old) || ms.survivesWithout(old) != nil {
			return false
		}
		if !ms.expel(old) {
			return true
		}
	}
	if !ms.health.hasFinalRole(m.id) {
		ms.apply("a node has become a voter", m.id, ms.raft.AddVoter(raft.ServerID(m.id), raft.ServerAddress(m.address), 0, enqueueTimeout))
	}
	return true
}

// expel first notes the removal in the state, so that no leader lets the node back in.
func (ms *membership) expel(m member) bool {
	return ms.proposer.do(ms.current.ctx, &fsm.Expel{ID: m.id}) == nil &&
		ms.apply("a node has been removed", m.id, ms.raft.RemoveServer(raft.ServerID(m.id), 0, enqueueTimeout))
}

// apply waits for a change of the configuration. If that fails it is not known
// who the voters are, so the leadership ends.
func (ms *membership) apply(message, id string, future raft.IndexFuture) bool {
	if await(ms.current.ctx, future) != nil {
		ms.current.end()
		return false
	}
	ms.current.readIndex.setVoters(ms.members())
	ms.noteGrowth()
	ms.config.Logger.Info(message, "id", id)
	return true
}

// survivesWithout checks that the live voters would still be a majority. A node may
// drain for minutes, and cannot make up for a voter that would have stayed.
func (ms *membership) survivesWithout(m member) error {
	rest, counts := ms.members().voters().without(m.id), ms.health.alive
	if m.voter && ms.health.staying(m) {
		counts = ms.health.staying
	}
	if live := rest.where(counts); len(live) < rest.quorum() {
		failed := rest.where(func(m member) bool { return !counts(m) })
		return problem.New(problem.WouldLoseQuorum, "without %s, %d of %d voters would be alive, which is no majority; first bring back or remove %s, or use force to stop the cluster until they return",
			nameOf(m.id), len(live), len(rest), failed.list(nameOf))
	}
	return nil
}

func (ms *membership) remove(req request) response {
	m, err := ms.members().find(req.Target)
	switch {
	case err != nil && ms.state.Expelled(req.Target): // by an earlier try of this request
		return ms.done()
	case err != nil:
		return refuse(err)
	case len(ms.members().voters().without(m.id)) == 0:
		return refuse(problem.New(problem.Conflict, "%s is the only voter and cannot be removed; add another node first", nameOf(m.id)))
	}
	if err := ms.survivesWithout(m); err != nil && !req.Force {
		return refuse(err)
	}
	if m.id == ms.id {
		return ms.transfer(request{Former: ms.id}) // its successor will be asked to remove it
	}
	if !ms.expel(m) {
		return response{Again: true}
	}
	ms.health.refresh(ms.current.ctx) // this tells the node
	return ms.done()
}

// done answers an operator, once the other nodes have stored the change too.
func (ms *membership) done() response {
	ms.health.awaitMembers(ms.current.ctx, progress{Log: ms.raft.LastIndex()})
	return response{Overview: new(ms.health.overview())}
}
