package cluster

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/elections"
	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// A Node is this process's part in a cluster.
type Node struct {
	config  Config
	id      string
	address transport.Address
	logs    *logs.Logs

	ctx       context.Context // ends when the node is closed, or stops voting
	cancel    context.CancelFunc
	running   sync.WaitGroup
	withdrawn chan struct{} // closed when Raft has been told to stop, and gossip has

	standing *standing.Keeper
	state    *fsm.State
	store    *store.Store
	raft     *consensus.Raft
	mux      *transport.Mux
	control  *control
	gossip   *gossip.Gossip
	peers    *peers.Poller

	elections  *elections.Elections
	discovery  *discovery
	health     *health
	proposer   *proposer
	membership *membership
	electors   *electors
	keeper     *archive.Keeper
}

// Do runs a command at the leader and fills in its reply. It waits out an
// election, and asks again when it cannot tell what became of a request, so the
// command may be applied twice. Every error is a *problem.Error.
func (n *Node) Do(ctx context.Context, cmd fsm.Command) error {
	return n.proposer.doPatiently(ctx, cmd)
}

// CatchUp returns once this node's state holds all that was committed before the call.
func (n *Node) CatchUp(ctx context.Context) error { return n.proposer.catchUp(ctx) }

// Serving returns an error if this node must serve nothing, not even from its memory, as when it has been removed.
func (n *Node) Serving() error { return n.standing.Now().Refusal }

// Ready returns an error unless this node can get a block granted and the
// cluster can count on it, so that it is safe to stop the next one.
func (n *Node) Ready(ctx context.Context) error {
	if n.standing.Now().Phase == standing.Leaving {
		return problem.New(problem.NoQuorum, "this node is stopping")
	}
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	if err := new(n.state.Archive()).Refusal(); err != nil {
		return err
	}
	if !members.HasFinalRole(n.peers.View(), n.id) {
		return problem.New(problem.NoQuorum, "this node has not been made a voter yet")
	}
	return nil
}

// Settle waits, briefly, until the nodes that are alive have applied all that
// was committed before the call. It is a courtesy: no guarantee may rest on it.
func (n *Node) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, spreadLimit)
	defer cancel()
	var ping fsm.Ping
	if err := n.Do(ctx, &ping); err == nil {
		n.awaitMembers(ctx, consensus.Progress{State: ping.Index})
	}
}

// awaitMembers waits, briefly, until every member that answers has reached the goal.
func (n *Node) awaitMembers(ctx context.Context, goal consensus.Progress) {
	ctx, cancel := context.WithTimeout(ctx, spreadLimit)
	defer cancel()
	var all sync.WaitGroup
	for _, m := range n.raft.Members().Without(n.id) {
		if !n.peers.Peer(m.ID).TimedOut {
			all.Go(func() { _, _ = n.control.call(ctx, m.Address, request{Op: opReach, Goal: goal}, spreadLimit) })
		}
	}
	n.raft.Reach(ctx, goal)
	all.Wait()
}

// Drain is the first step of a graceful stop. The node turns unready and tells
// its peers, but goes on serving.
func (n *Node) Drain() {
	n.standing.Become(standing.Standing{Phase: standing.Leaving})
	n.peers.Refresh(n.ctx)
}

// Close hands leadership over, if this node has it, and stops. The node stays a
// voter: if each one left, a cluster that was stopped node by node would shrink
// to its last, and could not start without that one.
func (n *Node) Close() {
	n.standing.Become(standing.Standing{Phase: standing.Leaving})
	if l := n.proposer.route.Load().leadership; l != nil {
		l.giveBack() // also if no other node can take over
	}
	// This comes last because a leader that has handed over can be elected again
	// if it lingers.
	for tries := 0; tries < 3 && n.raft.State() == raft.Leader; tries++ {
		n.resign()
	}
	n.end()
	n.electors.noteStop(n.health.witness.Runs())
	n.store.Close()
}

// resign hands the lead over, and stays until the new leader serves. That leader may need
// this node to vouch for its vote, and would otherwise take the stop for a crash.
func (n *Node) resign() {
	n.peers.Refresh(n.ctx)
	if n.elections.HandOver(members.Successors(n.peers.View())) != nil {
		return // the others elect one
	}
	ctx, cancel := context.WithTimeout(n.ctx, vouchLimit)
	defer cancel()
	_ = n.CatchUp(ctx)
}

// end stops all that the node does, with no courtesy to its peers' requests.
func (n *Node) end() {
	n.cancel()
	<-n.withdrawn
	n.mux.Close()
	n.running.Wait()
	n.peers.Wait()
}

// withdraw ends this node's part in Raft and gossip, once it is closed or has stopped voting.
func (n *Node) withdraw() {
	<-n.ctx.Done()
	stopped := n.raft.Shutdown()
	n.gossip.Close()
	close(n.withdrawn)
	_ = stopped.Error() // it only waits
}

// State returns this node's copy of the state, which may be stale.
func (n *Node) State() *fsm.State { return n.state }

// Format returns the cluster's format, as far as this node knows.
func (n *Node) Format() fsm.Format { return n.store.Format() }

// Limits returns the limits that hold while this node leads.
func (n *Node) Limits() fsm.Limits { return n.config.Limits }

// GossipAddr returns the address that other nodes can join.
func (n *Node) GossipAddr() string { return n.gossip.Addr() }

// Drill reports whether this node's cluster was restored for practice. It waits for nothing,
// and its answer is final once the node is in a cluster, which is before it can lead.
func (n *Node) Drill() bool { return ident.IsDrill(n.clusterID()) }

func (n *Node) clusterID() string { return n.store.Identity().Cluster }

// Room is how a node's disk stands for space.
type Room = store.Room

// Room looks at this node's disk.
func (n *Node) Room() Room { return n.store.Room() }
