package cluster

import (
	"fmt"
	"time"
)

// lagLimit is how long a node may take to apply a committed entry, and still keep up. A count of entries
// would not do: a distant voter is hundreds behind under load, yet can catch up in one round trip.
const lagLimit = time.Second

// maxLag is how many entries a node may be behind and count as caught up, while the frontier is not known yet.
const maxLag = 256

// A frontier remembers how far the cluster had come a while ago.
type frontier struct {
	earlier, latest uint64
	noted           time.Time // latest
}

// advance is told how far the cluster is now. It returns an index that was committed at least lagLimit
// ago, and not much more than twice that. In a node's first moments it returns 0.
func (f *frontier) advance(committed uint64) uint64 {
	if time.Since(f.noted) >= lagLimit {
		f.earlier, f.latest, f.noted = f.latest, committed, time.Now()
	}
	return f.earlier
}

// dueIndex returns the index that every node should have applied by now, or 0 if that is not known yet.
func (h *health) dueIndex() uint64 {
	committed := h.raft.CommitIndex()
	for _, m := range h.members() {
		if p := h.peer(m.id); p.alive && !p.Removed {
			committed = max(committed, p.Applied) // this node may be the one that lags
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.frontier.advance(committed)
}

// lags reports whether a live node does not keep up with the log. Were a majority to need it, grants would wait until it had caught up.
func (h *health) lags(m member) bool {
	if m.id == h.id {
		return h.raft.AppliedIndex() < h.dueIndex()
	}
	return h.alive(m) && h.peer(m.id).lags
}

// failuresToSpare counts only the voters that keep up. It is negative only if the live ones are no majority.
func (h *health) failuresToSpare(all members) int {
	live := all.voters().where(h.alive)
	spare := len(live) - all.quorum()
	if spare <= 0 {
		return spare
	}
	return max(spare-len(live.where(h.lags)), 0)
}

// fitnessWarnings names the live members that lag, or whose disks are filling up.
func (h *health) fitnessWarnings(all members) (warnings []string) {
	for _, m := range all.where(h.alive) {
		if m.voter && h.lags(m) {
			warnings = append(warnings, fmt.Sprintf(
				"%s is more than %v behind, so it counts as no spare; if that lasts, check its disk and its network", nameOf(m.id), lagLimit))
		}
		room := h.peer(m.id).Room
		if m.id == h.id {
			room = h.store.Room()
		}
		warnings = append(warnings, roomWarnings(nameOf(m.id), room)...)
	}
	return warnings
}
