package peers

import (
	"maps"
	"slices"
	"sort"
	"sync"
)

// keptHashes is how many entries back a node can compare, at least: several seconds of a busy log.
const keptHashes = 8192

// A Checkpoint is a state's running hash at an index.
type Checkpoint struct {
	Index uint64 `json:"index"`
	Hash  uint32 `json:"hash"`
}

// Hashes holds this node's recent checkpoints, and what came of comparing its peers'. Call Restart first.
//
// Raft compares logs only by index and term, and never compares states. So a rolled-back disk, bad memory or a bug could
// leave two replicas different for good, and each would grant from its own state when it led. To notice that, every report
// carries the sender's running hash, and the receiver compares it with the hash that it had itself at the same index.
type Hashes struct {
	mu      sync.Mutex
	own     []Checkpoint          // by index, with none left out
	ahead   map[string]Checkpoint // a peer's that this node has yet to reach
	differs map[string]bool       // at the last checkpoint that could be compared
}

// Add notes the hash after an entry.
func (h *Hashes) Add(index uint64, hash uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.own) == 2*keptHashes {
		h.own = slices.Delete(h.own, 0, keptHashes)
	}
	h.own = append(h.own, Checkpoint{index, hash})
}

// Restart notes the hash of a snapshot, which has replaced all that came before.
func (h *Hashes) Restart(index uint64, hash uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.own = []Checkpoint{{index, hash}}
	h.ahead = map[string]Checkpoint{}
	h.differs = map[string]bool{}
}

// Latest returns this node's last checkpoint.
func (h *Hashes) Latest() Checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.own[len(h.own)-1]
}

// Compare takes a member's latest checkpoint.
func (h *Hashes) Compare(all Members, id string, latest Checkpoint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	reached := h.own[len(h.own)-1].Index
	if waiting, ok := h.ahead[id]; ok && waiting.Index <= reached {
		h.settle(id, waiting)
		delete(h.ahead, id)
	}
	// One that is ahead waits its turn. If newer ones replaced it, a node that always lags would compare none.
	_, stillWaiting := h.ahead[id]
	switch {
	case stillWaiting:
	case latest.Index > reached:
		h.ahead[id] = latest
	default:
		h.settle(id, latest)
	}
	maps.DeleteFunc(h.ahead, func(id string, _ Checkpoint) bool { return !all.Has(id) })
	maps.DeleteFunc(h.differs, func(id string, _ bool) bool { return !all.Has(id) })
}

// settle compares a checkpoint that this node has reached, unless it is too old.
func (h *Hashes) settle(id string, theirs Checkpoint) {
	after := sort.Search(len(h.own), func(i int) bool { return h.own[i].Index > theirs.Index })
	if after > 0 {
		h.differs[id] = h.own[after-1] != theirs
	}
}

// Differs reports whether a member has applied something else than this node.
func (h *Hashes) Differs(id string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.differs[id]
}
