// Package trace tells a node's clean stop from an old copy of one.
//
// A copy of a cleanly stopped data directory says that it stopped cleanly for ever, whatever its node has confirmed
// since. With a voter that lags, it could elect a leader that lacks grants and sees no need to jump.
//
// So a clean stop counts only if the next run claims its start in the archive at once, where a copy would claim the
// same. A run that cannot do so counts as one after a crash. Before it confirms an entry, it must also leave a trace
// that gives a copy away, in one of three ways:
//
//   - The archive comes back, and the run claims its start.
//   - Every majority has another voter that has stored the run, and will tell a new leader of it.
//   - A new leader knows of the run before it asks its electors. Either a majority of the others vouch, and store
//     the run as they do, or the leader needs the archive for a jump, and claims the start on the run's behalf.
//
// In the last case the run follows before the claim, while nothing is issued. Until it has seen
// that leader's jump, it does not count as caught up, so it vouches for no leader and is nobody's witness.
package trace

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

const claimPause = time.Second

// An Archive is where starts are claimed.
type Archive interface {
	Writes() bool
	WasReached() bool
	ClaimStart(ctx context.Context, s archive.Start) (won bool, last uint64, err error)
}

// A Trace is what this run has left outside its data directory, and what it knows of the other members' runs.
type Trace struct {
	ID      string
	Run     peers.Run
	Store   *store.Store
	Raft    *consensus.Raft
	Archive Archive
	Witness *peers.Witness

	askedIn atomic.Uint64 // the last term in which this node, as leader, has begun to ask its electors

	mu        sync.Mutex
	owed      bool            // the archive lacks this start
	witnesses map[string]bool // the members that have stored this run
	knownIn   uint64          // the last term whose leader knew of this run before it asked its electors
	caughtUp  bool
}

// Begin comes before Raft starts. It reports whether the last run is known to have ended in a clean stop, or there was none.
//
// Only a claim makes that known. A directory of an earlier format may be a copy from before the upgrade, and
// a node without --archive may belong to a cluster that has one.
func (t *Trace) Begin(ctx context.Context) (clean bool) {
	identity := t.Store.Identity()
	isFirst := identity.Boots == 1
	followsCleanStop := !identity.Unclean && !isFirst
	t.owed = identity.Format.HasJournal() && (followsCleanStop || identity.OwesStart)
	t.witnesses = map[string]bool{}
	t.Store.Update(func(i *store.Identity) { i.OwesStart, i.Unclean = t.owed, true })
	claimed := t.owed && t.Archive.WasReached() && t.claim(ctx)
	return isFirst || followsCleanStop && claimed
}

// KeepClaiming returns once the archive has this start, or at once if the node has none.
func (t *Trace) KeepClaiming(ctx context.Context) {
	for t.Archive.Writes() && t.isOwed() && wait.Sleep(ctx, claimPause) {
		t.claim(ctx)
	}
}

// claim reports whether it has stored this start, and no other process had come first. If one had, it takes the next free number.
func (t *Trace) claim(ctx context.Context) (first bool) {
	due := t.Store.Identity().Starts + 1
	for number := due; ; {
		won, last, err := t.Archive.ClaimStart(ctx, archive.Start{Node: t.ID, Number: number, Nonce: t.Run.Nonce})
		if err != nil {
			return false
		}
		if won {
			t.Store.Update(func(i *store.Identity) { i.Starts, i.OwesStart = number, false })
			t.mu.Lock()
			t.owed = false
			t.mu.Unlock()
			return number == due
		}
		number = last + 1
	}
}

func (t *Trace) isOwed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.owed
}

// isLeft reports whether the run knows that an older copy of its data directory would be found.
func (t *Trace) isLeft() bool {
	if !t.isOwed() {
		return true
	}
	all := t.Raft.Members()
	t.mu.Lock()
	defer t.mu.Unlock()
	unaware := all.Voters().Where(func(m peers.Member) bool { return !t.witnesses[m.ID] })
	return len(unaware) < all.Quorum()
}

// MayFollow reports whether the node may confirm the entries of a term's leader.
// One that needs it in vain loses the lead, and the next one knows of this run.
func (t *Trace) MayFollow(term uint64) bool {
	left := t.isLeft()
	t.mu.Lock()
	defer t.mu.Unlock()
	return left || t.knownIn == term
}

// NoteCatchUp takes a catch-up that began in a term, and reports whether it counts: only if the run has left a trace by now.
//
// A leader that knows of the run has seen to that once no jump is due. Until then it has not, and a later
// leader may make the jump without ever hearing of the run.
func (t *Trace) NoteCatchUp(term uint64, jumpDue bool) (counts bool) {
	leaderKnows := t.Raft.CurrentTerm() == term && (t.MayFollow(term) || t.Raft.Leads(term))
	counts = t.isLeft() || leaderKnows && !jumpDue
	t.mu.Lock()
	defer t.mu.Unlock()
	t.caughtUp = counts
	return counts
}

// Unclaimed returns the starts that the archive lacks, by ID: this node's, and those of the members that it hears.
func (t *Trace) Unclaimed() map[string]peers.Start {
	starts := t.Witness.Unclaimed()
	if identity := t.Store.Identity(); identity.OwesStart {
		starts[t.ID] = peers.Start{Boot: t.Run.Boot, Nonce: t.Run.Nonce, Number: identity.Starts + 1}
	}
	return starts
}

// BeginAsking comes before a new leader asks its electors, and returns the starts that they must store.
func (t *Trace) BeginAsking(term uint64) map[string]peers.Start {
	t.askedIn.Store(term)
	return t.Unclaimed()
}

// Tell completes a report. The peers' starts are passed on, since two members may not reach each other.
func (t *Trace) Tell(r *peers.Report) {
	r.Unclaimed = t.Unclaimed() // before askedIn is read, so that BeginAsking returns these too
	if term := t.Raft.CurrentTerm(); t.Raft.Leads(term) && t.askedIn.Load() < term {
		r.AsksIn = term
	}
	left := t.isLeft()
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Untraced = !left && !t.caughtUp
}

// Hear takes a member's report.
func (t *Trace) Hear(from string, r peers.Report) {
	t.Keep(r.Unclaimed)
	t.mu.Lock()
	defer t.mu.Unlock()
	// Two nodes that have started together may be put back together, so neither counts as the other's witness.
	if t.owed && slices.ContainsFunc(r.OfYou.Runs, t.Run.Is) && !r.Untraced {
		t.witnesses[from] = true
	}
	if own := r.Unclaimed[t.ID]; own.Boot == t.Run.Boot && own.Nonce == t.Run.Nonce {
		t.knownIn = max(t.knownIn, r.AsksIn)
	}
}

// Keep makes this node a witness of some starts, even through a crash. It comes before any report or vote says that it is one.
func (t *Trace) Keep(starts map[string]peers.Start) {
	for id, start := range starts {
		if id == t.ID || start.Boot <= t.Store.Identity().UnclaimedBoots[id] {
			continue
		}
		all := t.Raft.Members()
		t.Store.Update(func(i *store.Identity) {
			boots := map[string]uint64{}
			maps.Copy(boots, i.UnclaimedBoots)
			maps.DeleteFunc(boots, func(other string, _ uint64) bool { return !all.Has(other) && starts[other].Boot == 0 })
			boots[id] = max(boots[id], start.Boot)
			i.UnclaimedBoots = boots
		})
	}
}
