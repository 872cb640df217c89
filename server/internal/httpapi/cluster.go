package httpapi

import (
	"context"
	"encoding/hex"
	"net/http"

	"github.com/ticketd/ticketd/internal/clusterinfo"
	"github.com/ticketd/ticketd/server/internal/service"
)

func live(c *call) error { return c.write(http.StatusOK, textType, []byte("ok\n")) }

func ready(c *call) error {
	if err := c.api.Service.Ready(c.context()); err != nil {
		return err
	}
	return live(c)
}

func scrape(c *call, _ service.Monitor) error {
	c.api.Metrics.ServeHTTP(c.w, c.r)
	return nil
}

type statusView struct {
	clusterinfo.Status
	StateDigest string  `json:"state_digest,omitempty"`
	DigestIndex *uint64 `json:"digest_index,omitempty"`
}

func status(c *call, monitor service.Monitor) error {
	view := statusView{Status: monitor.Status()}
	if digest := c.flag("digest"); c.err != nil {
		return c.err
	} else if digest {
		sum, index := monitor.Digest()
		view.StateDigest, view.DigestIndex = hex.EncodeToString(sum[:]), &index
	}
	return reply(c, http.StatusOK, view)
}

func listNodes(c *call, monitor service.Monitor) error {
	return reply(c, http.StatusOK, monitor.Nodes(c.context()))
}

func addNode(c *call, operator service.Operator) error {
	c.require("gossip_addr")
	addr := c.text("gossip_addr")
	return c.changeCluster(func(ctx context.Context) (clusterinfo.Overview, error) { return operator.Membership().Add(ctx, addr) })
}

func removeNode(c *call, operator service.Operator) error {
	node, force := c.segment("{node}"), c.flag("force")
	return c.changeCluster(func(ctx context.Context) (clusterinfo.Overview, error) {
		return operator.Membership().Remove(ctx, node, force)
	})
}

func transferLeader(c *call, operator service.Operator) error {
	to := c.text("to")
	return c.changeCluster(func(ctx context.Context) (clusterinfo.Overview, error) {
		return operator.Membership().Transfer(ctx, to)
	})
}

func finishUpgrade(c *call, operator service.Operator) error {
	return c.changeCluster(operator.Membership().FinishUpgrade)
}

// changeCluster makes a change, unless a parameter was bad or the caller has gone, and shows the result.
func (c *call) changeCluster(change func(context.Context) (clusterinfo.Overview, error)) error {
	if c.err != nil {
		return c.err
	}
	if c.callerLeft() {
		return service.ErrAbandoned
	}
	return show(c, asIs[clusterinfo.Overview])(change(c.context()))
}
