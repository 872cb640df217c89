package standing

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// A Store holds a node's identity, durably.
type Store interface {
	Identity() store.Identity
	Update(change func(*store.Identity))
}

// A Keeper holds a node's standing, and makes every change to it.
type Keeper struct {
	store    Store
	logger   *slog.Logger
	withdraw context.CancelFunc // takes the node out of Raft and gossip
	halt     func(error)

	current atomic.Pointer[Standing]

	oldNodeCalled atomic.Bool
	oldLeader     atomic.Pointer[string] // the cluster of a predecessor's leader that has called

	mu      sync.Mutex
	asked   bool   // NoteRivalry has been called
	rivalry string // its last reason
}

// NewKeeper returns the keeper of a node that is Starting.
func NewKeeper(store Store, logger *slog.Logger, withdraw context.CancelFunc, halt func(error)) *Keeper {
	k := &Keeper{store: store, logger: logger, withdraw: withdraw, halt: halt}
	k.current.Store(&Standing{Phase: Starting})
	return k
}

// Now returns the present standing.
func (k *Keeper) Now() Standing { return *k.current.Load() }

// Become changes the standing, unless the present one takes precedence, and reports whether it did.
// The change holds at once, before it is stored: a disk that hangs must not keep a node in service.
func (k *Keeper) Become(next Standing) bool {
	for swapped := false; !swapped; {
		current := k.current.Load()
		if !current.yieldsTo(next) {
			return false
		}
		swapped = k.current.CompareAndSwap(current, &next)
	}
	if next.Phase == Out {
		k.logger.Warn(next.Refusal.Error())
		k.withdraw()
	}
	if next.mark != nil {
		k.store.Update(next.mark)
	}
	if next.Phase == Exiting {
		k.halt(next.Refusal)
	}
	return true
}

// NoteRivalry takes the reason for which the node's seeds keep it from issuing, or "" if there is none.
// A node is Starting at least until the first call.
func (k *Keeper) NoteRivalry(reason string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.asked, k.rivalry = true, reason
	k.reconsider()
}

// reconsider moves the node among the first three phases. The caller holds mu.
func (k *Keeper) reconsider() {
	switch {
	case k.rivalry != "":
		k.Become(Standing{Phase: Rivalled, Refusal: refusal("%s", k.rivalry)})
	case !k.asked || k.store.Identity().Probation:
		k.Become(Standing{Phase: Starting})
	default:
		k.Become(Standing{Phase: InService})
	}
}
