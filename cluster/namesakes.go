package cluster

import (
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// A newcomer that bears a member's name is usually that member, wiped, and takes
// its place. But it may be a second node that was given the name by mistake, and
// then the member must not be removed just because it restarts.

const (
	keptNamesakes = 8
	// restartGrace is how long a member may be silent before a namesake at another address replaces it.
	restartGrace = 10 * time.Second
)

// noteNamesake is called with each node that this one hears from. Two nodes that
// run at the same time are not one node before and after a wipe.
func (h *health) noteNamesake(id string) {
	if id != h.id && nameOf(id) == nameOf(h.id) && !slices.Contains(h.store.Identity().Namesakes, id) {
		h.store.Update(func(i *store.Identity) {
			if !slices.Contains(i.Namesakes, id) {
				i.Namesakes = append([]string{id}, i.Namesakes[:min(len(i.Namesakes), keptNamesakes-1)]...)
			}
		})
	}
}

// isAnother reports whether a member is known not to be a newcomer's old self.
func (h *health) isAnother(newcomer string, old member) bool {
	return h.alive(old) || slices.Contains(h.peer(newcomer).Namesakes, old.id)
}

// replaces reports whether a newcomer may have a member of its name removed.
func (h *health) replaces(newcomer string, old member) bool {
	was, _ := h.gossip.Find(old.id)
	is, _ := h.gossip.Find(newcomer)
	silence := min(time.Since(h.peer(old.id).heard), time.Since(h.opened))
	return !h.isAnother(newcomer, old) && (is.GossipAddr == was.GossipAddr || silence > restartGrace)
}
