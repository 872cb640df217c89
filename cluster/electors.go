package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/transport"
)

// vouchLimit is how long a new leader waits for its voters to vouch for their disks.
const vouchLimit = 500 * time.Millisecond

// electors tells a new leader whether the votes that elected it may have come from rolled-back disks.
type electors struct {
	running *sync.WaitGroup
	id      string
	store   *store.Store
	raft    *consensus
	control *control

	caughtUpIn atomic.Uint64 // the term in which this process first caught up with a leader; 0 until then
	admittedIn uint64        // the last term in which this node, as leader, has acted on the answer
}

// noteCatchUp returns once this node has first caught up with a leader.
func (n *Node) noteCatchUp() {
	for n.CatchUp(n.ctx) != nil {
		if !wait.Sleep(n.ctx, 250*time.Millisecond) {
			return
		}
	}
	n.electors.caughtUpIn.Store(n.raft.CurrentTerm())
}

// vouchesFor reports whether this node voted for a leader, and had caught up with an
// earlier one since it started. If so, its vote did not come from a rolled-back disk.
func (e *electors) vouchesFor(leader string, term uint64) bool {
	votedIn, candidate := e.store.Vote()
	votedFor, _ := transport.Address(candidate).Split()
	caughtUpIn := e.caughtUpIn.Load()
	return votedIn == term && votedFor == leader && caughtUpIn > 0 && caughtUpIn < term
}

// trusted reports whether a majority of the voters vouch for this leader, or it has been admitted in this term before.
func (e *electors) trusted(ctx context.Context, term uint64) bool {
	if e.admittedIn == term {
		return true
	}
	if !e.vouchesFor(e.id, term) {
		return false
	}
	all := e.raft.Members()
	others := all.Voters().Without(e.id)
	answers := make(chan bool, len(others))
	for _, m := range others {
		e.running.Go(func() {
			res, _ := e.control.call(ctx, m.Address, request{Op: opVouch, Term: term}, vouchLimit)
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
