package workloads

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// A client may repeat any of its last few requests. All clients' together stay
	// far below the 100,000 keys that a sequence keeps.
	rememberedRequests = 32
	partitionCount     = 8
)

func init() {
	register(Workload{
		Name:  "keys",
		About: "blocks with idempotency keys, retried and repeated at other nodes, among blocks without",
		Setup: []api.Request{api.Put("/v1/sequences/keys", "")},
		Run: func(ctx context.Context, env *Env) error {
			return keyedClients(ctx, env, func(c *Client) blockRequest {
				c.block(c.someBlock("keys")) // so that keyed grants meet the leader's reservation
				return c.someBlock("keys")
			})
		},
		Check: checkers.Sequence,
	})
	register(Workload{
		Name:  "partitions",
		About: "keyed blocks of a partitioned sequence, each retried until it is answered",
		Setup: []api.Request{api.Put("/v1/sequences/partitions", `{"partitioned": true}`)},
		Run: func(ctx context.Context, env *Env) error {
			return keyedClients(ctx, env, func(c *Client) blockRequest {
				return blockRequest{sequence: "partitions", partition: c.somePartition(), size: 1 + c.Rand.Int64N(3)}
			})
		},
		Exact:    true,
		Check:    checkers.Sequence,
		CheckEnd: func(ops []*history.Op) []checkers.Finding { return checkers.NoGaps(checkers.MergeRetries(ops)) },
	})
}

func (c *Client) somePartition() string { return fmt.Sprint("p", c.Rand.IntN(partitionCount)) }

// keyedClients sends each request from next under a new key until it is
// answered, and now and then repeats an old one.
func keyedClients(ctx context.Context, env *Env, next func(*Client) blockRequest) error {
	env.Spawn(2*len(env.Nodes), func(c *Client) {
		var recent [rememberedRequests]blockRequest
		for i := 0; ctx.Err() == nil; i++ {
			c.Move()
			r := next(c)
			r.key = fmt.Sprint(c.ID, "-", i)
			for c.block(r).Outcome != history.Done && env.Abort.Err() == nil {
				c.Move()
			}
			recent[i%len(recent)] = r
			if c.Rand.IntN(4) == 0 {
				c.Move()
				c.block(recent[c.Rand.IntN(min(i+1, len(recent)))])
			}
			Sleep(ctx, logPause)
		}
	})
	return env.Abort.Err()
}

// logPause keeps calls that each cost a log entry from taking all of a small machine.
const logPause = 5 * time.Millisecond
