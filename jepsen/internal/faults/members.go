package faults

import (
	"fmt"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "transfer", About: "hand leadership to another node", Weight: 20, Stacks: true, strike: transfer})
	register(Fault{Name: "replace", About: "remove a node from the cluster, and add an empty one in its place", Weight: 2, strike: replace})
}

const changeTimeout = 10 * time.Second

func transfer(b *blow) error {
	if b.leader == nil {
		b.miss("there was no leader")
		return nil
	}
	b.hit(b.leader)
	heir, asked := b.shuffled(b.Others(b.leader))[0], b.shuffled(b.Up())[0]
	if err := asked.Call(api.Post("/v1/leader/transfer?to=%s", heir.Name), changeTimeout, nil).Err(); err != nil {
		b.miss(err.Error())
	}
	return nil
}

func replace(b *blow) error {
	victim := b.victim()
	status, err := victim.Status()
	if err != nil {
		return err
	}
	// An earlier attempt may have removed it without saying so, hence the 404.
	if err := b.insist(victim, api.Request{Method: http.MethodDelete, Path: "/v1/nodes/" + status.ID}, http.StatusNotFound); err != nil {
		return err
	}
	b.linger(200 * time.Millisecond) // its clients go on asking it
	if err := victim.Kill(); err != nil {
		return err
	}
	b.onHeal(func() error {
		if err := victim.StartAlone(); err != nil {
			return err
		}
		return b.insist(victim, api.Post("/v1/nodes?gossip_addr=%s", victim.Place.GossipAddr()), http.StatusOK)
	})
	return victim.Wipe()
}

// insist sends req to nodes other than the one that it is about, until one
// does it or answers with the status that says it is done.
func (b *blow) insist(about *nodes.Node, req api.Request, done int) error {
	return b.Await(b.ctx, checkers.RecoveryLimit, func() error {
		result := b.shuffled(b.Others(about))[0].Call(req, changeTimeout, nil)
		if err := result.Err(); err != nil && result.Status != done {
			return fmt.Errorf("%s %s: %w", req.Method, req.Path, err)
		}
		return nil
	})
}
