package workloads

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
)

// A growing space starts with 16 codes and no max_length, which clients then raise a step at
// a time. So some aliases are older than their length, some younger, and some race the growth.
const (
	growingCharacters = "bcdf"
	growingLength     = 2
	growingMaxLength  = 6
)

func growingSpace(generation int64) string { return fmt.Sprint("growing.", generation) }

// putGrowingSpace leaves out a maxLength of 0.
func putGrowingSpace(generation int64, maxLength int) api.Request {
	definition := fmt.Sprintf(`"characters": %q, "length": %d`, growingCharacters, growingLength)
	if maxLength > 0 {
		definition += fmt.Sprintf(`, "max_length": %d`, maxLength)
	}
	return api.Put("/v1/codespaces/"+growingSpace(generation), "{"+definition+"}")
}

func raceGrowth(c *Client, generation *atomic.Int64) {
	current := generation.Load()
	space := growingSpace(current)
	if c.Rand.IntN(2) == 0 {
		answers.Claim(c, space, c.randomText(growingCharacters, growingLength+c.Rand.IntN(growingMaxLength-growingLength+1)))
		return
	}
	exhausted := c.draw(space).Error == "exhausted"
	if !exhausted && c.Rand.IntN(50) > 0 {
		return
	}

	var reply struct {
		MaxLength int `json:"max_length"`
	}
	op := c.Begin("describe", space)
	done := c.Send(op, api.Get("/v1/codespaces/"+space), &reply)
	c.End(op)
	if maxLength := max(reply.MaxLength, growingLength) + 1; done && maxLength <= growingMaxLength {
		op = c.Begin("raise", space)
		c.Send(op, putGrowingSpace(current, maxLength), &struct{}{})
		if op.Status != http.StatusBadRequest { // as the first release answers, during an upgrade
			c.End(op)
		}
	} else if done && exhausted {
		c.startGeneration(generation, current, growingSpace(current+1), putGrowingSpace(current+1, 0))
	}
}
