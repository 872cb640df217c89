package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/transport"
)

// A Node is this process's part in a cluster.
type Node struct {
	config  Config
	id      string
	address transport.Address
	logs    *logs

	state   *fsm.State
	machine *machine
	store   *store.Store
	mux     *transport.Mux
	peerNet raft.Transport
	control *transport.Caller
	probes  *transport.Caller
	raft    *raft.Raft
	gossip  *gossip.Gossip
	survey  survey

	route         atomic.Pointer[route]
	inFlight      atomic.Int64
	leaving       atomic.Bool
	removed       atomic.Bool
	silentSeeds   atomic.Pointer[[]string] // the addresses of --join that have not answered
	opened        time.Time
	logTurn       chan struct{} // held while an entry is written, or the lead is handed over
	gossipChanged chan struct{}
	joining       sync.Mutex // held while this node takes a cluster ID

	ctx     context.Context // ends when the node is removed or closed
	cancel  context.CancelFunc
	running sync.WaitGroup
	// withdraw ends this node's part in Raft and gossip.
	withdraw func() raft.Future
}

// Drain is the first step of a graceful stop. The node turns unready and tells
// its peers, but goes on serving.
func (n *Node) Drain() {
	n.leaving.Store(true)
	n.refresh(n.ctx)
}

// Close hands leadership over, if this node has it, and stops. The node stays a
// voter: if each one left, a cluster that was stopped node by node would shrink
// to its last, and could not start without that one.
func (n *Node) Close() {
	n.leaving.Store(true)
	// This comes last because a leader that has handed over can be elected again
	// if it lingers (hashicorp/raft#696).
	for tries := 0; tries < 3 && n.raft.State() == raft.Leader; tries++ {
		n.refresh(n.ctx)
		_ = n.handOver(n.transferTargets()) // failing that, the others elect one
	}
	n.kill()
}

// kill stops the node with no courtesy to its peers' requests.
func (n *Node) kill() {
	stopped := n.withdraw()
	n.mux.Close()
	_ = stopped.Error() // it only waits
	n.running.Wait()
	n.store.Close()
}

// State returns this node's copy of the state, which may be stale.
func (n *Node) State() *fsm.State { return n.state }

// GossipAddr returns the address that other nodes can join.
func (n *Node) GossipAddr() string { return n.gossip.Addr() }

// Format returns the cluster's format, as far as this node knows.
func (n *Node) Format() fsm.Format { return n.store.Format() }

func (n *Node) clusterID() string { return n.store.Identity().Cluster }

func (n *Node) leaderID() string {
	_, id := n.raft.LeaderWithID()
	return string(id)
}

func (n *Node) leads(term uint64) bool {
	return n.raft.State() == raft.Leader && n.raft.CurrentTerm() == term
}
