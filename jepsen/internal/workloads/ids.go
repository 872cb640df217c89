package workloads

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func init() {
	register(Workload{
		Name:  "ids",
		About: "IDs from each node's memory, among blocks of the same sequence",
		Setup: []api.Request{api.Put("/v1/sequences/ids", "")},
		Run: func(ctx context.Context, env *Env) error {
			var blocks sync.WaitGroup
			blocks.Go(func() {
				env.Clients(ctx, 1, func(c *Client) {
					c.block(c.someBlock("ids"))
					Sleep(ctx, 100*time.Millisecond)
				})
			})
			env.Clients(ctx, 8, takeIDs)
			blocks.Wait()
			return nil
		},
		Check: func(ops []*history.Op) []checkers.Finding {
			return slices.Concat(
				checkers.Unique(ops),
				checkers.RealTimeOrder(ofKind(ops, history.KindBlock)),
				checkers.RisingWithin(ofKind(ops, "ids"), func(op *history.Op) string { return op.Node }),
			)
		},
		CheckEnd: everyKindDone("ids", "ids", history.KindBlock),
	})
}

func takeIDs(c *Client) {
	var reply struct{ IDs []string }
	op := c.Begin("ids", "ids")
	op.Count = 1 + c.Rand.Int64N(8)
	if c.Send(op, api.Post("/v1/sequences/ids/ids?count=%d", op.Count), &reply) {
		addDecimals(op, reply.IDs)
	}
	c.End(op)
}

// addDecimals records IDs as the API spells them. One that is no number is left
// out, which the check of counts then reports.
func addDecimals(op *history.Op, ids []string) {
	for _, text := range ids {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			op.Add(id)
		}
	}
}
