package sim

import (
	"fmt"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// The growing space starts with nine codes and no max_length, which its client raises a step
// at a time. So some aliases are older than their length, and a backup often lacks the last raise.
const (
	growingSpace      = "/v1/codespaces/growing"
	growingCharacters = "bcd"
	growingTerms      = `"characters": "` + growingCharacters + `", "length": 2`
)

// raceGrowth draws codes, claims an alias of a later length, or raises max_length.
func (c *client) raceGrowth(h *host) {
	if c.random.IntN(2) == 0 {
		c.draw(h, growingSpace, "codes")
		return
	}
	var space struct {
		CurrentLength int `json:"current_length"`
	}
	if c.send(h, api.Get(growingSpace), &space).Err() != nil {
		return
	}
	if c.random.IntN(4) == 0 {
		// It is refused before the format's rise, and if max_length is higher already.
		c.send(h, api.Put(growingSpace, fmt.Sprintf(`{%s, "max_length": %d}`, growingTerms, space.CurrentLength+1)), nil)
		return
	}
	alias := make([]byte, space.CurrentLength+c.random.IntN(3))
	for i := range alias {
		alias[i] = growingCharacters[c.random.IntN(len(growingCharacters))]
	}
	// A restore loses the newer aliases, so they are unique only within their generation of the cluster.
	op := &history.Op{Workload: growingSpace, Kind: "alias", Scope: fmt.Sprint(growingSpace, "@", c.world.started.UnixNano())}
	c.record(h, op, api.Post("%s/aliases?alias=%s", growingSpace, alias), nil, func() { op.Texts = []string{string(alias)} })
}

// uniqueWithAliases checks the codes and the aliases of one generation of the cluster against each other.
func uniqueWithAliases(ops []*history.Op) []checkers.Finding {
	together := make([]*history.Op, len(ops))
	for i, op := range ops {
		together[i] = new(*op)
		together[i].Scope = growingSpace
	}
	return checkers.Unique(together)
}
