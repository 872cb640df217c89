// Package answers makes the calls whose answers must outlast the loss of every node, and asks
// a later generation of the cluster whether they have. The simulator and the tests of real processes share it.
package answers

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// A Caller is a client that records its calls.
type Caller interface {
	// Begin returns the record of a call that starts now.
	Begin(kind, scope string) *history.Op
	// Send sets op's outcome, and reports whether it was done. If so, reply holds the decoded body.
	Send(op *history.Op, request api.Request, reply any) bool
	// End adds op to the history.
	End(op *history.Op)
	// Move sends the further calls to a node picked at random.
	Move()
}

// Block makes one attempt at a block. The scope is a sequence's name, or SEQUENCE/PARTITION. The key may be empty.
func Block(c Caller, scope, key string, size int64) *history.Op {
	sequence, partition, _ := strings.Cut(scope, "/")
	request := api.Post("/v1/sequences/%s/blocks?size=%d", sequence, size)
	request.Key = key
	if partition != "" {
		request.Path += "&partition=" + partition
	}
	var reply struct {
		First int64 `json:"first,string"`
		Last  int64 `json:"last,string"`
	}
	op := c.Begin(history.KindBlock, scope)
	op.Count = size
	if c.Send(op, request, &reply) {
		op.Spans = []history.Span{history.Span(reply)}
	}
	c.End(op)
	return op
}

// Read asks which number of a scope comes next.
func Read(c Caller, scope string) *history.Op {
	var reply struct {
		Next int64 `json:"next,string"`
	}
	op := c.Begin(history.KindRead, scope)
	c.Send(op, api.Get("/v1/sequences/"+strings.Replace(scope, "/", "?partition=", 1)), &reply)
	op.Mark = reply.Next
	c.End(op)
	return op
}

// Audit asks a ledger about a number that a partition has passed: the newest, or any.
func Audit(c Caller, random *rand.Rand, scope string) {
	next := Read(c, scope).Mark
	if next <= 1 {
		return
	}
	c.Move()
	op := c.Begin(history.KindAudit, scope)
	op.Mark = next - 1
	if random.IntN(2) == 0 {
		op.Mark -= random.Int64N(op.Mark)
	}
	var reply struct {
		Grants []struct{ Key, Skipped string }
	}
	sequence, partition, _ := strings.Cut(scope, "/")
	request := api.Get(fmt.Sprintf("/v1/sequences/%s/ledger?partition=%s&id=%d", sequence, partition, op.Mark))
	if c.Send(op, request, &reply) && len(reply.Grants) == 1 {
		op.Taker = cmp.Or(reply.Grants[0].Key, reply.Grants[0].Skipped)
	}
	c.End(op)
}

// Claim records an alias that it wins as issued, so that one check covers aliases and codes.
// Whether it wins or is told that the alias is taken, the alias must stay taken.
func Claim(c Caller, space, alias string) {
	op := c.Begin(history.KindAlias, space)
	if c.Send(op, api.Post("/v1/codespaces/%s/aliases?alias=%s", space, alias), nil) {
		op.Texts = []string{alias}
	}
	if op.Outcome == history.Done || op.Error == aliasTaken {
		op.Promise = taken(space, alias)
	}
	c.End(op)
}

// Draw takes codes, which must stay taken.
func Draw(c Caller, space string, count int64) *history.Op {
	var reply struct{ Codes []string }
	op := c.Begin("codes", space)
	op.Count = count
	if c.Send(op, api.Post("/v1/codespaces/%s/codes?count=%d", space, count), &reply) && len(reply.Codes) > 0 {
		op.Texts, op.Promise = reply.Codes, taken(space, reply.Codes[len(reply.Codes)-1])
	}
	c.End(op)
	return op
}

const aliasTaken = "alias_taken"

func taken(space, code string) *history.Promise {
	return &history.Promise{
		What: code + " is taken", Method: http.MethodPost,
		Path: fmt.Sprintf("/v1/codespaces/%s/aliases?alias=%s", space, code), Refusal: aliasTaken,
	}
}
