package faults

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "transfer", About: "hand leadership to another node", Weight: 20, Stacks: true, strike: transfer})
	register(Fault{Name: "replace", About: "remove a minority from the cluster, and add empty nodes in its place", Weight: 2, strike: replace})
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
	leaving := b.minority()
	staying := b.Others(leaving...)
	for _, n := range leaving {
		status, err := n.Status()
		if err != nil {
			return err
		}
		// An earlier attempt may have removed it without saying so, hence the 404.
		if err := b.change(staying, api.Request{Method: http.MethodDelete, Path: "/v1/nodes/" + status.ID}, http.StatusNotFound); err != nil {
			return err
		}
	}
	b.linger(200 * time.Millisecond) // their clients go on asking them
	for _, n := range leaving {
		b.onHeal(func() error {
			if err := n.StartAlone(); err != nil {
				return err
			}
			return b.change(staying, api.Post("/v1/nodes?gossip_addr=%s", n.Place.GossipAddr()), http.StatusOK)
		})
	}
	if err := nodes.Kill(leaving...); err != nil {
		return err
	}
	return nodes.Each(leaving, (*nodes.Node).Wipe)
}

// change sends req to the members until one does it, or answers with the status
// that says it is done. At times the leader dies in the middle of a first attempt.
func (b *blow) change(members []*nodes.Node, req api.Request, done int) error {
	if b.rand.IntN(3) == 0 {
		if err := b.interrupt(b.shuffled(members)[0], req); err != nil {
			return err
		}
	}
	return b.Await(b.ctx, checkers.RecoveryLimit, func() error {
		result := b.shuffled(members)[0].Call(req, changeTimeout, nil)
		if err := result.Err(); err != nil && result.Status != done {
			return fmt.Errorf("%s %s: %w", req.Method, req.Path, err)
		}
		return nil
	})
}

// interrupt sends req, gives it a few milliseconds, and then kills and starts the leader.
func (b *blow) interrupt(asked *nodes.Node, req api.Request) error {
	leader, _ := b.Leader()
	if leader == nil {
		return nil
	}
	conn := api.Conn{Addr: asked.Place.HTTPAddr(), Access: b.Access}
	var sent sync.WaitGroup
	sent.Go(func() { conn.Do(req, time.Second, nil) })
	defer conn.Close()
	defer sent.Wait()
	b.linger(time.Duration(2<<b.rand.IntN(8)) * time.Millisecond)
	if err := leader.Kill(); err != nil {
		return err
	}
	return leader.Start()
}
