package cluster

import (
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// idleTime is how long the state must stand still before the data directory says that it is committed.
const idleTime = 500 * time.Millisecond

// noteCommitted stores how far the log is committed whenever the cluster falls idle. Raft does not store that, so
// `ticketd recover` would have to doubt the last entry however old it is, and forget its idempotency keys.
// A busy node writes nothing here: each of its entries shows that the one before was committed.
func (r *replica) noteCommitted() {
	var before uint64
	for sleep(r.ctx, idleTime) {
		applied := r.state.Index()
		identity := r.store.Identity()
		if applied == before && applied > max(identity.Committed, identity.Snapshot.Index) {
			r.store.Update(func(i *store.Identity) { i.Committed = applied })
		}
		before = applied
	}
}
