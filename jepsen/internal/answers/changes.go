package answers

import (
	"math/rand/v2"
	"net/http"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// Each sequence and token has a name of its own, and its fate is chosen at the start.
// So no later call, whose outcome might be unknown, can undo what an answer has promised.

// ChangeSequence defines a sequence under a new name, and leaves it as it is, freezes it or deletes it.
func ChangeSequence(c Caller, random *rand.Rand, name string) {
	path := "/v1/sequences/" + name
	refuses := func(refusal string) *history.Promise {
		return &history.Promise{What: name + " is " + refusal, Method: http.MethodPost, Path: path + "/blocks?size=1", Refusal: refusal}
	}
	if !change(c, name, api.Put(path, ""), &history.Promise{What: name + " exists", Method: http.MethodGet, Path: path}) {
		return
	}
	c.Move()
	switch random.IntN(3) {
	case 0:
		change(c, name+" frozen", api.Post("%s/freeze", path), refuses("frozen"))
	case 1:
		change(c, name+" deleted", api.Request{Method: http.MethodDelete, Path: path}, refuses("retired"))
	}
}

// ChangeToken creates a token under a new name, and leaves it as it is or revokes it.
func ChangeToken(c Caller, random *rand.Rand, name string) {
	path, keep := "/v1/tokens/"+name, random.IntN(2) == 0
	var reply struct{ Token string }
	use := func(what, refusal string) *history.Promise {
		return &history.Promise{
			What: "the token " + name + what, Method: http.MethodGet, Path: "/v1/sequences?limit=1", Token: reply.Token, Refusal: refusal,
		}
	}
	op := c.Begin(history.KindChange, name)
	if c.Send(op, api.Put(path, `{"role": "issue"}`), &reply) && keep && reply.Token != "" {
		op.Promise = use(" works", "")
	}
	c.End(op)
	if reply.Token != "" && !keep {
		c.Move()
		change(c, name+" revoked", api.Request{Method: http.MethodDelete, Path: path}, use(" is revoked", "unauthorized"))
	}
}

// change makes one change, and reports whether it was done. If so the promise holds, unless the reply said that the archive lacks it.
func change(c Caller, what string, request api.Request, promise *history.Promise) bool {
	op := c.Begin(history.KindChange, what)
	done := c.Send(op, request, nil)
	if done && !op.Unarchived {
		op.Texts, op.Promise = []string{what}, promise
	}
	c.End(op)
	return done
}
