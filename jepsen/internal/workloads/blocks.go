package workloads

import (
	"context"
	"sync"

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
		c.readNext("blocks")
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
	req, scope := api.Post("/v1/sequences/%s/blocks?size=%d", r.sequence, r.size), r.sequence
	if r.partition != "" {
		req.Path += "&partition=" + r.partition
		scope += "/" + r.partition
	}
	req.Key = r.key
	var reply struct {
		First int64 `json:"first,string"`
		Last  int64 `json:"last,string"`
	}
	op := c.Begin(history.KindBlock, scope)
	op.Count = r.size
	if c.Send(op, req, &reply) {
		op.Spans = []history.Span{history.Span(reply)}
	}
	c.End(op)
	return op
}

func (c *Client) readNext(sequence string) {
	var reply struct {
		Next int64 `json:"next,string"`
	}
	op := c.Begin(history.KindRead, sequence)
	c.Send(op, api.Get("/v1/sequences/"+sequence), &reply)
	op.Mark = reply.Next
	c.End(op)
}

func (c *Client) advance(sequence string, past int64) {
	op := c.Begin(history.KindAdvance, sequence)
	op.Mark = past
	c.Send(op, api.Post("/v1/sequences/%s/advance?past=%d", sequence, past), nil)
	c.End(op)
}
