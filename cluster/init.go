package cluster

import (
	"context"

	"github.com/ticketd/ticketd/cluster/restore"
)

// Init makes a new data directory the only member of a new cluster. It claims no archive; see [restore.Init].
func Init(dataDir, name string) (nodeID, clusterID string, err error) {
	return restore.Init(context.Background(), dataDir, name, nil)
}
