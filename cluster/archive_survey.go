package cluster

import (
	"context"
	"fmt"

	"github.com/ticketd/ticketd/cluster/internal/archive"
)

// HasCluster reports whether a cluster has ever used the archive. Without an archive it is false.
func (c ArchiveConfig) HasCluster(ctx context.Context) (bool, error) {
	if err := c.check(); err != nil || c.Store == nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	a := archive.Archive{Store: c.Store}
	listing, err := a.Survey(ctx)
	if err != nil {
		return false, fmt.Errorf("the archive %s: %w", a, err)
	}
	return listing.Generation > 0, nil
}
