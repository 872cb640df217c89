package workloads

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func init() {
	register(Workload{
		Name:  "ledger",
		About: "keyed blocks of a sequence with a ledger, which is asked who took earlier numbers",
		// A sequence with no ledger would soon forget the keys that are repeated.
		Setup:        []api.Request{api.Put("/v1/sequences/ledger", `{"partitioned": true, "ledger": true, "keep_keys": 1}`)},
		AfterRelease: true,
		Run: func(ctx context.Context, env *Env) error {
			var auditors sync.WaitGroup
			defer auditors.Wait()
			auditors.Go(func() { env.Clients(ctx, 1, func(c *Client) { c.audit(); Sleep(ctx, logPause) }) })
			return keyedClients(ctx, env, func(c *Client) blockRequest {
				return blockRequest{sequence: "ledger", partition: c.somePartition(), size: 1 + c.Rand.Int64N(3)}
			})
		},
		Check: func(ops []*history.Op) []checkers.Finding {
			return append(checkers.Sequence(ofKind(ops, history.KindBlock)), checkers.LedgerAgrees(ops)...)
		},
		CheckEnd: func(ops []*history.Op) []checkers.Finding {
			return append(checkers.NoGaps(checkers.MergeRetries(ofKind(ops, history.KindBlock))), everyKindDone("ledger", history.KindBlock, history.KindAudit)(ops)...)
		},
	})
}

// audit asks the ledger about a number that its partition has passed: the newest, or any.
func (c *Client) audit() {
	partition := c.somePartition()
	var position struct {
		Next int64 `json:"next,string"`
	}
	read := c.Begin("position", "ledger/"+partition)
	c.Send(read, api.Get("/v1/sequences/ledger?partition="+partition), &position)
	if c.End(read); position.Next <= 1 {
		return
	}

	c.Move()
	op := c.Begin(history.KindAudit, read.Scope)
	if op.Mark = position.Next - 1; c.Rand.IntN(2) == 0 {
		op.Mark -= c.Rand.Int64N(op.Mark)
	}
	var reply struct {
		Grants []struct{ Key, Skipped string }
	}
	if c.Send(op, api.Get(fmt.Sprintf("/v1/sequences/ledger/ledger?partition=%s&id=%d", partition, op.Mark)), &reply) && len(reply.Grants) == 1 {
		op.Taker = cmp.Or(reply.Grants[0].Key, reply.Grants[0].Skipped)
	}
	c.End(op)
}
