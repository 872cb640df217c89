package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/disk"
	"github.com/ticketd/ticketd/internal/version"
	"github.com/ticketd/ticketd/transport"
)

const (
	pollInterval = 500 * time.Millisecond
	pollTimeout  = time.Second
	// unreachableAfter is how long a peer may fail to reach this node before that is a warning.
	unreachableAfter = 5 * time.Second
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
	// YouAreRemoved is about the other, as is OfYou.
	YouAreRemoved bool `json:"you_are_removed,omitempty"`
	// Predecessors are passed on, so that any member can stop a replaced cluster's nodes.
	Predecessors []string `json:"predecessors,omitempty"`

	// The first release sends none of these four.
	Format    fsm.Format `json:"format,omitempty"`     // its cluster's
	MaxFormat fsm.Format `json:"max_format,omitempty"` // the newest that it knows
	WriteMS   int64      `json:"write_ms,omitempty"`   // how long its disk takes for a write
	Namesakes []string   `json:"namesakes,omitempty"`  // see store.Identity

	Room Room `json:"room,omitzero"`

	Placement
	RESPAddr       string  `json:"resp_addr,omitempty"` // the first release does not say
	CannotReachYou bool    `json:"cannot_reach_you,omitempty"`
	ArchiveTrouble *string `json:"archive_trouble,omitempty"` // only from a leader

	// By these, which the first release lacks too, nodes find their own faults.
	Nonce      uint64      `json:"nonce,omitempty"` // see run
	RaftAddr   string      `json:"raft_addr,omitempty"`
	Checkpoint checkpoint  `json:"checkpoint,omitzero"`
	OfYou      testimony   `json:"of_you,omitzero"`
	Fault      store.Fault `json:"fault,omitzero"`

	// While it has no cluster: its --bootstrap-expect, and either whom it sees or
	// which of its seeds are silent. Nobody founds a cluster with a node that does
	// not say whom it sees, not even a release that knows nothing of SilentSeeds.
	Expect      int      `json:"expect,omitempty"`
	Sees        []string `json:"sees,omitempty"`
	SilentSeeds []string `json:"silent_seeds,omitempty"`
}

// health is what this node knows of its peers at first hand, and tells them of
// itself. Gossip takes seconds to notice a failure, and knows nothing of lag or clocks.
type health struct {
	*replica
	silentSeeds atomic.Pointer[[]string] // the addresses of --join that have not answered
	joining     disk.Mutex               // held while this node takes a cluster ID
	witness     witness

	mu       sync.Mutex
	peers    map[string]*peer
	frontier frontier
}

type peer struct {
	report             // the last one
	heard    time.Time // when that was written, on this node's monotonic clock
	alive    bool      // it answered the last poll
	silent   bool      // the last poll timed out
	lags     bool      // it has not applied what was committed lagLimit before the last poll
	caughtUp bool
	leftBoot uint64 // the last boot that said goodbye
	// unreachedSince is from when all its answers have said that it cannot reach this node.
	unreachedSince time.Time

	polling chan struct{} // closed when the poll under way ends; nil if there is none
}

// peer returns a copy of what is known of a node.
func (h *health) peer(id string) peer {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.peers[id]; p != nil {
		return *p
	}
	return peer{}
}

func (h *health) alive(m member) bool {
	p := h.peer(m.id)
	return m.id == h.id || p.alive && !p.Removed
}

func (h *health) report(to string) *report {
	// Under this lock a founder looks at its peers for the last time; see found.
	h.joining.Lock()
	defer h.joining.Unlock()
	identity, members := h.store.Identity(), h.members()
	_, lastWrite, writeUnderWay := h.store.WriteTimes()
	r := &report{
		Cluster: identity.Cluster, Boot: identity.Boots, Version: version.String(), NowMS: h.config.Now().UnixMilli(),
		Applied: h.raft.AppliedIndex(), Member: members.has(h.id), Leaving: h.leaving.Load(), Removed: h.removed.Load(),
		// Until its removal is committed, the next leader may need the node for a majority.
		YouAreRemoved: h.state.Expelled(to) && !members.has(to) && !h.machine.committed.Load().has(to),
		Predecessors:  replaced(identity), Namesakes: identity.Namesakes,
		Format: identity.Format, MaxFormat: h.config.MaxFormat, WriteMS: max(lastWrite, writeUnderWay).Milliseconds(),
		Placement: h.config.Placement, CannotReachYou: !h.peer(to).alive, ArchiveTrouble: h.archiveTrouble.Load(), RESPAddr: h.config.RESPAddr,
		Nonce: h.witness.nonce, Checkpoint: h.machine.hashes.latest(), Fault: h.ownFault(), Room: h.store.Room(),
	}
	_, r.RaftAddr = h.address.Split()
	r.OfYou, _ = h.witness.of(to)
	if r.Cluster == "" {
		if r.Expect, r.SilentSeeds = h.config.BootstrapExpect, *h.silentSeeds.Load(); len(r.SilentSeeds) == 0 {
			r.Sees = idsOf(h.possibleFounders())
		}
	}
	return r
}

