package sim

import (
	"fmt"

	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
)

// The growing space starts with nine codes and no max_length, which its client raises a step
// at a time. So some aliases are older than their length, and a backup often lacks the last raise.
const (
	growingSpace      = "growing"
	growingCharacters = "bcd"
	growingTerms      = `"characters": "` + growingCharacters + `", "length": 2`
)

// raceGrowth draws codes, claims an alias of a later length, or raises max_length.
func (c *client) raceGrowth() {
	const path = "/v1/codespaces/" + growingSpace
	if c.random.IntN(2) == 0 {
		answers.Draw(c, growingSpace, 2)
		return
	}
	var space struct {
		CurrentLength int `json:"current_length"`
	}
	if c.send(c.host, api.Get(path), &space).Err() != nil {
		return
	}
	if c.random.IntN(4) == 0 {
		// It is refused before the format's rise, and if max_length is higher already.
		c.send(c.host, api.Put(path, fmt.Sprintf(`{%s, "max_length": %d}`, growingTerms, space.CurrentLength+1)), nil)
		return
	}
	alias := make([]byte, space.CurrentLength+c.random.IntN(3))
	for i := range alias {
		alias[i] = growingCharacters[c.random.IntN(len(growingCharacters))]
	}
	answers.Claim(c, growingSpace, string(alias))
}
