package httpapi

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

// A call is one request on its way through a route.
type call struct {
	api      *API
	w        http.ResponseWriter
	r        *http.Request
	start    time.Time
	route    *route
	segments [maxSegments]string
	status   int // of the reply, unless that is a 200 which a handler has streamed

	caller auth.Caller
	name   string // of the generator in the path, if there is one
	key    string // the Idempotency-Key, if the route honours one
	params []param
	// err is the first bad parameter that the handler has asked for. The handler
	// must look at it before it acts; do does so.
	err error

	// Room for the parameters, body and reply of a small request.
	paramRoom [2]param
	room      [128]byte
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(api *API, w http.ResponseWriter, r *http.Request) *call {
	c := calls.Get().(*call)
	c.api, c.w, c.r, c.start, c.params = api, w, r, time.Now(), c.paramRoom[:0]
	return c
}

// end gives the call up for reuse. Nothing may hold it past its handler's return.
func (c *call) end() {
	c.measure()
	*c = call{}
	calls.Put(c)
}

// scratch returns an empty buffer, which is valid until the next call of scratch.
func (c *call) scratch(capacity int) []byte { return slices.Grow(c.room[:0], capacity) }

func (c *call) context() context.Context { return c.r.Context() }

// do runs a command, unless a parameter was bad.
func (c *call) do(cmd fsm.Command) error {
	if c.err != nil {
		return c.err
	}
	return c.api.Node.Do(c.context(), cmd)
}

// doEverywhere also gives the other nodes time to learn of the command, so that
// by its reply they have dropped from memory what it rules out.
func (c *call) doEverywhere(cmd fsm.Command) error {
	err := c.do(cmd)
	if err == nil {
		c.api.Node.Settle(c.context())
	}
	return err
}

// segment returns the part of the path that the route calls placeholder, such as "{id}".
func (c *call) segment(placeholder string) string {
	return c.segments[slices.Index(c.route.segments, placeholder)]
}

func (c *call) checkName() error {
	if !c.route.named {
		return nil
	}
	return fsm.CheckName(c.name)
}

func (c *call) checkKey() error {
	keys := c.r.Header["Idempotency-Key"]
	switch {
	case len(keys) == 0 || c.route.key == keyNeedless:
		return nil
	case c.route.key == keyRefused:
		return problem.New(problem.Invalid, "this route cannot repeat a reply, so it takes no Idempotency-Key; only blocks and aliases do")
	case len(keys) > 1 || len(keys[0]) < 1 || len(keys[0]) > 128:
		return problem.New(problem.Invalid, "give one Idempotency-Key, of 1 to 128 bytes")
	}
	c.key = keys[0]
	return nil
}
