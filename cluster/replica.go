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
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// A replica is what all parts of a node work on: its instance of Raft, its copy of
// the state, its data directory and its connections.
type replica struct {
	config  Config
	id      string
	address transport.Address
	logs    *logs
	opened  time.Time

	state   *fsm.State
	machine *machine
	store   *store.Store
	raft    *raft.Raft
	pace    pace

	reconfiguring sync.Mutex

	mux             *transport.Mux
	peerNet         raft.Transport
	control, probes *transport.Caller
	gossip          *gossip.Gossip
	gossipChanged   chan struct{}

	archiveTrouble atomic.Pointer[string] // why this node, as leader, cannot keep the archive; nil if it can

	seedsAsked atomic.Bool
	rivalry    atomic.Pointer[problem.Error] // why this node serves nothing for now; see checkRivals

	oldCalls oldCalls
	refusal  atomic.Pointer[problem.Error] // why this node serves nothing; nil while it serves

	fault atomic.Pointer[store.Fault] // nil unless that is the reason

	// A node with a fault counts as removed, which every release takes to mean out of service.
	leaving, removed atomic.Bool
	ctx              context.Context // ends when the node is removed or closed
	cancel           context.CancelFunc
	running          sync.WaitGroup
	withdrawn        chan struct{} // closed when Raft has been told to stop, and gossip has
}

// Format returns the cluster's format, as far as this node knows.
func (r *replica) Format() fsm.Format { return r.store.Format() }

func (r *replica) clusterID() string { return r.store.Identity().Cluster }

func (r *replica) leaderID() string {
	_, id := r.raft.LeaderWithID()
	return string(id)
}

func (r *replica) leads(term uint64) bool {
	return r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}

// reconfigure makes changes to Raft's settings, one after the other.
func (r *replica) reconfigure(changes ...func(*raft.ReloadableConfig)) {
	r.reconfiguring.Lock()
	defer r.reconfiguring.Unlock()
	for _, change := range changes {
		config := r.raft.ReloadableConfig()
		change(&config)
		if err := r.raft.ReloadConfig(config); err != nil {
			r.logs.warn("could not change Raft's settings", "error", err)
		}
	}
}

// members returns the latest configuration that this node knows.
func (r *replica) members() members {
	return membersOf(r.raft.GetConfiguration().Configuration().Servers)
}

// sees returns the IDs of the nodes that gossip takes to be running, in order.
func (r *replica) sees() []string { return idsOf(r.gossip.Present()) }

func idsOf(nodes []gossip.Member) []string {
	var ids []string
	for _, m := range nodes {
		ids = append(ids, m.ID)
	}
	return ids
}

// progress is how far a node has come, as two log indexes.
type progress struct {
	State uint64 `json:"state,omitempty"` // of the last command that it has applied
	Log   uint64 `json:"log,omitempty"`   // of the last entry that it has stored
}

// reach waits until this node has come that far.
func (r *replica) reach(ctx context.Context, goal progress) bool {
	for r.state.Index() < goal.State || r.raft.LastIndex() < goal.Log {
		if r.ctx.Err() != nil || !sleep(ctx, 2*time.Millisecond) {
			return false
		}
	}
	return true
}

// Serving returns an error if this node must serve nothing, not even from its
// memory, as when it has been removed.
func (r *replica) Serving() error {
	if refusal := r.refusal.Load(); refusal != nil {
		return refusal
	}
	if rivalry := r.rivalry.Load(); rivalry != nil {
		return rivalry
	}
	return nil
}

// refuseAll makes Serving fail from now on. The first reason stands.
func (r *replica) refuseAll(reason error) {
	r.refusal.CompareAndSwap(nil, problem.From(problem.New(problem.NoQuorum, "%v", reason)))
}

// withdraw ends this node's part in Raft and gossip, once it is removed or closed.
func (r *replica) withdraw() {
	<-r.ctx.Done()
	stopped := r.raft.Shutdown()
	r.gossip.Close()
	close(r.withdrawn)
	_ = stopped.Error() // it only waits
}

// stopServing ends the service of a node that has been removed, or has a fault. It stays up to say so.
func (r *replica) stopServing(reason error) {
	r.refuseAll(reason)
	if !r.removed.Swap(true) {
		r.config.Logger.Warn(r.Serving().Error())
		r.cancel()
	}
}
