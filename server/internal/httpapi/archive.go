package httpapi

import (
	"context"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server/internal/service"
)

func getArchive(c *call, _ service.Monitor) error {
	return show(c, asIs[cluster.ArchiveStatus])(c.api.Members.Archive(c.context()))
}

func enableArchive(c *call, _ service.Operator) error {
	return changeCluster(c, c.api.Members.EnableArchive)
}

func disableArchive(c *call, _ service.Operator) error {
	force := c.flag("force")
	return changeCluster(c, func(ctx context.Context) (cluster.ArchiveStatus, error) {
		return c.api.Members.DisableArchive(ctx, force)
	})
}
