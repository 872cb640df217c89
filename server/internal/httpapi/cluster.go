package httpapi

import (
	"context"
	"encoding/hex"
	"net/http"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server/internal/service"
)

// Members is the cluster as a set of nodes; see cluster.Node. These operations have
// no rules of their own, so the service only checks who may call them.
type Members interface {
	Status() cluster.Status
	Follows() (term uint64, ok bool)
	Overview(context.Context) cluster.Overview
	Add(ctx context.Context, gossipAddr string) (cluster.Overview, error)
	Remove(ctx context.Context, nameOrID string, force bool) (cluster.Overview, error)
	Transfer(ctx context.Context, nameOrID string) (cluster.Overview, error)
	FinishUpgrade(context.Context) (cluster.Overview, error)
	Archive(context.Context) (cluster.ArchiveStatus, error)
	EnableArchive(context.Context) (cluster.ArchiveStatus, error)
	DisableArchive(ctx context.Context, force bool) (cluster.ArchiveStatus, error)
}

func live(c *call) error { return c.write(http.StatusOK, textType, []byte("ok\n")) }

func ready(c *call) error {
	if err := c.api.Service.Ready(c.context()); err != nil {
		return err
	}
	return live(c)
}

func scrape(c *call, _ service.Monitor) error {
	c.api.scrape(c.http)
	return nil
}

type statusView struct {
	cluster.Status
	StateDigest string  `json:"state_digest,omitempty"`
	DigestIndex *uint64 `json:"digest_index,omitempty"`
}

func status(c *call, monitor service.Monitor) error {
	view := statusView{Status: c.api.Members.Status()}
	if digest := c.flag("digest"); c.err != nil {
		return c.err
	} else if digest {
		sum, index, err := monitor.Digest()
		if err != nil {
			return err
		}
		view.StateDigest, view.DigestIndex = hex.EncodeToString(sum[:]), &index
	}
	return reply(c, http.StatusOK, view)
}

func listNodes(c *call, monitor service.Monitor) error {
	overview := c.api.Members.Overview(c.context())
	if monitor.IsTenant() { // a warning may name the archive's location, or another tenant's generator
		overview.Warnings = []string{}
	}
	return reply(c, http.StatusOK, overview)
}

func addNode(c *call, _ service.Operator) error {
	c.require("gossip_addr")
	addr := c.text("gossip_addr")
	return changeCluster(c, func(ctx context.Context) (cluster.Overview, error) { return c.api.Members.Add(ctx, addr) })
}

func removeNode(c *call, _ service.Operator) error {
	node, force := c.segment("{node}"), c.flag("force")
	return changeCluster(c, func(ctx context.Context) (cluster.Overview, error) {
		return c.api.Members.Remove(ctx, node, force)
	})
}

func transferLeader(c *call, _ service.Operator) error {
	to := c.text("to")
	return changeCluster(c, func(ctx context.Context) (cluster.Overview, error) {
		return c.api.Members.Transfer(ctx, to)
	})
}

func finishUpgrade(c *call, _ service.Operator) error {
	return changeCluster(c, c.api.Members.FinishUpgrade)
}

// changeCluster makes a change, unless a parameter was bad or the caller has gone, and shows the result.
func changeCluster[T any](c *call, change func(context.Context) (T, error)) error {
	if c.err != nil {
		return c.err
	}
	if c.callerLeft() {
		return service.ErrAbandoned
	}
	return show(c, asIs[T])(change(c.context()))
}
