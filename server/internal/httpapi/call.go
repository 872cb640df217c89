package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

// A call is one request on its way through a route.
type call struct {
	api      *API
	w        http.ResponseWriter
	r        *http.Request
	start    time.Time
	route    *endpoint
	segments [maxSegments]string
	status   int // of the reply, unless that is a 200 which a handler has streamed

	key    string // the Idempotency-Key, if the route honours one
	params []param
	// err is the first bad parameter that the handler has asked for. The handler
	// must look at it before it acts.
	err error

	// Room for the parameters, body and reply of a small request.
	paramRoom [2]param
	room      [128]byte
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(api *API, w http.ResponseWriter, r *http.Request) *call {
	c := calls.Get().(*call)
	c.api, c.route, c.w, c.r, c.start, c.params = api, api.unrouted, w, r, time.Now(), c.paramRoom[:0]
	return c
}

// end gives the call up for reuse. Nothing may hold it past its handler's return.
func (c *call) end() {
	c.route.meter.Observe(cmp.Or(c.status, http.StatusOK), time.Since(c.start))
	*c = call{}
	calls.Put(c)
}

// scratch returns an empty buffer, which is valid until the next call of scratch.
func (c *call) scratch(capacity int) []byte { return slices.Grow(c.room[:0], capacity) }

func (c *call) context() context.Context { return c.r.Context() }

// segment returns the part of the path that the route calls placeholder, such as "{id}".
func (c *call) segment(placeholder string) string {
	if i := slices.Index(c.route.segments, placeholder); i >= 0 {
		return c.segments[i]
	}
	return ""
}

// parse reads the idempotency key and the parameters, and refuses those that the route does not take.
func (c *call) parse() error {
	if err := c.checkKey(); err != nil {
		return err
	}
	if err := c.readParams(); err != nil {
		return err
	}
	for _, p := range c.params {
		if !slices.Contains(c.route.params, p.name) {
			return problem.New(problem.Invalid, "unknown parameter %.60q; this route takes %s", p.name, cmp.Or(strings.Join(c.route.params, ", "), "none"))
		}
	}
	return nil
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
