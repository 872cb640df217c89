package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/overview"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/trace"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/version"
	"github.com/ticketd/ticketd/transport"
)

// keptNamesakes is how many other nodes of its name a node remembers.
const keptNamesakes = 8

// health writes this node's reports, and acts on its peers'.
type health struct {
	ctx       context.Context
	id        string
	config    *Config
	logs      *logs.Logs
	standing  *standing.Keeper
	store     *store.Store
	state     *fsm.State
	raft      *consensus.Raft
	control   *control
	gossip    *gossip.Gossip
	peers     *peers.Poller
	discovery *discovery

	archiveTrouble func() *string

	trace      *trace.Trace
	witness    *peers.Witness
	run        peers.Run // this one
	began      time.Time
	startIndex uint64 // the end of the log at that time
}

// own returns what this node says of itself. It never waits for the disk.
func (h *health) own() peers.Report {
	identity, now := h.store.Identity(), h.standing.Now()
	_, lastWrite, writeUnderWay := h.store.WriteTimes()
	r := peers.Report{
		Cluster: identity.Cluster, Boot: h.run.Boot, Nonce: h.run.Nonce, Version: version.String(), Namesakes: identity.Namesakes,
		Format: identity.Format, MaxFormat: h.config.MaxFormat,
		RaftAddr: h.run.RaftAddr, RESPAddr: h.config.RESPAddr, Placement: h.config.Placement, NoArchive: h.config.Archive.Declined,
		Member: h.raft.Members().Has(h.id), Leaving: now.Phase == standing.Leaving, Removed: !now.Votes(), Fault: now.Fault,
		NowMS: h.config.Now().UnixMilli(), Applied: h.raft.AppliedIndex(), Checkpoint: h.raft.Hashes().Latest(),
		WriteMS: max(lastWrite, writeUnderWay).Milliseconds(), Room: h.store.Room(), ArchiveTrouble: h.archiveTrouble(),
	}
	if !identity.Probation {
		r.Predecessors = identity.Predecessors
	}
	if r.Cluster == "" {
		r.Expect = h.config.BootstrapExpect
		r.Sees = members.PossibleFounders(h.gossip.Present())
		r.LacksArchive = h.config.Archive.CheckFounding() != nil
		r.SilentSeeds = *h.discovery.silentSeeds.Load()
	}
	return r
}

// report adds what this node knows of the receiver.
func (h *health) report(to string) *peers.Report {
	// Under this lock a founder looks at its peers for the last time; see discovery.found.
	h.discovery.joining.Lock()
	defer h.discovery.joining.Unlock()
	r := h.own()
	// Until its removal is committed, the next leader may need the node for a majority.
	r.YouAreRemoved = h.state.Expelled(to) && !h.raft.Members().Has(to) && !h.raft.CommittedMembers().Has(to)
	r.CannotReachYou = !h.peers.Peer(to).Answers
	r.OfYou, _ = h.witness.Of(to)
	h.trace.Tell(&r)
	return &r
}

// trade sends a node this one's report, and returns its answer.
func (h *health) trade(ctx context.Context, to transport.Address) (peers.Report, error) {
	id, _ := to.Split()
	res, err := h.control.call(ctx, to, request{Op: opReport, Report: h.report(id)}, peers.PollTimeout)
	if res.Report == nil {
		return peers.Report{}, cmp.Or(err, errors.New("the answer holds no report"))
	}
	return *res.Report, err
}

// hear acts on a report, whether this node asked for it or not.
func (h *health) hear(from string, r peers.Report) {
	h.noteNamesake(from)
	identity := h.store.Identity()
	if r.Cluster != identity.Cluster {
		return
	}
	h.checkPast(from, r)
	h.compareHashes(from, r.Checkpoint)
	if r.Cluster != "" {
		h.raft.LearnFormat(r.Format)
	}
	if len(r.Predecessors) > len(identity.Predecessors) {
		h.store.Update(func(i *store.Identity) { i.Predecessors = r.Predecessors })
	}
	if r.YouAreRemoved {
		h.standing.Become(standing.Removed())
	}
	if r.Leaving {
		h.peers.NoteGoodbye(from, r.Boot)
	}
}

