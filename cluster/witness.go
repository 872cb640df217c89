package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/transport"
)

// A data directory cannot tell by itself that it is a copy, or an older version of
// itself. But peers remember what they have seen of a node, and tell it in their reports.
//
// A sound node's runs follow one another: each counts one more boot before it says a
// word, and starts with all that the earlier ones had applied. A run that breaks this
// order proves a second copy of the directory. No clock or time-out has a say, and an
// address has none, so neither a late message nor a move can raise a false alarm.

// keptRuns is how many of a node's runs a peer remembers.
const keptRuns = 3

// A run is one process of a node, from its start to its end.
type run struct {
	Boot     uint64 `json:"boot"`
	Nonce    uint64 `json:"nonce"` // tells two runs with one boot apart; 0 in the first release
	RaftAddr string `json:"raft_addr,omitempty"`
	Applied  uint64 `json:"applied"` // the most that it has reported
}

// testimony is what one node knows of another's past.
type testimony struct {
	Runs []run `json:"runs,omitempty"` // those with the highest boots
	// Lost is an entry that the node confirmed to this one as its leader, and later lacked.
	Lost uint64 `json:"lost,omitempty"`
}

// witness remembers the past of the other members, for as long as this process runs.
type witness struct {
	nonce      uint64 // of this run
	began      time.Time
	startIndex uint64 // the end of the log at that time

	mu   sync.Mutex
	seen map[string]testimony // by ID; the slices are never changed
}

func (w *witness) of(id string) (t testimony, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t, known = w.seen[id]
	return t, known
}

func (w *witness) noteRun(all members, id string, latest run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.seen[id]
	runs := []run{latest}
	for _, earlier := range t.Runs {
		if earlier.Boot == latest.Boot && earlier.Nonce == latest.Nonce {
			runs[0].Applied = max(latest.Applied, earlier.Applied)
		} else {
			runs = append(runs, earlier)
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.Boot, a.Boot) })
	t.Runs = runs[:min(len(runs), keptRuns)]
	w.seen[id] = t
	maps.DeleteFunc(w.seen, func(id string, _ testimony) bool { return !all.has(id) })
}

func (w *witness) noteLoss(id raft.ServerID, index uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.seen[string(id)]
	t.Lost = index
	w.seen[string(id)] = t
}

// checkPast compares this node with what a report says of it, and remembers the sender's run.
func (h *health) checkPast(from string, r report) {
	if from == h.id {
		if r.Nonce != h.witness.nonce {
			h.stopAsCopy(r.RaftAddr)
		}
		return
	}
	boot, lost := h.store.Identity().Boots, r.OfYou.Lost
	for _, other := range r.OfYou.Runs {
		switch {
		case other.Boot == boot && other.Nonce == h.witness.nonce:
		case other.Boot >= boot:
			h.stopAsCopy(other.RaftAddr)
		case other.Applied > h.witness.startIndex:
			lost = max(lost, other.Applied)
		}
	}
	if lost > 0 {
		h.stopFor(FaultRolledBack, fmt.Sprintf("%s knows that it had stored log entry %d, and it started with a log that ends at %d: its data directory was rolled back, or is an old copy",
			nameOf(from), lost, h.witness.startIndex))
	}
	h.witness.noteRun(h.members(), from, run{Boot: r.Boot, Nonce: r.Nonce, RaftAddr: r.RaftAddr, Applied: r.Applied})
}

// stopAsCopy stops this node, and the other copy too if it can be reached. Each may
// have confirmed entries or cast votes that the other knows nothing of.
func (h *health) stopAsCopy(otherAddr string) {
	detail := fmt.Sprintf("another process has run as this node, at %.100q: its data directory was copied, or rolled back to an older copy", otherAddr)
	if h.stopFor(FaultCopied, detail) {
		h.control.Forget(h.id) // connections to this very process
		_, _ = h.call(context.Background(), transport.NewAddress(h.id, otherAddr), request{Op: opReport, Report: h.report(h.id)}, pollTimeout)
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

// mayVote holds back a vote, just after the start, until the candidate has had the time
// to tell this node of its past. A rolled-back node could elect one that lacks grants.
func (h *health) mayVote(candidate raft.ServerID) bool {
	for h.members().has(string(candidate)) && time.Since(h.witness.began) < pollTimeout {
		if _, heard := h.witness.of(string(candidate)); heard || !sleep(h.ctx, time.Millisecond) {
			break
		}
	}
	return h.Serving() == nil
}
