package statuspage_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

const subPath = "/tools/ids"

// A proxy serves a node under subPath, and can make it seem slow or hung.
type proxy struct {
	*httptest.Server
	held      atomic.Pointer[hold]
	questions atomic.Int64 // requests to identify a text
}

type hold struct {
	prefix   string
	released chan struct{}
}

func startProxy(t *testing.T, node string) *proxy {
	forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(node))(t))
	forward.ErrorLog = log.New(io.Discard, "", 0) // the page cancels requests
	p := new(proxy)
	p.Server = httptest.NewServer(http.StripPrefix(subPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/identify" {
			p.questions.Add(1)
		}
		if h := p.held.Load(); h != nil && strings.HasPrefix(r.URL.Path, h.prefix) {
			select {
			case <-h.released:
			case <-r.Context().Done():
			}
		}
		forward.ServeHTTP(w, r)
	})))
	t.Cleanup(p.Close)
	return p
}

func (p *proxy) page() string { return p.URL + subPath + "/" }

// hold keeps the requests whose path starts with prefix waiting.
func (p *proxy) hold(prefix string) (release func()) {
	h := &hold{prefix, make(chan struct{})}
	p.held.Store(h)
	return func() { close(h.released) }
}
