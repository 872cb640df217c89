package cluster

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Node is this process's part in a cluster.
type Node struct {
	*replica
	health     *health
	elections  *elections
	discovery  *discovery
	proposer   *proposer
	membership *membership
	archiver   *archiver
}

// Do runs a command at the leader and fills in its reply. It waits out an
// election, and asks again when it cannot tell what became of a request, so the
// command may be applied twice. Every error is a *problem.Error.
func (n *Node) Do(ctx context.Context, cmd fsm.Command) error {
	return n.proposer.doPatiently(ctx, cmd)
}

// CatchUp returns once this node's state holds all that was committed before the call.
func (n *Node) CatchUp(ctx context.Context) error { return n.proposer.catchUp(ctx) }

// Ready returns an error unless this node can get a block granted and the
// cluster can count on it, so that it is safe to stop the next one.
func (n *Node) Ready(ctx context.Context) error {
	if n.leaving.Load() {
		return problem.New(problem.NoQuorum, "this node is stopping")
	}
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	if err := new(n.state.Archive()).Refusal(); err != nil {
		return err
	}
	if !n.health.hasFinalRole(n.id) {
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
	if n.Do(ctx, &ping) == nil {
		n.health.awaitMembers(ctx, progress{State: ping.Index})
	}
}

// Drain is the first step of a graceful stop. The node turns unready and tells
// its peers, but goes on serving.
func (n *Node) Drain() {
	n.leaving.Store(true)
	n.health.refresh(n.ctx)
}

// Close hands leadership over, if this node has it, and stops. The node stays a
// voter: if each one left, a cluster that was stopped node by node would shrink
// to its last, and could not start without that one.
func (n *Node) Close() {
	n.leaving.Store(true)
	// This comes last because a leader that has handed over can be elected again
	// if it lingers.
	for tries := 0; tries < 3 && n.raft.State() == raft.Leader; tries++ {
		n.health.refresh(n.ctx)
		_ = n.elections.handOver(n.elections.transferTargets()) // failing that, the others elect one
	}
	n.kill()
}

// kill stops the node with no courtesy to its peers' requests.
func (n *Node) kill() {
	n.cancel()
	<-n.withdrawn
	n.mux.Close()
	n.running.Wait()
	n.store.Close()
}

// State returns this node's copy of the state, which may be stale.
func (n *Node) State() *fsm.State { return n.state }

// Limits returns the limits that hold while this node leads.
func (n *Node) Limits() fsm.Limits { return n.config.Limits }

// GossipAddr returns the address that other nodes can join.
func (n *Node) GossipAddr() string { return n.gossip.Addr() }