// hear acts on a report, whether this node asked for it or not.
func (h *health) hear(from string, r report) {
	h.noteNamesake(from)
	if r.Cluster != h.clusterID() {
		return
	}
	h.checkPast(from, r)
	h.compareHashes(from, r.Checkpoint)
	if r.Cluster != "" {
		h.learnFormat(r.Format)
	}
	if len(r.Predecessors) > len(h.store.Identity().Predecessors) {
		h.store.Update(func(i *store.Identity) { i.Predecessors = r.Predecessors })
	}
	if r.YouAreRemoved && !h.removed.Load() {
		h.store.Update(func(i *store.Identity) { i.Removed = true })
		h.stopServing(errRemoved)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.peers[from]; p != nil && r.Leaving {
		p.leftBoot = r.Boot
	}
}

func (h *health) pollPeers() {
	for pause := time.Duration(0); sleep(h.ctx, pause); pause = pollInterval {
		h.refresh(h.ctx)
		h.rememberPeers()
		h.noteGrowth()
		for _, warning := range h.reachWarnings() {
			h.logs.warn(warning)
		}
	}
}

// reachWarnings names the peers that answer this node, but cannot call it.
func (h *health) reachWarnings() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var names []string
	for id, p := range h.peers {
		if !p.unreachedSince.IsZero() && p.heard.Sub(p.unreachedSince) >= unreachableAfter {
			names = append(names, nameOf(id))
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	_, hostPort := h.address.Split()
	return []string{fmt.Sprintf("%s cannot reach %s at its advertised address, %s; check its --advertise, and firewalls", strings.Join(names, ", "), nameOf(h.id), hostPort)}
}

// refresh polls every member, and every other node that gossip knows. It waits
// for the answers, but not for a node that let its last poll time out.
func (h *health) refresh(ctx context.Context) {
	// A poll that is under way may have been answered before this call, so let those end first.
	for _, startNew := range []bool{false, true} {
		for _, done := range h.poll(startNew) {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
}

// poll returns the polls that are worth waiting for, after starting new ones if asked to.
func (h *health) poll(start bool) (polls []chan struct{}) {
	targets := map[string]transport.Address{}
	for _, m := range h.gossip.Present() {
		targets[m.ID] = transport.NewAddress(m.ID, m.RaftAddr)
	}
	for _, m := range h.members() {
		targets[m.id] = m.address
	}
	delete(targets, h.id)

	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.peers {
		if targets[id] == "" {
			delete(h.peers, id)
			h.control.Forget(id)
			h.probes.Forget(id)
		}
	}
	for id, address := range targets {
		p := h.peers[id]
		if p == nil {
			p = new(peer)
			h.peers[id] = p
		}
		if start && p.polling == nil && h.ctx.Err() == nil {
			p.polling = make(chan struct{})
			h.running.Go(func() { h.pollOne(id, address, p) })
		}
		if p.polling != nil && !p.silent {
			polls = append(polls, p.polling)
		}
	}
	return polls
}

func (h *health) pollOne(id string, address transport.Address, p *peer) {
	committed, own, asked := h.raft.CommitIndex(), h.report(id), time.Now()
	due := h.dueIndex()
	res, err := h.call(h.ctx, address, request{Op: opReport, Report: own}, pollTimeout)
	answered := err == nil && res.Report != nil
	heard := asked.Add(time.Since(asked) / 2)
	h.mu.Lock()
	p.alive, p.silent = answered, errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	if answered {
		if p.Boot > 0 && res.Report.Boot > p.Boot {
			h.mux.PeerRestarted(id)
		}
		p.report, p.heard = *res.Report, heard
	}
	if !answered || !p.CannotReachYou {
		p.unreachedSince = time.Time{}
	} else if p.unreachedSince.IsZero() {
		p.unreachedSince = heard
	}
	p.lags = answered && p.Applied < due
	p.caughtUp = answered && p.Member && !p.Removed && !p.lags && (due > 0 || p.Applied+maxLag >= committed)
	h.mu.Unlock()

	// This comes last because it may wait for the disk, and a leader with a bad one must know who can take over.
	if answered && h.ctx.Err() == nil {
		h.hear(id, *res.Report)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	close(p.polling)
	p.polling = nil
}

// rememberPeers stores where the members are, so that after a restart this node
// can find them even if its --join addresses are gone.
func (h *health) rememberPeers() {
	members := h.members()
	h.gossip.Prune(members.has)
	var peers []gossip.Member
	for _, m := range members.without(h.id) {
		if known, ok := h.gossip.Find(m.id); ok {
			peers = append(peers, known)
		}
	}
	if !slices.Equal(peers, h.store.Identity().Peers) {
		h.store.Update(func(i *store.Identity) { i.Peers = peers })
	}
}

// awaitMembers waits, briefly, until every member that answers has reached the goal.
func (h *health) awaitMembers(ctx context.Context, goal progress) {
	ctx, cancel := context.WithTimeout(ctx, spreadLimit)
	defer cancel()
	var all sync.WaitGroup
	for _, m := range h.members() {
		if m.id != h.id && !h.peer(m.id).silent {
			all.Go(func() { _, _ = h.call(ctx, m.address, request{Op: opReach, Goal: goal}, spreadLimit) })
		}
	}
	h.reach(ctx, goal)
	all.Wait()
}
