package cluster

import (
	"context"
	"io"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
)

// Backup returns a backup that holds all that was committed before the call. It is an io.Closer, which must be closed.
func (n *Node) Backup(ctx context.Context) (backup io.Reader, size int64, err error) {
	savedMS := n.config.Now().UnixMilli() // the state is no older than this
	if err := n.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	view := n.state.View()
	if view.Format().HasJournal() {
		if err := n.Do(ctx, new(fsm.AwaitJournal)); err != nil {
			return nil, 0, err
		}
	}
	return n.saved(savedMS).EncodeView(view)
}

// saved wraps this node's live state, for a backup.
func (n *Node) saved(savedMS int64) *restore.Saved {
	identity := n.store.Identity()
	return &restore.Saved{
		State: n.state, ClusterID: identity.Cluster, Predecessors: identity.Predecessors, Node: ident.NameOf(n.id), SavedMS: savedMS,
	}
}
