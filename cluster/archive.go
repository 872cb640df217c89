package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// This file joins the node to its keeper of the archive, in cluster/archive.

// ArchiveStatus says how far the archive protects the cluster.
type ArchiveStatus = archive.Status

// Archive describes the archive, as of the call.
func (n *Node) Archive(ctx context.Context) (ArchiveStatus, error) {
	if err := n.CatchUp(ctx); err != nil {
		return ArchiveStatus{}, err
	}
	n.peers.Refresh(ctx)
	return n.keeper.Status(n.archiveProblems()), nil
}

func (n *Node) archiveProblems() []string {
	leader := n.raft.LeaderID()
	if leader == n.id {
		return archive.Problems(n.state.Archive(), n.keeper.Trouble())
	}
	return archive.Problems(n.state.Archive(), n.peers.Peer(leader).ArchiveTrouble)
}

// EnableArchive sets horizons where the generators stand, and returns once the archive has them.
func (n *Node) EnableArchive(ctx context.Context) (ArchiveStatus, error) {
	return n.switchArchive(ctx, request{Op: opEnableArchive})
}

// DisableArchive tells the archive that it can no longer be trusted, and lifts the
// horizons. With force it lifts them even if the archive cannot be told.
func (n *Node) DisableArchive(ctx context.Context, force bool) (ArchiveStatus, error) {
	return n.switchArchive(ctx, request{Op: opDisableArchive, Force: force})
}

func (n *Node) switchArchive(ctx context.Context, req request) (ArchiveStatus, error) {
	// This also refuses a cluster whose format has no archive, and whose leader may not know the request.
	if _, err := n.proposer.encode(ctx, new(fsm.NoteArchive)); err != nil {
		return ArchiveStatus{}, err
	}
	if _, err := n.askLeader(ctx, req); err != nil {
		return ArchiveStatus{}, err
	}
	return n.Archive(ctx)
}

// HasCluster reports whether a cluster has ever used the archive. Without an archive it is false.
func (c ArchiveConfig) HasCluster(ctx context.Context) (bool, error) {
	if err := c.check(); err != nil || c.Store == nil {
		return false, err
	}
	return archive.HasCluster(ctx, c.Store)
}

// openArchive makes the node's keeper, and refuses a store that can never be safe.
func (n *Node) openArchive() error {
	c := &n.config
	n.keeper = archive.New(archive.Config{
		Store: c.Archive.Store, BackupEvery: c.Archive.BackupEvery, Backups: c.Archive.Backups,
		Host: archiveHost{n}, State: n.state, Logs: n.logs, Now: c.Now, Random: func() uint64 { return randomNumber(c.Random) },
	})
	reached, err := n.keeper.CheckStore(n.ctx, c.DataDir, n.store.Identity().Archive)
	if err != nil {
		return fmt.Errorf("--archive: %w", err)
	}
	if reached {
		n.store.Update(func(i *store.Identity) { i.Archive = n.keeper.URL() })
	}
	return nil
}

// watchArchive stops the node once the state says that a restore has taken the archive over.
func (n *Node) watchArchive() {
	if successor := n.keeper.Watch(n.ctx); successor != "" {
		// Otherwise a member could be left without a majority, and never hear why.
		n.awaitMembers(n.ctx, consensus.Progress{State: n.state.Index()})
		n.standing.Become(standing.Replaced(successor))
	}
}

// admit has the keeper decide whether a new leader must first ask the archive. It reports whether the leadership can go on.
func (n *Node) admit(l *leadership) bool {
	req := request{Op: opVouch, Term: l.term, Unclaimed: n.health.trace.BeginAsking(l.term), JournalSince: n.state.Archive().JournalSince}
	first, err := l.archive.Admit(func() archive.Electors { return n.electors.ask(l.ctx, req) })
	if replaced, ok := errors.AsType[*archive.Replaced](err); ok {
		n.standing.Become(standing.Replaced(replaced.Successor))
	} else if err != nil {
		n.standing.Become(standing.Halted(err))
	} else if first != nil {
		err = l.commitAlone(first)
	}
	if cmp.Or(err, l.ctx.Err()) != nil {
		return false
	}
	n.electors.admittedIn = l.term
	return true
}

func (n *Node) answerArchive(req request) response {
	var err error
	switch req.Op {
	case opReadArchive:
		if err := n.keeper.ReadProbe(n.ctx, req.Target); err != nil {
			return refuse(problem.New(problem.ArchiveBehind, "%v", err))
		}
	case opTryArchive:
		err = n.keeper.Try(n.ctx)
	case opEnableArchive:
		err = n.keeper.Enable()
	default:
		err = n.keeper.Disable(req.Force)
	}
	if errors.Is(err, archive.ErrNotLeading) {
		return response{Again: true}
	} else if err != nil {
		return refuse(err)
	}
	return response{Overview: new(Overview)}
}

// archiveHost is the node as its keeper sees it.
type archiveHost struct{ node *Node }

func (h archiveHost) Cluster() (id string, predecessors []string) {
	identity := h.node.store.Identity()
	return identity.Cluster, identity.Predecessors
}

func (h archiveHost) Members() (ids []string) {
	for _, m := range h.node.raft.Members() {
		ids = append(ids, m.ID)
	}
	return ids
}

func (h archiveHost) Unclaimed() map[string]peers.Start { return h.node.health.trace.Unclaimed() }

func (h archiveHost) Backup(savedMS int64) (backup archive.Backup, err error) {
	view := h.node.state.View()
	backup.Index = view.Index()
	backup.ReadCloser, backup.Size, err = h.node.saved(savedMS).EncodeView(view)
	return backup, err
}

func (h archiveHost) Entry(index uint64) ([]byte, error) {
	var entry raft.Log
	if err := h.node.store.GetLog(index, &entry); err != nil || entry.Type != raft.LogCommand {
		return nil, err
	}
	return entry.Data, nil
}

func (h archiveHost) ClockSkewMS() int64 {
	if skewMS, known := h.node.peers.Clocks().Skew(h.node.id); known {
		return skewMS
	}
	return 0
}

func (h archiveHost) AskVoters(ctx context.Context, probe string) error {
	all := h.node.raft.Members()
	read, refusals := h.ask(ctx, all.Voters().Without(h.node.id), request{Op: opReadArchive, Target: probe})
	if len(refusals) == 0 && len(read)+1 < all.Quorum() {
		return errors.New("too few of them have answered")
	}
	return cmp.Or(refusals...)
}

func (h archiveHost) HandOver(ctx context.Context) bool {
	able, _ := h.ask(ctx, members.Successors(h.node.peers.View()), request{Op: opTryArchive})
	l := h.node.proposer.route.Load().leadership
	return ctx.Err() == nil && l != nil && l.handOver(h.node.elections, able) == nil
}

// ask returns the members that have done a request, and the refusals of those that cannot reach the archive.
func (h archiveHost) ask(ctx context.Context, asked peers.Members, req request) (done peers.Members, refusals []error) {
	answers := make([]*response, len(asked))
	var all sync.WaitGroup
	for i, m := range asked {
		all.Go(func() {
			if res, err := h.node.control.call(ctx, m.Address, req, archive.CallLimit); err == nil {
				answers[i] = &res
			}
		})
	}
	all.Wait()
	for i, res := range answers {
		if res != nil && res.Refusal == nil {
			done = append(done, asked[i])
		} else if res != nil && res.Refusal.Code == problem.ArchiveBehind {
			refusals = append(refusals, fmt.Errorf("%s cannot: %s", asked[i].Name(), res.Refusal.Detail))
		}
	}
	return done, refusals
}
