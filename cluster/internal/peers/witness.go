package peers

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// keptRuns is how many of a node's runs a peer remembers.
const keptRuns = 3

// A Run is one process of a node, from its start to its end.
type Run = store.Run

// A Start is the beginning of a run that the archive has yet to store.
type Start struct {
	Boot   uint64 `json:"boot"`
	Nonce  uint64 `json:"nonce"`
	Number uint64 `json:"number"` // under which it is to be stored
}

// Testimony is what one node knows of another's past.
type Testimony struct {
	Runs []Run `json:"runs,omitempty"` // those with the highest boots
	// Lost is an entry that the node confirmed to this one as its leader, and later lacked.
	Lost uint64 `json:"lost,omitempty"`
}

// Against compares the testimony with the run that it is about, which began with a log that ended at startIndex.
// It returns a run of another copy of the data directory, if it shows one, and an entry that this run has lost, or 0.
//
// A sound node's runs follow one another: each counts one more boot before it says a word, and starts with all that
// the earlier ones had applied. A run that breaks this order proves a second copy of the directory. No clock or
// time-out has a say, and an address has none, so neither a late message nor a move can raise a false alarm.
func (t Testimony) Against(own Run, startIndex uint64) (copied *Run, lost uint64) {
	lost = t.Lost
	for _, other := range t.Runs {
		switch {
		case other.Is(own):
		case other.Boot >= own.Boot:
			return &other, 0
		case other.Applied > startIndex:
			lost = max(lost, other.Applied)
		}
	}
	return nil, lost
}

// A Witness remembers the past of the other members. A data directory cannot tell by itself that it is
// a copy, or an older version of itself. But its peers can, and say so in their reports.
type Witness struct {
	mu    sync.Mutex
	seen  map[string]Testimony // by ID; the slices are never changed
	heard map[string]bool      // since this process started
	// unclaimed has each member whose last report said that the archive lacks its start.
	unclaimed map[string]Start
}

// NewWitness returns one that remembers the Runs of an earlier one.
func NewWitness(earlier map[string][]Run) *Witness {
	w := &Witness{seen: map[string]Testimony{}, heard: map[string]bool{}, unclaimed: map[string]Start{}}
	for id, runs := range earlier {
		w.seen[id] = Testimony{Runs: runs}
	}
	return w
}

// Runs returns those that it remembers, by ID.
func (w *Witness) Runs() map[string][]Run {
	w.mu.Lock()
	defer w.mu.Unlock()
	runs := map[string][]Run{}
	for id, t := range w.seen {
		runs[id] = t.Runs
	}
	return runs
}

// Of returns what is remembered of a node, and whether this process has had a report from it.
func (w *Witness) Of(id string) (t Testimony, heard bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen[id], w.heard[id]
}

// NoteRun remembers the sender of a report, and forgets the nodes that are no members.
func (w *Witness) NoteRun(all Members, id string, r Report) {
	w.remember(id, Run{Boot: r.Boot, Nonce: r.Nonce, RaftAddr: r.RaftAddr, Applied: r.Applied})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard[id] = true
	if r.Boot >= w.unclaimed[id].Boot { // a late report of an earlier run must not make a leader forget a start
		delete(w.unclaimed, id)
		if start, found := r.Unclaimed[id]; found {
			w.unclaimed[id] = start
		}
	}
	maps.DeleteFunc(w.unclaimed, func(id string, _ Start) bool { return !all.Has(id) })
	maps.DeleteFunc(w.seen, func(id string, _ Testimony) bool { return !all.Has(id) })
	maps.DeleteFunc(w.heard, func(id string, _ bool) bool { return !all.Has(id) })
}

// Unclaimed returns the other members' starts that the archive lacks.
func (w *Witness) Unclaimed() map[string]Start {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.unclaimed)
}

func (w *Witness) remember(id string, run Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.seen[id]
	runs := []Run{run}
	for _, earlier := range t.Runs {
		if earlier.Is(run) {
			runs[0].Applied = max(run.Applied, earlier.Applied)
		} else {
			runs = append(runs, earlier)
		}
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Compare(b.Boot, a.Boot) })
	t.Runs = runs[:min(len(runs), keptRuns)]
	w.seen[id] = t
}

// NoteLoss remembers a follower whose log ends before an entry that it has confirmed.
func (w *Witness) NoteLoss(id string, index uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.seen[id]
	t.Lost = index
	w.seen[id] = t
}
