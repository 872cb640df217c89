package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/transport"
)

const (
	lookLimit = restore.LookLimit
	// vouchLimit is how long a new leader waits for its voters to vouch for their disks.
	vouchLimit = 500 * time.Millisecond
	// glanceLimit bounds a look at the archive for which requests wait, and which they can do without.
	glanceLimit = time.Second
)

// checkStore refuses an archive that can never be safe. One that is only out of reach
// must not keep a node from starting.
func (a *archiver) checkStore() error {
	if a.archive == nil || ident.IsDrill(a.clusterID()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, archiveTimeout)
	defer cancel()
	if within, _ := objectstore.LiesIn(ctx, a.archive.Store, a.config.DataDir); within {
		return fmt.Errorf("--archive: %s lies in the data directory, and would be lost or rolled back with it; give a place on other storage", a.archive)
	}
	err := objectstore.Check(ctx, a.archive)
	if errors.Is(err, objectstore.ErrUnfit) { // a directory that was mounted in the middle of the test looks so too
		err = objectstore.Check(ctx, a.archive)
	}
	switch {
	case err == nil:
		a.store.Update(func(i *store.Identity) { i.Archive = a.archive.String() })
	case errors.Is(err, objectstore.ErrUnfit), errors.Is(err, objectstore.ErrNoDirectory) && a.store.Identity().Archive != a.archive.String():
		return fmt.Errorf("--archive: %w", err)
	default:
		a.config.Logger.Warn("the archive is out of reach", "error", err)
	}
	return nil
}

// checkEmpty returns why no cluster may be founded on the archive, or nil.
func (a *archiver) checkEmpty() error {
	if a.archive == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(a.ctx, archiveTimeout)
	defer cancel()
	listing, err := a.archive.Survey(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("the archive %s must be seen to be empty: %w", a.archive, err)
	case listing.Generation > 0:
		return fmt.Errorf("the archive %s has a cluster, whose IDs a new one would issue again. If that is lost, run `ticketd archive restore` on one node", a.archive)
	}
	return nil
}

// watch runs on every node. It notes when the node has first caught up, and stops
// the node once the state says that the archive has been taken over.
func (a *archiver) watch() {
	for a.proposer.catchUp(a.ctx) != nil && a.state.Archive().Successor == "" && wait.Sleep(a.ctx, archiveBackoff) {
	}
	a.caughtUpIn.Store(a.raft.CurrentTerm())
	for a.state.Archive().Successor == "" {
		if !wait.Sleep(a.ctx, scanInterval) {
			return
		}
	}
	a.standing.Become(standing.Replaced(a.state.Archive().Successor))
}

// vouchesFor reports whether this node voted for a leader, and had caught up with an
// earlier one since it started. If so, its vote did not come from a rolled-back disk.
func (a *archiver) vouchesFor(leader string, term uint64) bool {
	votedIn, candidate := a.store.Vote()
	votedFor, _ := transport.Address(candidate).Split()
	caughtUpIn := a.caughtUpIn.Load()
	return votedIn == term && votedFor == leader && caughtUpIn > 0 && caughtUpIn < term
}

// admit runs before a new leader serves anything. If disks may have been rolled back, it
// stops all issuing until the archive has been asked. That goes into the state, so that it
// holds for the next leader too. It reports whether the leadership can go on.
func (a *archiver) admit(l *leadership) bool {
	state, event := a.state.Archive(), fsm.ArchiveCheckDue
	switch inUse := state.Mode == fsm.ArchiveEnabled || state.Mode == fsm.ArchiveUnused && a.usable() == nil; {
	case !inUse && state.Unchecked:
		event = fsm.ArchiveAbsent
	case !inUse && a.archive == nil, ident.IsDrill(a.clusterID()), state.Refusal() != nil, a.admittedIn == l.term, a.electedByWarmNodes(l):
		a.admittedIn = l.term
		return true
	case !inUse:
		return a.admitWithoutHorizons(l)
	}
	if l.commitAlone(&fsm.NoteArchive{Event: event}) != nil {
		return false
	}
	a.admittedIn = l.term
	return true
}

// admitWithoutHorizons is admit for a state whose archive is disabled, or whose format has
// none. The disks may have been rolled back to such a time, and the archive would then show it.
// But such a cluster was promised that it does not need the archive, so it goes on if that is silent.
func (a *archiver) admitWithoutHorizons(l *leadership) bool {
	ctx, cancel := context.WithTimeout(l.ctx, glanceLimit)
	defer cancel()
	switch listing, owner, _ := a.look(ctx); {
	case l.ctx.Err() != nil:
		return false
	case slices.Contains(owner.Replaces, a.clusterID()):
		a.standing.Become(standing.Replaced(owner.Cluster))
		return false
	case owner.Cluster != a.clusterID() || a.state.HasMark(listing.LastMark()):
	case a.state.Format() == fsm.FirstFormat: // whose log cannot say so
		err := (&fsm.ArchiveState{RolledBack: true}).Stopped()
		a.standing.Become(standing.Halted(err))
		return false
	case l.commitAlone(&fsm.PlaceMark{Last: listing.LastMark()}) != nil:
		return false
	}
	a.admittedIn = l.term
	return true
}

// electedByWarmNodes reports whether a majority of the voters vouch for this leader.
func (a *archiver) electedByWarmNodes(l *leadership) bool {
	if !a.vouchesFor(a.id, l.term) {
		return false
	}
	all := a.raft.Members()
	others := all.Voters().Without(a.id)
	answers := make(chan bool, len(others))
	for _, m := range others {
		a.running.Go(func() {
			res, _ := a.control.call(l.ctx, m.Address, request{Op: opVouch, Term: l.term}, vouchLimit)
			answers <- res.Vouched
		})
	}
	missing := all.Quorum() - 1
	for left := len(others); missing > 0 && left >= missing; left-- {
		if <-answers {
			missing--
		}
	}
	return missing <= 0
}

// lookIfOverdue runs before requests go into the log. Snowflakes have no horizon to hold
// back a cluster that has been replaced, so a leader that was paused must look for that first.
// It returns the cluster that has taken the archive over, if it finds one.
func (a *archiver) lookIfOverdue(ctx context.Context, nowMS int64, batch []transport.Request) (successor string) {
	if a.archive == nil {
		return ""
	}
	state := a.state.Archive()
	if state.Mode != fsm.ArchiveEnabled || nowMS-max(a.lookedMS.Load(), state.RecordedMS) <= lookLimit.Milliseconds() ||
		!slices.ContainsFunc(batch, func(r transport.Request) bool { return fsm.HandsOutTime(r.Data) }) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	if _, owner, _ := a.look(ctx); slices.Contains(owner.Replaces, a.clusterID()) {
		return owner.Cluster
	}
	a.lookedMS.Store(nowMS)
	return ""
}
