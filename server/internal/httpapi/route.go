package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

const maxSegments = 6

// A route is one method on one path.
type route struct {
	// In the path, {name} is a generator's name and anything else in braces is free.
	pattern string
	params  string // all that it accepts, in the query or the body
	serve   func(*call) error
	always  bool // even a node that is overloaded answers
	key     keyPolicy
	stream  bool // the handler reads the body, which holds no parameters
}

// An endpoint is a route made ready for one node.
type endpoint struct {
	route
	method           string
	segments, params []string
	meter            *metrics.Meter // it goes by the pattern, since a path may hold a secret
}

func newEndpoint(r route, set *metrics.Set) *endpoint {
	method, path, _ := strings.Cut(r.pattern, " /")
	return &endpoint{r, method, strings.Split(path, "/"), strings.Fields(r.params), set.Meter(r.pattern)}
}

// keyPolicy is what a route does with an Idempotency-Key.
type keyPolicy byte

const (
	keyNeedless keyPolicy = iota // the route is idempotent as it is
	keyRefused                   // it issues, and a retry would issue again
	keyHonoured
)

// findRoute is used in place of http.ServeMux, which answers an unclean path
// with a redirect and an unknown one with plain text.
func (c *call) findRoute() error {
	segments := c.splitPath()
	var allowed []string
	for _, r := range c.api.endpoints[len(segments)] {
		if !r.matches(segments) {
			continue
		}
		if r.method == c.r.Method || r.method == http.MethodGet && c.r.Method == http.MethodHead {
			c.route = r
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

func (r *endpoint) matches(segments []string) bool {
	for i, want := range r.segments {
		if want != segments[i] && !strings.HasPrefix(want, "{") {
			return false
		}
	}
	return true
}
