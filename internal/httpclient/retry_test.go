package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeNode counts the API requests that reach it.
type fakeNode struct {
	url   string
	asked atomic.Int32
}

// startNode answers probes itself, and gives handler the rest.
func startNode(t *testing.T, handler http.HandlerFunc) *fakeNode {
	node := new(fakeNode)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/livez" {
			node.asked.Add(1)
			handler(w, r)
		}
	}))
	t.Cleanup(server.Close)
	node.url = server.URL
	return node
}

// deadNode refuses connections: no test can be given port 1.
const deadNode = "http://127.0.0.1:1"

// hungNode accepts connections and answers nothing, like a stopped process.
func hungNode(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(hang))
	t.Cleanup(server.Close)
	return server.URL
}

func grant(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }
func crash(http.ResponseWriter, *http.Request)     { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not see the caller leave
	<-r.Context().Done()
}

func cutOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	fmt.Fprint(w, `{"first": "1`)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, code string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"code": %q, "detail": "refused"}`, code))
}

func newCaller(t *testing.T, cfg Config, addrs ...string) *Caller {
	cfg.Addrs = addrs
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

var (
	get        = Request{Method: http.MethodGet, Path: "/v1/x"}
	onlyOnce   = Request{Method: http.MethodPost, Path: "/v1/x"}
	repeatable = Request{Method: http.MethodPost, Path: "/v1/x", Repeatable: true}
	keyed      = Request{Method: http.MethodPost, Path: "/v1/x", IdempotencyKey: "k"}
)

func TestARequestIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	for name, test := range map[string]struct {
		first        http.HandlerFunc
		maybeApplied bool
	}{
		"no quorum":       {refuse(503, "no_quorum"), false},
		"overloaded":      {refuse(503, "overloaded"), false},
		"unknown outcome": {refuse(504, "outcome_unknown"), true},
		"a proxy's 503":   {answer(503, "upstream reset"), true},
		"a crash":         {crash, true},
		"half a reply":    {cutOff, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, req := range []Request{get, repeatable, keyed, onlyOnce} {
				first, second := startNode(t, test.first), startNode(t, grant)
				_, err := newCaller(t, Config{}, first.url, second.url).Do(t.Context(), req)
				if mayRepeat := req.Method == http.MethodGet || req.Repeatable || req.IdempotencyKey != ""; mayRepeat || !test.maybeApplied {
					if err != nil {
						t.Errorf("%+v: %v", req, err)
					}
					continue
				}
				if asked := first.asked.Load() + second.asked.Load(); asked != 1 || !errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ErrUnavailable) {
					t.Errorf("%+v was sent %d times, and ended with %v", req, asked, err)
				}
			}
		})
	}
}

func TestACallMovesOnFromADeadOrHungNode(t *testing.T) {
	for name, req := range map[string]Request{"repeatable": repeatable, "only once": onlyOnce} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			good := startNode(t, grant)
			c := newCaller(t, Config{}, deadNode, hungNode(t), good.url)
			began := time.Now()
			if _, err := c.Do(t.Context(), req); err != nil {
				t.Fatal(err)
			}
			if took := time.Since(began); took >= attemptTimeout {
				t.Errorf("it waited %s for the hung node", took)
			}
			if n := c.preferred.Load(); n != 2 {
				t.Errorf("the next call would start at node %d", n)
			}
		})
	}
}

func TestASlowNodeMayStillWin(t *testing.T) {
	t.Parallel()
	hedged := make(chan struct{})
	slow := startNode(t, func(w http.ResponseWriter, r *http.Request) { <-hedged; grant(w, r) })
	hung := startNode(t, func(w http.ResponseWriter, r *http.Request) { close(hedged); hang(w, r) })
	if _, err := newCaller(t, Config{}, slow.url, hung.url).Do(t.Context(), repeatable); err != nil || slow.asked.Load() != 1 {
		t.Errorf("the slow node was asked %d times; %v", slow.asked.Load(), err)
	}
}

func TestARefusalIsFinal(t *testing.T) {
	node := startNode(t, refuse(409, "exhausted"))
	_, err := newCaller(t, Config{}, node.url).Do(t.Context(), repeatable)
	refusal, ok := errors.AsType[*Error](err)
	if !ok || refusal.Status != 409 || !errors.Is(err, Code("exhausted")) || errors.Is(err, Code("conflict")) || node.asked.Load() != 1 {
		t.Errorf("after %d requests: %#v", node.asked.Load(), err)
	}
}

func TestEveryAttemptIsTheSameRequest(t *testing.T) {
	upload := keyed
	upload.Upload = strings.NewReader(`"body"`)
	withBody := keyed
	withBody.Body = "body"
	for _, req := range []Request{upload, withBody} {
		var seen atomic.Int32
		node := startNode(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if string(body) != `"body"` || r.Header.Get("Idempotency-Key") != "k" || r.Header.Get("Authorization") != "Bearer secret" {
				t.Errorf("got %q with %v", body, r.Header)
			}
			if seen.Add(1) < 3 {
				refuse(504, "outcome_unknown")(w, r)
			}
		})
		if _, err := newCaller(t, Config{Token: "secret\n"}, node.url).Do(t.Context(), req); err != nil || seen.Load() != 3 {
			t.Errorf("after %d attempts: %v", seen.Load(), err)
		}
	}
}

func TestGivingUpSaysWhetherAnythingChanged(t *testing.T) {
	for name, test := range map[string]struct {
		second    http.HandlerFunc
		req       Request
		is, isNot error
	}{
		"no quorum":           {refuse(503, "no_quorum"), repeatable, Code("no_quorum"), ErrOutcomeUnknown},
		"nothing was applied": {refuse(503, "no_quorum"), onlyOnce, ErrUnavailable, ErrOutcomeUnknown},
		"a lost reply":        {crash, repeatable, ErrOutcomeUnknown, ErrUnavailable},
		"a lost read":         {crash, get, ErrUnavailable, ErrOutcomeUnknown},
	} {
		second := startNode(t, test.second)
		_, err := newCaller(t, Config{Patience: time.Nanosecond}, deadNode, second.url).Do(t.Context(), test.req)
		if !errors.Is(err, test.is) || errors.Is(err, test.isNot) {
			t.Fatalf("%s: %v", name, err)
		}
		if text := err.Error(); !strings.Contains(text, deadNode+": ") || !strings.Contains(text, second.url+": ") {
			t.Errorf("%s: %q does not name both nodes", name, text)
		}
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	node := startNode(t, func(w http.ResponseWriter, r *http.Request) { cancel(); hang(w, r) })
	c := newCaller(t, Config{Timeout: time.Hour}, node.url)
	if _, err := c.Do(ctx, onlyOnce); !errors.Is(err, context.Canceled) || !errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("cancelled in flight: %v", err)
	}
	if _, err := c.Do(ctx, onlyOnce); !errors.Is(err, context.Canceled) || !errors.Is(err, ErrUnavailable) || node.asked.Load() != 1 {
		t.Errorf("cancelled beforehand: %v", err)
	}
}

func TestACallEndsAtItsTimeout(t *testing.T) {
	_, err := newCaller(t, Config{Timeout: 50 * time.Millisecond}, hungNode(t)).Do(t.Context(), get)
	if !errors.Is(err, ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	node := startNode(t, refuse(503, "overloaded"))
	_, err := newCaller(t, Config{Timeout: 300 * time.Millisecond}, node.url).Do(t.Context(), repeatable)
	if asked := node.asked.Load(); err == nil || asked > 6 {
		t.Errorf("after %d requests: %v", asked, err)
	}
}

func TestADownloadIsNeverRestarted(t *testing.T) {
	node := startNode(t, cutOff)
	req := get
	req.Download = func(r io.Reader) error { _, err := io.ReadAll(r); return err }
	if _, err := newCaller(t, Config{}, node.url).Do(t.Context(), req); !errors.Is(err, io.ErrUnexpectedEOF) || node.asked.Load() != 1 {
		t.Errorf("after %d requests: %v", node.asked.Load(), err)
	}
}
