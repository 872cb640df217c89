package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

// A copy of a cleanly stopped data directory says that it stopped cleanly for ever, whatever its node has confirmed
// since. With a voter that lags, it could elect a leader that lacks grants and sees no need to jump.
//
// So the run after a clean stop leaves a trace, by which such a copy is found. It claims its start in the archive, where
// a copy would claim the same. While the archive is away, it is enough that every majority has another voter that has
// stored this run. Until then its clean stop counts for nothing, and it follows only a leader that it has voted for.
// If that vote was needed, the leader jumps.

const (
	claimPause = time.Second
	// traceLimit is how long a node may wait for its trace when a leader asks about its vote. It is below vouchLimit.
	traceLimit = time.Second
)

// A trace is what this run has left outside its data directory.
type trace struct {
	id     string
	nonce  uint64
	store  *store.Store
	raft   *consensus.Raft
	keeper *archive.Keeper

	mu        sync.Mutex
	owed      bool            // the archive lacks this start
	copied    bool            // another process had claimed it
	witnesses map[string]bool // the members that have stored this run
}

// begin comes before Raft starts. A node that has just reached the archive leaves its trace at once.
func (t *trace) begin(ctx context.Context, reached bool) {
	identity := t.store.Identity()
	followsCleanStop := !identity.Unclean && identity.Boots > 1
	t.owed = t.keeper.Writes() && identity.Format.HasJournal() && (followsCleanStop || identity.OwesStart)
	t.witnesses = map[string]bool{}
	t.store.Update(func(i *store.Identity) { i.OwesStart = t.owed })
	if t.owed && reached {
		t.claim(ctx)
	}
}

// keepClaiming returns once the archive has this start.
func (t *trace) keepClaiming(ctx context.Context) {
	for t.isOwed() && wait.Sleep(ctx, claimPause) {
		t.claim(ctx)
	}
}

func (t *trace) claim(ctx context.Context) {
	for number := t.store.Identity().Starts + 1; ; number++ {
		won, err := t.keeper.ClaimStart(ctx, t.id, number, t.nonce)
		if err != nil {
			return
		}
		t.mu.Lock()
		t.owed, t.copied = !won, t.copied || !won
		t.mu.Unlock()
		if won {
			t.store.Update(func(i *store.Identity) { i.Starts, i.OwesStart = number, false })
			return
		}
	}
}

func (t *trace) isOwed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.owed
}

func (t *trace) noteWitness(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owed {
		t.witnesses[id] = true
	}
}

// isLeft reports whether an older copy of the data directory would be found.
func (t *trace) isLeft() bool {
	if !t.isOwed() {
		return true
	}
	all := t.raft.Members()
	t.mu.Lock()
	defer t.mu.Unlock()
	unaware := all.Voters().Where(func(m peers.Member) bool { return !t.witnesses[m.ID] })
	// If no voter can be missed, none lags.
	return len(unaware) < all.Quorum() || len(all.Voters()) == all.Quorum()
}

// bearsOutCleanStop reports whether the data directory is known to be no copy from an earlier stop.
func (t *trace) bearsOutCleanStop(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, traceLimit)
	defer cancel()
	for !t.isLeft() {
		if !wait.Sleep(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return !t.isCopy()
}

func (t *trace) isCopy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.copied
}
