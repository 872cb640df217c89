package cluster

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/clock"
	"github.com/ticketd/ticketd/internal/version"
	"github.com/ticketd/ticketd/transport"
)

const (
	surveyInterval = 500 * time.Millisecond
	surveyTimeout  = time.Second
	// maxLag is how many entries a node may be behind and still count as caught up.
	maxLag = 256
)

// A report is what one node tells another about itself.
type report struct {
	Cluster string `json:"cluster"`
	Boot    uint64 `json:"boot"`
	Version string `json:"version"`
	NowMS   int64  `json:"now_ms"`
	Applied uint64 `json:"applied"`
	Member  bool   `json:"member"` // by its own log
	Leaving bool   `json:"leaving,omitempty"`
	Removed bool   `json:"removed,omitempty"`
	// YouAreRemoved is the one thing that it says about the other.
	YouAreRemoved bool `json:"you_are_removed,omitempty"`
	// Predecessors are passed on, so that any member can stop a replaced cluster's nodes.
	Predecessors []string `json:"predecessors,omitempty"`

	// The first release sends none of these four.
	Format    fsm.Format `json:"format,omitempty"`     // its cluster's
	MaxFormat fsm.Format `json:"max_format,omitempty"` // the newest that it knows
	WriteMS   int64      `json:"write_ms,omitempty"`   // how long its disk takes for a write
	Namesakes []string   `json:"namesakes,omitempty"`  // see store.Identity

	// While it has no cluster: its --bootstrap-expect, and either whom it sees or
	// which of its seeds are silent. Nobody founds a cluster with a node that does
	// not say whom it sees, not even a release that knows nothing of SilentSeeds.
	Expect      int      `json:"expect,omitempty"`
	Sees        []string `json:"sees,omitempty"`
	SilentSeeds []string `json:"silent_seeds,omitempty"`
}

// survey is what this node knows of its peers at first hand. Gossip takes
// seconds to notice a failure, and knows nothing of lag or clocks.
type survey struct {
	mu    sync.Mutex
	peers map[string]*peer
}

type peer struct {
	report             // the last one
	heard    time.Time // when that was written, on this node's monotonic clock
	alive    bool      // it answered the last poll
	silent   bool      // the last poll timed out
	caughtUp bool
	leftBoot uint64 // the last boot that said goodbye

	polling chan struct{} // closed when the poll under way ends; nil if there is none
}

// peer returns a copy of what is known of a node.
func (s *survey) peer(id string) peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.peers[id]; p != nil {
		return *p
	}
	return peer{}
}

func (n *Node) alive(m member) bool {
	p := n.survey.peer(m.id)
	return m.id == n.id || p.alive && !p.Removed
}

func (n *Node) report(to string) *report {
	// Under this lock a founder looks at its peers for the last time; see found.
	n.joining.Lock()
	defer n.joining.Unlock()
	identity, members := n.store.Identity(), n.members()
	_, lastWrite, writeUnderWay := n.store.WriteTimes()
	r := &report{
		Cluster: identity.Cluster, Boot: identity.Boots, Version: version.String(), NowMS: clock.Now().UnixMilli(),
		Applied: n.raft.AppliedIndex(), Member: members.has(n.id), Leaving: n.leaving.Load(), Removed: n.removed.Load(),
		// Until its removal is committed, the next leader may need the node for a majority.
		YouAreRemoved: n.state.Expelled(to) && !members.has(to) && !n.machine.committed.Load().has(to),
		Predecessors:  identity.Predecessors, Namesakes: identity.Namesakes,
		Format: identity.Format, MaxFormat: fsm.NewestFormat, WriteMS: max(lastWrite, writeUnderWay).Milliseconds(),
	}
	if r.Cluster == "" {
		if r.Expect, r.SilentSeeds = n.config.BootstrapExpect, *n.silentSeeds.Load(); len(r.SilentSeeds) == 0 {
			r.Sees = n.sees()
		}
	}
	return r
}

