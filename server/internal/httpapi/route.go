package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/auth"
)

const maxSegments = 6

// A route is one method on one path.
type route struct {
	method string
	// In a path, {name} is a generator's name and anything else in braces is free.
	path   string
	params []string // all that it accepts, in the query or the body
	handle func(*call) error

	access     auth.Right // what its caller's token must allow
	forTenants bool       // it names no generator, yet a token with a prefix may call it
	open       bool       // it needs no token
	always     bool       // even a node that is removed or overloaded answers
	key        keyPolicy
	stream     bool // the handler reads the body, which holds no parameters

	segments []string
	named    bool // its path has a generator's name
}

// keyPolicy is what a route does with an Idempotency-Key.
type keyPolicy byte

const (
	keyNeedless keyPolicy = iota // the route is idempotent as it is
	keyRefused                   // it issues, and a retry would issue again
	keyHonoured
)

// routes are grouped by their number of segments.
var routes [maxSegments + 1][]*route

// register adds routes; call it from an init function.
func register(table ...route) {
	for _, r := range table {
		r.segments = strings.Split(r.path[1:], "/")
		r.named = slices.Contains(r.segments, "{name}")
		routes[len(r.segments)] = append(routes[len(r.segments)], &r)
	}
}

// findRoute is used in place of http.ServeMux, which answers an unclean path
// with a redirect and an unknown one with plain text.
func (c *call) findRoute() error {
	segments := c.splitPath()
	var allowed []string
	for _, r := range routes[len(segments)] {
		if !r.matches(segments) {
			continue
		}
		if r.method == c.r.Method || r.method == http.MethodGet && c.r.Method == http.MethodHead {
			if c.route = r; r.named {
				c.name = c.segment("{name}")
			}
			return nil
		}
		if allowed = append(allowed, r.method); r.method == http.MethodGet {
			allowed = append(allowed, http.MethodHead)
		}
	}
	if len(allowed) == 0 {
		return problem.New(problem.NotFound, "there is no route %.200q; /openapi.json lists them", c.r.URL.Path)
	}
	slices.Sort(allowed)
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problem.New(problem.MethodNotAllowed, "this route takes %s, not %.20q", strings.Join(allowed, " or "), c.r.Method)
}

// splitPath returns the path's segments, or none if no route can have them.
func (c *call) splitPath() []string {
	path, escaped := c.r.URL.Path, c.r.URL.RawPath != ""
	if escaped {
		path = c.r.URL.RawPath // so that %2F stays within its segment
	}
	segments := c.segments[:0]
	for segment := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		if len(segments) == maxSegments {
			return nil
		}
		if escaped {
			segment, _ = url.PathUnescape(segment) // net/http has checked it
		}
		segments = append(segments, segment)
	}
	return segments
}

func (r *route) matches(segments []string) bool {
	for i, want := range r.segments {
		if want != segments[i] && !strings.HasPrefix(want, "{") {
			return false
		}
	}
	return true
}

func (r *route) unknownParam(name string) error {
	if len(r.params) == 0 {
		return problem.New(problem.Invalid, "unknown parameter %.60q; this route takes none", name)
	}
	return problem.New(problem.Invalid, "unknown parameter %.60q; this route takes %s", name, strings.Join(r.params, ", "))
}
