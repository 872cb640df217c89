package workloads

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

const (
	// A small space has 4,096 codes and one range, which all nodes share. Claims
	// and draws meet there all the time, and a run uses up one after another.
	smallCharacters = "bcdfghjk"
	smallLength     = 4
	// The large space has a range for each node, and is served from memory.
	largeSpace = "codes"

	kindLookup = "lookup" // of the code in Key; Mark is 1 if it was used
)

func init() {
	register(Workload{
		Name:  "codes",
		About: "aliases that race draws in small code spaces and growth in others, and codes from memory in a large one",
		Setup: []api.Request{api.Put("/v1/codespaces/"+largeSpace, ""), putSmallSpace(0), putGrowingSpace(0, 0)},
		Run: func(ctx context.Context, env *Env) error {
			var small, growing atomic.Int64 // the generation of each that is in use
			env.Clients(ctx, 2, func(c *Client) {
				raceInSmallSpace(c, &small)
				raceGrowth(c, &growing)
				useLargeSpace(c)
				Sleep(ctx, logPause)
			})
			return nil
		},
		Check: func(ops []*history.Op) []checkers.Finding {
			return append(checkers.Unique(ops), issuedCodesAreUsed(ops)...)
		},
		CheckEnd: everyKindDone("codes", "codes", "alias"),
	})
}

func smallSpace(generation int64) string { return fmt.Sprint("codes.", generation) }

func putSmallSpace(generation int64) api.Request {
	return api.Put("/v1/codespaces/"+smallSpace(generation), fmt.Sprintf(`{"characters": %q, "length": %d}`, smallCharacters, smallLength))
}

func raceInSmallSpace(c *Client, generation *atomic.Int64) {
	current := generation.Load()
	if c.Rand.IntN(2) == 0 {
		answers.Claim(c, smallSpace(current), c.randomText(smallCharacters, smallLength))
	} else if c.draw(smallSpace(current)).Error == "exhausted" {
		c.startGeneration(generation, current, smallSpace(current+1), putSmallSpace(current+1))
	}
}

func (c *Client) randomText(characters string, length int) string {
	var text strings.Builder
	for range length {
		text.WriteByte(characters[c.Rand.IntN(len(characters))])
	}
	return text.String()
}

// startGeneration creates the space that follows one which is used up.
func (c *Client) startGeneration(generation *atomic.Int64, current int64, space string, put api.Request) {
	op := c.Begin("create", space)
	if c.Send(op, put, &struct{}{}) {
		generation.CompareAndSwap(current, current+1)
	}
	c.End(op)
}

// useLargeSpace draws, and now and then asks another node about a code that it got.
func useLargeSpace(c *Client) {
	drawn := c.draw(largeSpace)
	if len(drawn.Texts) == 0 || c.Rand.IntN(8) > 0 {
		return
	}
	home := c.Node
	defer func() { c.Node = home }()
	c.Move()
	if c.Rand.IntN(2) == 0 {
		answers.Claim(c, largeSpace, drawn.Texts[0])
		return
	}
	var reply struct{ Used bool }
	op := c.Begin(kindLookup, largeSpace)
	if c.Send(op, api.Get("/v1/codespaces/"+largeSpace+"/codes/"+drawn.Texts[0]), &reply) && reply.Used {
		op.Mark = 1
	}
	op.Key = drawn.Texts[0]
	c.End(op)
}

func (c *Client) draw(space string) *history.Op { return answers.Draw(c, space, 1+c.Rand.Int64N(8)) }

// issuedCodesAreUsed relies on the workload looking up only codes that it has received.
func issuedCodesAreUsed(ops []*history.Op) []checkers.Finding {
	for _, op := range ops {
		if op.Kind == kindLookup && op.Outcome == history.Done && op.Mark == 0 {
			return []checkers.Finding{checkers.Violation("lookup", fmt.Sprintf("%s issued %q and then called it free", op.Scope, op.Key), op)}
		}
	}
	return nil
}
