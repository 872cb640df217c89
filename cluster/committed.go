package cluster

import (
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
)

// idleTime is how long the state must stand still before the data directory says that it is committed.
const idleTime = 500 * time.Millisecond

// noteCommitted stores how far the log is committed whenever the cluster falls idle. Raft does not store that, so
// `ticketd recover` would have to doubt the last entry however old it is, and forget its idempotency keys.
// A busy node writes nothing here: each of its entries shows that the one before was committed.
func (n *Node) noteCommitted() {
	var before uint64
	for wait.Sleep(n.ctx, idleTime) {
		applied := n.state.Index()
		identity := n.store.Identity()
		if applied == before && applied > max(identity.Committed, identity.Snapshot.Index) {
			n.store.Update(func(i *store.Identity) { i.Committed = applied })
		}
		before = applied
	}
}
