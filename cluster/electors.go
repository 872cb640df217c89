package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/cluster/archive"
	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/trace"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/transport"
)

const (
	// A new leader waits for warmLimit to hear that its electors kept running, which spares it a look at the archive.
	// It waits for vouchLimit to hear that they stopped cleanly at least, which spares the cluster a jump.
	warmLimit  = 500 * time.Millisecond
	vouchLimit = 2 * time.Second
)

// electors tells a new leader whether the votes that elected it may have come from disks that have lost entries.
type electors struct {
	running *sync.WaitGroup
	id      string
	store   *store.Store
	raft    *consensus.Raft
	control *control
	trace   *trace.Trace

	startIndex   uint64        // where the log ended when this run began
	startedClean bool          // this node's last run ended in a clean stop, or there was none
	caughtUpIn   atomic.Uint64 // the term in which this process first caught up with a leader; 0 until then
	admittedIn   uint64        // the last term in which this node, as leader, has acted on the answer
}

// noteStart comes before Raft can write. Whatever ends the run from here on, other than noteStop, counts as a crash.
func (e *electors) noteStart(ctx context.Context) { e.startedClean = e.trace.Begin(ctx) }

// noteStop comes after Raft's last write. A run that began after a crash, and never caught up, cannot make that good.
// A run without an archive records no clean stop, since its next start would owe a claim that it can never make.
//
// It also stores what this node has seen of the others. The cluster may go on without it, and one of them may later be put
// back to a copy from an earlier clean stop. The two would then elect a leader that lacks grants, and see no need to jump.
func (e *electors) noteStop(witnessed map[string][]store.Run) {
	caughtUp := e.caughtUpIn.Load() > 0
	clean := caughtUp || e.startedClean && e.raft.Members().Has(e.id) // the archive keeps only members' starts
	e.store.Update(func(i *store.Identity) {
		i.Unclean, i.Witnessed = !clean || !e.trace.Archive.Writes(), witnessed
		if caughtUp {
			i.CaughtUpBoot = i.Boots
		}
	})
}

// noteCatchUp returns once this node has first caught up with a leader, and its run has left a trace.
func (n *Node) noteCatchUp() {
	for pause := time.Duration(0); wait.Sleep(n.ctx, pause); pause = 250 * time.Millisecond {
		term := n.raft.CurrentTerm()
		if n.CatchUp(n.ctx) != nil {
			continue
		}
		if n.health.trace.NoteCatchUp(term, n.state.Archive().Crashed) {
			n.electors.caughtUpIn.Store(n.raft.CurrentTerm())
			return
		}
	}
}

func (e *electors) votedFor(leader string, term uint64) bool {
	votedIn, candidate := e.store.Vote()
	votedFor, _ := transport.Address(candidate).Split()
	return votedIn == term && votedFor == leader
}

// mayFollow keeps a run that has left no trace from confirming entries unnoticed.
func (n *Node) mayFollow(term uint64) bool {
	may := n.health.trace.MayFollow(term)
	if !may {
		n.peers.Poll() // a report may change that, and the leader cannot wait long
	}
	return may
}

// vouch says what this node's vote for a leader is worth. It is worth nothing if the node cast none.
//
// A clean stop from before the archive was last enabled does not count. It may be a copy's, whose
// next run began while the archive was disabled, and so caught up without leaving a trace.
func (e *electors) vouch(leader string, req request) response {
	if !e.votedFor(leader, req.Term) {
		return response{}
	}
	caughtUpIn, identity := e.caughtUpIn.Load(), e.store.Identity()
	warm := caughtUpIn > 0 && caughtUpIn < req.Term
	clean := e.startedClean && (identity.Boots == 1 || e.startIndex >= req.JournalSince)
	return response{
		Vouched: warm, Clean: warm || clean,
		Voter: e.id, CaughtUpBoot: identity.CaughtUpBoot, UnclaimedBoots: identity.UnclaimedBoots,
	}
}

// ask returns the best that a majority of the voters can say of their votes for this leader.
func (e *electors) ask(ctx context.Context, req request) archive.Electors {
	if e.admittedIn == req.Term {
		return archive.KeptRunning
	}
	all := e.raft.Members()
	voters := all.Voters()
	answers := make(chan response, len(voters))
	e.running.Go(func() { answers <- e.vouch(e.id, req) })
	for _, m := range voters.Without(e.id) {
		e.running.Go(func() {
			res, _ := e.control.call(ctx, m.Address, req, vouchLimit)
			answers <- res
		})
	}
	return tally(answers, len(voters), all.Quorum())
}

// tally reads the answers of so many voters, until the rest could change nothing.
func tally(answers <-chan response, voters, quorum int) archive.Electors {
	var heard []response
	late, isLate := time.After(warmLimit), false
	for {
		warm, clean := countVouches(heard)
		left := voters - len(heard)
		switch {
		case clean+left < quorum:
			return archive.Crashed
		case warm >= quorum:
			return archive.KeptRunning
		case clean >= quorum && (isLate || warm+left < quorum):
			return archive.StoppedCleanly
		}
		select {
		case <-late:
			isLate = true
		case res := <-answers:
			heard = append(heard, res)
		}
	}
}

// countVouches returns how many voters kept running, and how many did that or stopped cleanly.
//
// A run that began without the archive stops cleanly only if it has caught up. So if another
// voter knows of such a run, and it is later than the last that caught up, the voter is an old copy.
func countVouches(heard []response) (warm, clean int) {
	for _, res := range heard {
		knowsLaterRun := func(other response) bool { return other.UnclaimedBoots[res.Voter] > res.CaughtUpBoot }
		if res.Vouched {
			warm++
		}
		if res.Vouched || res.Clean && !slices.ContainsFunc(heard, knowsLaterRun) { // the previous release says only the first
			clean++
		}
	}
	return warm, clean
}