// noteNamesake remembers another node of this one's name. Two nodes that run at the same time are not one node before and after a wipe.
func (h *health) noteNamesake(id string) {
	if id == h.id || ident.NameOf(id) != ident.NameOf(h.id) || slices.Contains(h.store.Identity().Namesakes, id) {
		return
	}
	h.store.Update(func(i *store.Identity) {
		if !slices.Contains(i.Namesakes, id) {
			i.Namesakes = append([]string{id}, i.Namesakes[:min(len(i.Namesakes), keptNamesakes-1)]...)
		}
	})
}

// checkPast compares this node with what a report says of it, and remembers the sender's run.
func (h *health) checkPast(from string, r peers.Report) {
	if from == h.id {
		if r.Nonce != h.run.Nonce {
			h.stopAsCopy(r.RaftAddr)
		}
		return
	}
	if copied, lost := r.OfYou.Against(h.run, h.startIndex); copied != nil {
		h.stopAsCopy(copied.RaftAddr)
	} else if lost > 0 {
		h.standing.Become(standing.Faulty(standing.RolledBack, "%s knows that it had stored log entry %d, and it started with a log "+
			"that ends at %d: its data directory was rolled back, or is an old copy", ident.NameOf(from), lost, h.startIndex))
	}
	if h.standing.Now().Votes() {
		h.trace.Hear(from, r)
	}
	h.witness.NoteRun(h.raft.Members(), from, r)
}

// stopAsCopy stops this node, and the other copy too if it can be reached. Each may
// have confirmed entries or cast votes that the other knows nothing of.
func (h *health) stopAsCopy(otherAddr string) {
	stopped := h.standing.Become(standing.Faulty(standing.Copied,
		"another process has run as this node, at %.100q: its data directory was copied, or rolled back to an older copy", otherAddr))
	if stopped {
		h.control.Forget(h.id) // connections to this very process
		_, _ = h.trade(context.Background(), transport.NewAddress(h.id, otherAddr))
	}
}

// watchForCopies finds a copy through gossip, which needs no peer that remembers runs.
func (h *health) watchForCopies() {
	select {
	case other := <-h.gossip.Copies():
		h.stopAsCopy(other.RaftAddr)
	case <-h.ctx.Done():
	}
}

// compareHashes stops this node if a majority of the voters differ from it.
func (h *health) compareHashes(from string, theirs peers.Checkpoint) {
	if theirs.Hash == 0 {
		return // the first format has none
	}
	hashes, all := h.raft.Hashes(), h.raft.Members()
	hashes.Compare(all, from, theirs)
	if !hashes.Differs(from) {
		return
	}
	if others := h.peers.View().Differing(); len(others.Voters()) >= all.Quorum() {
		h.standing.Become(standing.Faulty(standing.Diverged, "by log entry %d it had applied something else than a majority of "+
			"the voters (%s), as after a rolled-back disk or with faulty memory", hashes.Latest().Index, others.Voters().Names()))
	} else if len(others) > 0 {
		h.logs.Warn("this node has applied something else than " + others.Names())
	}
}

// mayVote holds back a vote, just after the start, until the candidate has had the time
// to tell this node of its past. A rolled-back node could elect one that lacks grants.
func (h *health) mayVote(candidate raft.ServerID) bool {
	for h.raft.Members().Has(string(candidate)) && time.Since(h.began) < peers.PollTimeout {
		if _, heard := h.witness.Of(string(candidate)); heard || !wait.Sleep(h.ctx, time.Millisecond) {
			break
		}
	}
	return h.standing.Now().Votes()
}

func (h *health) pollPeers() {
	for pause := time.Duration(0); wait.Sleep(h.ctx, pause); pause = peers.PollInterval {
		h.peers.Refresh(h.ctx)
		v := h.peers.View()
		rememberMembers(h.store, v)
		h.gossip.Prune(v.Members.Has)
		for _, warning := range overview.Unreachable(v) {
			h.logs.Warn(warning)
		}
	}
}

// rememberMembers stores where the members are, so that after a restart this node can find them even if
// its --join addresses are gone. It also stores that the cluster has grown, which ends the search for rivals.
func rememberMembers(s *store.Store, v peers.View) {
	var others []gossip.Member
	for _, m := range v.Members.Without(v.Self) {
		if known := v.Peers[m.ID].Gossip; known.ID != "" {
			others = append(others, known)
		}
	}
	identity, grown := s.Identity(), len(v.Members.Voters()) > 1
	if !slices.Equal(others, identity.Peers) || grown && !identity.Grown {
		s.Update(func(i *store.Identity) { i.Peers, i.Grown = others, i.Grown || grown })
	}
}
