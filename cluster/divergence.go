package cluster

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"sync"
)

// Raft compares logs only by index and term, and never compares states. So a
// rolled-back disk, bad memory or a bug could leave two replicas different for good,
// and each would grant from its own state when it led. To notice that, every health
// report carries the sender's running hash, and the receiver compares it with the
// hash that it had itself at the same index.

// keptHashes is how many entries back a node can compare, at least: several seconds of a busy log.
const keptHashes = 8192

// A checkpoint is a state's running hash at an index.
type checkpoint struct {
	Index uint64 `json:"index"`
	Hash  uint32 `json:"hash"`
}

// hashes holds this node's recent checkpoints, and what came of comparing its peers'.
type hashes struct {
	mu      sync.Mutex
	own     []checkpoint          // by index, with none left out; never empty once the store is open
	ahead   map[string]checkpoint // a peer's that this node has yet to reach
	differs map[string]bool       // at the last checkpoint that could be compared
}

// add notes the hash after an entry.
func (h *hashes) add(index uint64, hash uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.own) == 2*keptHashes {
		h.own = slices.Delete(h.own, 0, keptHashes)
	}
	h.own = append(h.own, checkpoint{index, hash})
}

// restart notes the hash of a snapshot, which has replaced all that came before.
func (h *hashes) restart(index uint64, hash uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.own, h.ahead, h.differs = []checkpoint{{index, hash}}, map[string]checkpoint{}, map[string]bool{}
}

func (h *hashes) latest() checkpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.own[len(h.own)-1]
}

// compare takes a member's latest checkpoint.
func (h *hashes) compare(all members, id string, latest checkpoint) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// One that is ahead waits its turn. If newer ones replaced it, a node that always lags would compare none.
	if waiting, ok := h.ahead[id]; !ok || h.settle(id, waiting) {
		if delete(h.ahead, id); !h.settle(id, latest) {
			h.ahead[id] = latest
		}
	}
	maps.DeleteFunc(h.ahead, func(id string, _ checkpoint) bool { return !all.has(id) })
	maps.DeleteFunc(h.differs, func(id string, _ bool) bool { return !all.has(id) })
}

// settle compares a checkpoint, unless it is too old. It reports false if it is too new.
func (h *hashes) settle(id string, theirs checkpoint) bool {
	if theirs.Index > h.own[len(h.own)-1].Index {
		return false
	}
	if after := sort.Search(len(h.own), func(i int) bool { return h.own[i].Index > theirs.Index }); after > 0 {
		h.differs[id] = h.own[after-1] != theirs
	}
	return true
}

func (h *hashes) differ(id string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.differs[id]
}

// differing returns the members in service that have applied something else than this node.
func (h *health) differing(all members) members {
	return all.where(func(m member) bool { return h.machine.hashes.differ(m.id) && h.alive(m) })
}

// compareHashes stops this node if a majority of the voters differ from it.
func (h *health) compareHashes(from string, theirs checkpoint) {
	if theirs.Hash == 0 {
		return // the first format has none
	}
	all := h.members()
	h.machine.hashes.compare(all, from, theirs)
	switch others := h.differing(all); {
	case len(others.voters()) >= all.quorum():
		h.stopFor(FaultDiverged, fmt.Sprintf("by log entry %d it had applied something else than a majority of the voters (%s), as after a rolled-back disk or with faulty memory",
			h.machine.hashes.latest().Index, others.voters().list(nameOf)))
	case len(others) > 0:
		h.logs.warn("this node has applied something else than " + others.list(nameOf))
	}
}
