package service

import (
	"crypto/sha256"
	"sync"

	"github.com/ticketd/ticketd/fsm"
)

// A digest is a hash of this node's state, which is equal on nodes with an equal index.
//
// digests hashes one view of the state at a time. All who have waited for it share
// the next, so however many ask, each waits for two at most.
type digests struct {
	mu    sync.Mutex
	sum   []byte // the latest, if there is one
	index uint64
}

func (d *digests) of(state *fsm.State) (sum [sha256.Size]byte, index uint64, err error) {
	askedAt := state.Index()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sum == nil || d.index < askedAt {
		view, hash := state.View(), sha256.New()
		if _, err := view.WriteTo(hash); err != nil {
			return sum, 0, err
		}
		d.sum, d.index = hash.Sum(nil), view.Index()
	}
	return [sha256.Size]byte(d.sum), d.index, nil
}
