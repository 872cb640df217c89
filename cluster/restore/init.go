package restore

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// Init makes a new data directory the only member of a cluster that has no past.
// Unless objects is nil, it first claims that archive, which must be empty.
func Init(ctx context.Context, dataDir, name string, objects objectstore.Store) (nodeID, clusterID string, err error) {
	if err := ident.CheckName(name); err != nil {
		return "", "", err
	}
	id, cluster := ident.NewNodeID(rand.Reader, name), ident.NewClusterID(rand.Reader)
	if objects != nil {
		if err := claim(ctx, archive.Archive{Store: objects}, dataDir, cluster); err != nil {
			return "", "", err
		}
	}
	// Gossip will tell the others its address.
	identity := store.Identity{ID: id, Cluster: cluster, Format: fsm.NewestFormat, Founders: []raft.Server{ident.Founder(id, "")}}
	s, err := store.Open(store.Config{Dir: dataDir, New: func() store.Identity { return identity }})
	if err != nil {
		return "", "", err
	}
	defer s.Close()
	if existing := s.Identity().ID; existing != id {
		return "", "", fmt.Errorf("%s already belongs to the node %s; give an empty directory", dataDir, existing)
	}
	return id, cluster, nil
}

// claim opens an archive's first generation. Of several that race, one wins, and the others make no cluster.
func claim(ctx context.Context, a archive.Archive, dataDir, cluster string) error {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	// An archive that is claimed for a cluster which is never made would have to be emptied by hand.
	if err := store.CheckEmpty(store.Config{Dir: dataDir}); err != nil {
		return err
	}
	if err := checkWritable(dataDir); err != nil {
		return err
	}
	if within, _ := objectstore.LiesIn(ctx, a.Store, dataDir); within {
		return fmt.Errorf("--archive: %s lies in the data directory, and would be lost with it; give a place on other storage", a)
	}
	listing, err := a.Survey(ctx)
	if err == nil && listing.Generation > 0 {
		return fmt.Errorf("the archive %s has a cluster, whose IDs a new one would issue again. "+
			"To join it, start this node with --join and without 'init'. If it is lost, run 'ticketd archive restore' on one node", a)
	}
	if err == nil {
		err = objectstore.Check(ctx, a.Store)
	}
	if err == nil {
		err = a.Open(ctx, archive.Generation{Number: 1, Cluster: cluster, Unbounded: true})
	}
	if err != nil {
		return fmt.Errorf("--archive: %s: %w", a, err)
	}
	return nil
}
