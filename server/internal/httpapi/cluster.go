package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/server/internal/auth"
)

// readyTimeout is short because whoever asks will ask again.
const readyTimeout = 900 * time.Millisecond

func init() {
	register(
		route{method: "GET", path: "/livez", open: true, always: true, handle: live},
		route{method: "GET", path: "/readyz", open: true, handle: ready},
		route{method: "GET", path: "/v1/status", params: []string{"digest"}, access: auth.Monitor, forTenants: true, always: true, handle: status},
		route{method: "GET", path: "/v1/nodes", access: auth.Monitor, forTenants: true, always: true, handle: listNodes},
		route{method: "POST", path: "/v1/nodes", params: []string{"gossip_addr"}, handle: addNode},
		route{method: "DELETE", path: "/v1/nodes/{node}", params: []string{"force"}, handle: removeNode},
		route{method: "POST", path: "/v1/leader/transfer", params: []string{"to"}, handle: transferLeader},
		route{method: "POST", path: "/v1/upgrade/finish", handle: finishUpgrade},
	)
}

func live(c *call) error { return c.write(http.StatusOK, textType, []byte("ok\n")) }

func ready(c *call) error {
	ctx, cancel := context.WithTimeout(c.context(), readyTimeout)
	defer cancel()
	if err := c.api.Node.Ready(ctx); err != nil {
		return err
	}
	return live(c)
}

type statusView struct {
	cluster.Status
	// Nodes with the same index must have the same digest.
	StateDigest string  `json:"state_digest,omitempty"`
	DigestIndex *uint64 `json:"digest_index,omitempty"`
}

func status(c *call) error {
	view := statusView{Status: c.api.Node.Status()}
	if digest := c.boolean("digest", false); c.err != nil {
		return c.err
	} else if digest {
		c.api.digesting.Lock()
		state, index := c.api.Node.State().Snapshot()
		sum := sha256.Sum256(state)
		c.api.digesting.Unlock()
		view.StateDigest, view.DigestIndex = hex.EncodeToString(sum[:]), &index
	}
	return reply(c, http.StatusOK, view)
}

func listNodes(c *call) error { return reply(c, http.StatusOK, c.api.Node.Overview(c.context())) }

func addNode(c *call) error {
	c.require("gossip_addr")
	addr := c.text("gossip_addr")
	return c.change(func() (cluster.Overview, error) { return c.api.Node.Add(c.context(), addr) })
}

func removeNode(c *call) error {
	force := c.boolean("force", false)
	return c.change(func() (cluster.Overview, error) { return c.api.Node.Remove(c.context(), c.segment("{node}"), force) })
}

func transferLeader(c *call) error {
	to := c.text("to")
	return c.change(func() (cluster.Overview, error) { return c.api.Node.Transfer(c.context(), to) })
}

func finishUpgrade(c *call) error {
	return c.change(func() (cluster.Overview, error) { return c.api.Node.FinishUpgrade(c.context()) })
}

// change makes a change of the cluster, unless a parameter was bad, and shows the result.
func (c *call) change(do func() (cluster.Overview, error)) error {
	if c.err != nil {
		return c.err
	}
	if c.callerLeft() {
		return errCallerLeft
	}
	overview, err := do()
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, overview)
}
