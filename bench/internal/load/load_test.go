package load

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestLedger(t *testing.T) {
	for name, c := range map[string]struct {
		later Span
		ok    bool
	}{
		"touching":      {Span{First: 11, Last: 20}, true},
		"another scope": {Span{Scope: 1, First: 1, Last: 10}, true},
		"nothing":       {Nothing, true},
		"one shared":    {Span{First: 10, Last: 20}, false},
		"inside":        {One(5), false},
		"backwards":     {Span{First: 30, Last: 20}, false},
	} {
		var ledger Ledger
		if err := ledger.Add(Span{First: 1, Last: 10}, Nothing); err != nil {
			t.Fatal(err)
		}
		if err := ledger.Add(c.later); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLongestPause(t *testing.T) {
	log := &Log{Answers: []Timing{{Ended: 90}, {Ended: 5}, {Ended: 20}, {Ended: 60}}}
	for _, c := range []struct{ from, to, want time.Duration }{{10, 100, 40}, {10, 200, 110}, {61, 80, 19}} {
		if got := log.LongestPause(c.from, c.to); got != c.want {
			t.Errorf("from %d to %d: got %d, want %d", c.from, c.to, got, c.want)
		}
	}
}

// The server sends plain replies, chunked ones and refusals in turn.
func TestRunRecordsEveryRequest(t *testing.T) {
	var requests atomic.Int64
	enough := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "{}" || r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("got the body %q and the headers %v", body, r.Header)
		}
		n := requests.Add(1)
		if n == 300 {
			close(enough)
		}
		if n%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, `{"first": "%d0", "last": "%[1]d9"}%s`, n, strings.Repeat(" ", int(n%2)*10_000))
	}))
	defer server.Close()

	run, err := Start(4, func(int) (Client, error) {
		return DialHTTP(Endpoint{Addr: server.Listener.Addr().String(), Token: "secret"}, Same("/", "{}"), ReadBlock)
	})
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-enough:
	case <-time.After(time.Minute):
		t.Fatal(run.Stop().Err())
	}
	log, total := run.Stop(), int(requests.Load())
	if len(log.Failures) != total/3 || len(log.Spans) != total-total/3 || len(log.Latencies(0, time.Hour)) != len(log.Spans) {
		t.Errorf("%d requests gave %d blocks and %d failures", total, len(log.Spans), len(log.Failures))
	}
	var ledger Ledger
	if err := ledger.Add(log.Spans...); err != nil || ledger.Add(One(19)) == nil {
		t.Errorf("the blocks were not read as sent: %v", err)
	}
}
