package workloads

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	counterClients = 3
	// A Counter soon holds IDs for seconds ahead. New ones keep going to the cluster.
	burstsPerCounter = 20
	wentBack         = "went back"
)

func init() {
	register(Workload{
		Name:  "next",
		About: "the Go client's Counter.Next; a burst of up to 500 is recorded as one call",
		Setup: []api.Request{api.Put("/v1/sequences/next", "")},
		Run:   runCounters,
		Check: func(ops []*history.Op) []checkers.Finding {
			found := append(checkers.Unique(ops), checkers.RisingWithin(ops, func(op *history.Op) string { return strconv.Itoa(op.Client) })...)
			if i := slices.IndexFunc(ops, func(op *history.Op) bool { return op.Error == wentBack }); i >= 0 {
				found = append(found, checkers.Violation("real-time order", "a Counter was granted a block below its last one", ops[i]))
			}
			return found
		},
	})
}

// Library returns a Go client for the whole cluster. The caller must close it.
func (e *Env) Library() (*client.Client, error) {
	options := []client.Option{client.WithTimeout(callTimeout)}
	if e.Access.TLS != nil {
		options = append(options, client.WithTLS(e.Access.TLS), client.WithToken(e.Access.Token))
	}
	return client.New(e.HTTPAddrs(), options...)
}

func runCounters(ctx context.Context, env *Env) error {
	library, err := env.Library()
	if err != nil {
		return err
	}
	defer library.Close()
	env.Spawn(counterClients, func(c *Client) {
		for ctx.Err() == nil {
			library.DropCounter("next") // as if the program had restarted
			counter := library.Counter("next")
			for i := 0; i < burstsPerCounter && ctx.Err() == nil; i++ {
				c.burst(env.Abort, counter)
				Sleep(ctx, 5*time.Millisecond)
			}
		}
	})
	return nil
}

// burst draws some IDs. If it is cut short, those that it did draw still count as issued.
func (c *Client) burst(ctx context.Context, counter *client.Counter) {
	op := c.Begin("next", "next")
	op.Node, op.Outcome = "", history.Done
	for range 1 + c.Rand.IntN(500) {
		id, err := counter.Next(ctx)
		if err == nil {
			op.Add(id)
			continue
		}
		op.Error = err.Error()
		if errors.Is(err, client.ErrWentBack) {
			op.Error = wentBack
		}
		if len(op.Spans) == 0 {
			op.Outcome = history.Unknown
		}
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			op.Status = refusal.Status
		}
		break
	}
	c.End(op)
}