// hear acts on a report, whether this node asked for it or not.
func (n *Node) hear(from string, r report) {
	n.noteNamesake(from)
	if r.Cluster != n.clusterID() {
		return
	}
	if r.Cluster != "" {
		n.learnFormat(r.Format)
	}
	if len(r.Predecessors) > len(n.store.Identity().Predecessors) {
		n.store.Update(func(i *store.Identity) { i.Predecessors = r.Predecessors })
	}
	if r.YouAreRemoved && !n.removed.Load() {
		n.store.Update(func(i *store.Identity) { i.Removed = true })
		n.stopServing()
	}
	n.survey.mu.Lock()
	defer n.survey.mu.Unlock()
	if p := n.survey.peers[from]; p != nil && r.Leaving {
		p.leftBoot = r.Boot
	}
}

func (n *Node) surveyPeers() {
	for sleep(n.ctx, surveyInterval) {
		n.refresh(n.ctx)
		n.rememberPeers()
	}
}

// refresh polls every member, and every other node that gossip knows. It waits
// for the answers, but not for a node that let its last poll time out.
func (n *Node) refresh(ctx context.Context) {
	// A poll that is under way may have been answered before this call.
	for _, poll := range n.poll(false) {
		waitFor(ctx, poll)
	}
	for _, poll := range n.poll(true) {
		waitFor(ctx, poll)
	}
}

func waitFor(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// poll returns the polls that are worth waiting for, after starting new ones if asked to.
func (n *Node) poll(start bool) (polls []chan struct{}) {
	targets := map[string]transport.Address{}
	for _, m := range n.gossip.Present() {
		targets[m.ID] = transport.NewAddress(m.ID, m.RaftAddr)
	}
	for _, m := range n.members() {
		targets[m.id] = m.address
	}
	delete(targets, n.id)

	n.survey.mu.Lock()
	defer n.survey.mu.Unlock()
	for id := range n.survey.peers {
		if targets[id] == "" {
			delete(n.survey.peers, id)
			n.control.Forget(id)
			n.probes.Forget(id)
		}
	}
	for id, address := range targets {
		p := n.survey.peers[id]
		if p == nil {
			p = new(peer)
			n.survey.peers[id] = p
		}
		if start && p.polling == nil && n.ctx.Err() == nil {
			p.polling = make(chan struct{})
			n.running.Go(func() { n.pollOne(id, address, p) })
		}
		if p.polling != nil && !p.silent {
			polls = append(polls, p.polling)
		}
	}
	return polls
}

func (n *Node) pollOne(id string, address transport.Address, p *peer) {
	committed, own, asked := n.raft.CommitIndex(), n.report(id), time.Now()
	res, err := n.call(n.ctx, address, request{Op: opReport, Report: own}, surveyTimeout)
	answered := err == nil && res.Report != nil
	heard := asked.Add(time.Since(asked) / 2)
	if answered && n.ctx.Err() == nil {
		n.hear(id, *res.Report)
	}

	n.survey.mu.Lock()
	defer n.survey.mu.Unlock()
	p.alive, p.silent = answered, errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	if answered {
		if p.Boot > 0 && res.Report.Boot > p.Boot {
			n.mux.PeerRestarted(id)
		}
		p.report, p.heard = *res.Report, heard
	}
	p.caughtUp = answered && p.Member && p.Applied+maxLag >= committed
	close(p.polling)
	p.polling = nil
}

// rememberPeers stores where the members are, so that after a restart this node
// can find them even if its --join addresses are gone.
func (n *Node) rememberPeers() {
	members := n.members()
	n.gossip.Prune(members.has)
	var peers []gossip.Member
	for _, m := range members.without(n.id) {
		if known, ok := n.gossip.Find(m.id); ok {
			peers = append(peers, known)
		}
	}
	if !slices.Equal(peers, n.store.Identity().Peers) {
		n.store.Update(func(i *store.Identity) { i.Peers = peers })
	}
}
