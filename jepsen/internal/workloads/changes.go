package workloads

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
)

// changePause keeps a long run below the limit on tokens.
const changePause = 100 * time.Millisecond

func init() {
	register(Workload{
		Name:         "changes",
		About:        "sequences that are defined, frozen and deleted, and with --secure tokens that are made and revoked",
		NeedsArchive: true,
		Run: func(ctx context.Context, env *Env) error {
			var count atomic.Int64
			env.Clients(ctx, 2, func(c *Client) {
				c.Move()
				name := fmt.Sprintf("change.%d.%d", env.Generation, count.Add(1))
				if env.Access.Token != "" && c.Rand.IntN(2) == 0 {
					answers.ChangeToken(c, c.Rand, name)
				} else {
					answers.ChangeSequence(c, c.Rand, name)
				}
				Sleep(ctx, changePause)
			})
			return nil
		},
		Check: checkers.Unique,
	})
}
