package cluster

import (
	"crypto/rand"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
)

// Init makes a new data directory the only member of a new cluster.
func Init(dataDir, name string) (nodeID, clusterID string, err error) {
	if err := ident.CheckName(name); err != nil {
		return "", "", err
	}
	id, cluster := ident.NewNodeID(rand.Reader, name), ident.NewClusterID(rand.Reader)
	s, err := store.Open(store.Config{
		Dir: dataDir,
		New: func() store.Identity {
			// Gossip will tell the others its address.
			return store.Identity{ID: id, Cluster: cluster, Format: fsm.NewestFormat, Founders: []raft.Server{ident.Founder(id, "")}}
		},
	})
	if err != nil {
		return "", "", err
	}
	defer s.Close()
	if existing := s.Identity().ID; existing != id {
		return "", "", fmt.Errorf("%s already belongs to the node %s; give an empty directory", dataDir, existing)
	}
	return id, cluster, nil
}
