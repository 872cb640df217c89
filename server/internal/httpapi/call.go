package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/service"
)

// watchDelay is how long a request runs before its connection is watched for a hang-up.
const watchDelay = 100 * time.Millisecond

const maxKeyBytes = 128

// roomBytes holds the body, and then the reply, of a small request.
const roomBytes = 128

// A call is one request on its way through a route. Its strings are copies, which
// may be kept: the bytes in http belong to the connection's next request too.
type call struct {
	api      *API
	conn     *httpserver.Conn
	http     *fasthttp.RequestCtx
	start    time.Time
	route    *endpoint
	segments [maxSegments]string
	query    string
	caller   service.Caller
	slots    slots

	key    string // the Idempotency-Key, if the route honours one
	params []param
	// err is the first bad parameter that the handler has asked for. The handler
	// must look at it before it acts.
	err error

	// Room for the parameters, body and reply of a small request.
	paramRoom [2]param
	room      [roomBytes]byte
	oneID     [1]int64
	oneCode   [1]string
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(api *API, conn *httpserver.Conn, request *fasthttp.RequestCtx) *call {
	c := calls.Get().(*call)
	c.api, c.route, c.conn, c.http, c.start, c.params = api, api.unrouted, conn, request, time.Now(), c.paramRoom[:0]
	return c
}

// end gives the call up for reuse. Nothing may hold it past its handler's return.
func (c *call) end() {
	c.slots.release()
	if !errors.Is(c.conn.Body().Err(), httpserver.ErrBodyNotSent) { // or else it comes again
		c.route.meter.Observe(c.http.Response.StatusCode(), time.Since(c.start))
	}
	*c = call{}
	calls.Put(c)
}

// scratch returns an empty buffer, which is valid until the next call of scratch.
func (c *call) scratch(capacity int) []byte { return slices.Grow(c.room[:0], capacity) }

// context ends when the caller hangs up. It is the connection's, and so outlives the call.
func (c *call) context() context.Context { return c.conn.Context() }

func (c *call) header(name string) string { return string(c.http.Request.Header.Peek(name)) }

func (c *call) host() string { return string(c.http.Request.Header.Host()) }

func (c *call) setHeader(name, value string) { c.http.Response.Header.Set(name, value) }

// segment returns the part of the path that the route calls placeholder, such as "{id}".
func (c *call) segment(placeholder string) string {
	if i := slices.Index(c.route.segments, placeholder); i >= 0 {
		return c.segments[i]
	}
	return ""
}

// parse reads the idempotency key and the parameters, and refuses those that the
// route does not take. Then the request is whole, and is admitted.
func (c *call) parse() error {
	if err := c.checkKey(); err != nil {
		return err
	}
	if err := c.readParams(); err != nil {
		return err
	}
	for _, p := range c.params {
		if !slices.Contains(c.route.accepted, p.name) {
			accepted := cmp.Or(strings.Join(c.route.accepted, ", "), "none")
			return problem.New(problem.Invalid, "unknown parameter %.60q; this route takes %s", p.name, accepted)
		}
	}
	if c.route.method != http.MethodGet && c.route.key == keyNeedless {
		c.conn.Watch(0) // a late copy of a change could undo a later one
	} else {
		c.conn.Watch(watchDelay)
	}
	return c.admit()
}

func (c *call) checkKey() error {
	keys := c.http.Request.Header.PeekAll("Idempotency-Key")
	switch {
	case len(keys) == 0 || c.route.key == keyNeedless:
		return nil
	case c.route.key == keyRefused:
		return problem.New(problem.Invalid, "this route cannot repeat a reply, so it takes no Idempotency-Key; only blocks and aliases do")
	case len(keys) > 1 || len(keys[0]) < 1 || len(keys[0]) > maxKeyBytes:
		return problem.New(problem.Invalid, "give one Idempotency-Key, of 1 to %d bytes", maxKeyBytes)
	}
	c.key = string(keys[0])
	return nil
}
