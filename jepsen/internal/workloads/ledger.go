package workloads

import (
	"context"
	"sync"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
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
			auditors.Go(func() {
				env.Clients(ctx, 1, func(c *Client) {
					answers.Audit(c, c.Rand, "ledger/"+c.somePartition())
					Sleep(ctx, logPause)
				})
			})
			return keyedClients(ctx, env, func(c *Client) blockRequest {
				return blockRequest{sequence: "ledger", partition: c.somePartition(), size: 1 + c.Rand.Int64N(3)}
			})
		},
		Exact: true,
		Check: checkers.Ledger,
		CheckEnd: func(ops []*history.Op) []checkers.Finding {
			return append(checkers.NoGaps(checkers.MergeRetries(ofKind(ops, history.KindBlock))), everyKindDone("ledger", history.KindBlock, history.KindAudit)(ops)...)
		},
	})
}
