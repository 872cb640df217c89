package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

const maxSegments = 6

// A route is one method on one path.
type route struct {
	// In the path, {name} is a generator's name and anything else in braces is free.
	pattern string
	id      string // its operationId in openapi.json
	operation
	action string          // its name in the audit log, if it changes something or uses a secret
	always bool            // even a node that is overloaded answers, unless the body is large
	turn   access.Resource // what it waits for, if its reply may be large
	key    keyPolicy
	stream bool   // the handler reads the body, which holds no parameters
	status int    // that of a handler's success, if it is not 200
	sends  string // the media type of a reply that is no JSON of the operation's

	bodyBytes int // the limit of its body, if that is not maxBodyBytes
}

// An endpoint is a route made ready for one node.
type endpoint struct {
	route
	method             string
	segments, accepted []string
	meter              *metrics.Meter // it goes by the pattern, since a path may hold a secret
}

func newEndpoint(r route) *endpoint {
	method, path, _ := strings.Cut(r.pattern, " /")
	return &endpoint{route: r, method: method, segments: strings.Split(path, "/"), accepted: r.paramNames()}
}

// keyPolicy is what a route does with an Idempotency-Key.
type keyPolicy byte

const (
	keyNeedless keyPolicy = iota // the route is idempotent as it is
	keyRefused                   // it issues, and a retry would issue again
	keyHonoured
)

// findRoute matches the path as it was sent. fasthttp's own would take %2F for a slash, and resolve "..".
func (c *call) findRoute() error {
	path, err := c.readTarget()
	if err != nil {
		return err
	}
	segments, method := c.splitPath(path), c.http.Method()
	var allowed []string
	for _, r := range c.api.endpoints[len(segments)] {
		if !r.matches(segments) {
			continue
		}
		if r.method == string(method) || r.method == http.MethodGet && c.http.IsHead() {
			c.route = r
			return nil
		}
		allowed = append(allowed, r.method)
		if r.method == http.MethodGet {
			allowed = append(allowed, http.MethodHead)
		}
	}
	if len(allowed) == 0 {
		return problem.New(problem.NotFound, "there is no route %.200q; /openapi.json lists them", path)
	}
	slices.Sort(allowed)
	c.setHeader("Allow", strings.Join(allowed, ", "))
	return problem.New(problem.MethodNotAllowed, "this route takes %s, not %.20q", strings.Join(allowed, " or "), method)
}

// readTarget notes the query, and returns the path. Both are still escaped.
func (c *call) readTarget() (path string, err error) {
	target := string(c.http.Request.Header.RequestURI())
	path, c.query, _ = strings.Cut(target, "?")
	if strings.HasPrefix(path, "/") && !strings.Contains(path, "%") {
		return path, nil
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil {
		return "", problem.New(problem.Invalid, "the path %.200q is malformed; write a %% as %%25", path)
	}
	return cmp.Or(parsed.RawPath, parsed.EscapedPath()), nil
}

// splitPath returns the path's segments, or none if no route can have them.
func (c *call) splitPath(path string) []string {
	escaped := strings.Contains(path, "%")
	segments := c.segments[:0]
	for segment := range strings.SplitSeq(strings.Trim(path, "/"), "/") {
		if len(segments) == maxSegments {
			return nil
		}
		if escaped {
			segment, _ = url.PathUnescape(segment) // readTarget has checked it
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
