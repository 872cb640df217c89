package workloads

import (
	"context"
	"path"
	"sync"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func init() {
	register(Workload{
		Name:  "blocks",
		About: "blocks of one busy sequence, with a few reads and advances",
		Setup: []api.Request{api.Put("/v1/sequences/blocks", "")},
		Run: func(ctx context.Context, env *Env) error {
			var late sync.WaitGroup
			late.Go(func() { env.Latecomers(ctx, func(c *Client) { c.block(c.someBlock("blocks")) }) })
			env.Clients(ctx, 12, useSequence)
			late.Wait()
			return nil
		},
		Check: checkers.Sequence,
	})
}

func useSequence(c *Client) {
	op := c.block(c.someBlock("blocks"))
	if op.Outcome != history.Done {
		return
	}
	switch roll := c.Rand.IntN(1000); {
	case roll < 10:
		answers.Read(c, "blocks")
	case roll < 12:
		c.advance("blocks", op.Spans[0].Last+c.Rand.Int64N(5000))
	}
}

// blockRequest asks for a block. The partition and the key may be empty.
type blockRequest struct {
	sequence, partition, key string
	size                     int64
}

func (c *Client) someBlock(sequence string) blockRequest {
	return blockRequest{sequence: sequence, size: 1 + c.Rand.Int64N(100)}
}

// block makes one attempt, and returns its record.
func (c *Client) block(r blockRequest) *history.Op {
	return answers.Block(c, path.Join(r.sequence, r.partition), r.key, r.size)
}

func (c *Client) advance(sequence string, past int64) {
	op := c.Begin(history.KindAdvance, sequence)
	op.Mark = past
	c.Send(op, api.Post("/v1/sequences/%s/advance?past=%d", sequence, past), nil)
	c.End(op)
}
