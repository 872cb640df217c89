package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/ticketd/ticketd/client"
)

// fakeSequence serves one sequence, and misbehaves as no real cluster would.
type fakeSequence struct {
	mu                        sync.Mutex
	next, step, max, maxBlock int64
	refusal                   string        // a code with which to refuse every block
	gate                      chan struct{} // if set, each block waits for it
	asked                     []int64       // the size of each request
}

func newFakeSequence(t testing.TB, options ...client.Option) (*fakeSequence, *client.Client) {
	f := &fakeSequence{next: 1, step: 1, max: 1 << 62, maxBlock: 10_000_000}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/sequences/orders", f.describe)
	mux.HandleFunc("POST /v1/sequences/orders/blocks", f.grant)
	return f, serve(t, mux, options...)
}

// serve returns a client of a one-node cluster that handler plays.
func serve(t testing.TB, handler http.Handler, options ...client.Option) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return connect(t, []string{server.URL}, options...)
}

func connect(t testing.TB, addrs []string, options ...client.Option) *client.Client {
	c, err := client.New(addrs, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"code": %q, "detail": "refused"}`, code)
}

// edit changes the sequence behind its clients' backs.
func (f *fakeSequence) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeSequence) sizes() []int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.asked)
}

func (f *fakeSequence) left() int64 { return max(0, f.max-f.next+f.step) / f.step }

func (f *fakeSequence) describe(w http.ResponseWriter, _ *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = json.NewEncoder(w).Encode(client.Sequence{Step: f.step, Max: f.max, MaxBlock: f.maxBlock, Remaining: uint64(f.left())})
}

func (f *fakeSequence) grant(w http.ResponseWriter, r *http.Request) {
	var req client.BlockRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		refuse(w, http.StatusBadRequest, "invalid")
		return
	}
	var gate chan struct{}
	f.edit(func() { f.asked, gate = append(f.asked, req.Size), f.gate })
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
			return
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.refusal != "":
		refuse(w, http.StatusConflict, f.refusal)
	case req.Size > f.maxBlock:
		refuse(w, http.StatusBadRequest, "invalid")
	case req.Size > f.left():
		refuse(w, http.StatusConflict, "exhausted")
	default:
		_ = json.NewEncoder(w).Encode(client.Block{First: f.next, Last: f.next + (req.Size-1)*f.step, Step: f.step, Size: req.Size})
		f.next += req.Size * f.step
	}
}
