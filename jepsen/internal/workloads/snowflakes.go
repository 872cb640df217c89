package workloads

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// There are more holders than workers, so a worker changes hands all the time.
	// The tick is long, so two holders whose windows overlapped would soon collide.
	leasedSnowflake = `{"layout": "time:41,worker:3,sequence:10", "tick": "50ms", "max_ttl": "1s"}`
	holders         = 8

	stampedSnowflake = `{"layout": "instagram", "max_ttl": "1s"}` // a restore waits that out
	snowflakePause   = 10 * time.Millisecond
)

func init() {
	register(Workload{
		Name:  "snowflakes",
		About: "snowflakes from the nodes, from the log, and from lease holders that are paused, cut off and given jumping clocks",
		Setup: []api.Request{api.Put("/v1/snowflakes/leased", leasedSnowflake), api.Put("/v1/snowflakes/stamped", stampedSnowflake)},
		Run:   runSnowflakes,
		Check: func(ops []*history.Op) []checkers.Finding {
			return slices.Concat(
				checkers.Unique(ops),
				checkers.RealTimeOrder(ofKind(ops, "stamp")),
				checkers.RisingWithin(ofKind(ops, "make"), func(op *history.Op) string { return fmt.Sprint(op.Client, "/", op.Mark) }),
			)
		},
		CheckEnd: everyKindDone("snowflakes", "ids", "stamp", "make"),
	})
}

func runSnowflakes(ctx context.Context, env *Env) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		env.Clients(ctx, 1, func(c *Client) {
			c.snowflakes("ids", "leased", "")
			c.snowflakes("stamp", "stamped", fmt.Sprintf(`{"fields": {"shard": %d}}`, c.Rand.IntN(4)))
			Sleep(ctx, snowflakePause)
		})
	})
	failures := make(chan error, holders)
	env.Spawn(holders, func(c *Client) { failures <- holdLeases(ctx, c) })
	close(failures)
	for err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) snowflakes(kind, name, body string) {
	var reply struct{ IDs []string }
	op := c.Begin(kind, name)
	op.Count = 1 + c.Rand.Int64N(8)
	req := api.Post("/v1/snowflakes/%s/ids?count=%d", name, op.Count)
	if req.Body = body; c.Send(op, req, &reply) {
		addDecimals(op, reply.IDs)
	}
	c.End(op)
}
