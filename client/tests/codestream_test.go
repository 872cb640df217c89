package tests

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/ticketd/ticketd/client"
)

// fakeSpace serves the codes 0, 1, 2 and so on, and notes each batch.
type fakeSpace struct {
	mu             sync.Mutex
	next, capacity int
	frozen         bool
	batches        []int
}

func newFakeSpace(t *testing.T, capacity int) (*fakeSpace, *client.CodeStream) {
	f := &fakeSpace{capacity: capacity}
	return f, serve(t, f).CodeStream("links")
}

func (f *fakeSpace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var req struct{ Count int }
	_ = json.NewDecoder(r.Body).Decode(&req)
	switch {
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(client.CodeSpace{Remaining: uint64(f.capacity - f.next)})
	case f.frozen:
		refuse(w, http.StatusConflict, "frozen")
	case req.Count > f.capacity-f.next:
		refuse(w, http.StatusConflict, "exhausted")
	default:
		var codes []string
		for ; len(codes) < req.Count; f.next++ {
			codes = append(codes, strconv.Itoa(f.next))
		}
		f.batches = append(f.batches, req.Count)
		_ = json.NewEncoder(w).Encode(map[string][]string{"codes": codes})
	}
}

func (f *fakeSpace) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func TestCodeStreamSharesGrowingBatches(t *testing.T) {
	f, stream := newFakeSpace(t, 500_000)
	var seen sync.Map
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 1000 {
				code, err := stream.Next(t.Context())
				if _, again := seen.LoadOrStore(code, true); again || err != nil {
					t.Errorf("got %q again, or %v", code, err)
					return
				}
			}
		})
	}
	callers.Wait()
	f.edit(func() {
		if largest := slices.Max(f.batches); f.batches[0] != 1 || largest < 100 || largest > 500 {
			t.Errorf("batches should grow from one to a thousandth of the space: %v", f.batches)
		}
	})
}

func TestCodeStreamTakesTheLastCodeOfASpace(t *testing.T) {
	f, stream := newFakeSpace(t, 1_000_000)
	for i := 0; ; i++ {
		if i == 100 {
			f.edit(func() { f.capacity = f.next + 3 }) // others have drawn the rest
		}
		if _, err := stream.Next(t.Context()); err != nil {
			f.edit(func() {
				if !errors.Is(err, client.ErrExhausted) || i != f.capacity {
					t.Errorf("after %d of %d codes: %v", i, f.capacity, err)
				}
			})
			return
		}
	}
}

func TestCodeStreamGoesOnAfterARefusal(t *testing.T) {
	f, stream := newFakeSpace(t, 10)
	f.edit(func() { f.frozen = true })
	if _, err := stream.Next(t.Context()); !errors.Is(err, client.ErrFrozen) {
		t.Fatalf("got %v", err)
	}
	f.edit(func() { f.frozen = false })
	if code, err := stream.Next(t.Context()); code != "0" || err != nil {
		t.Errorf("got %q, %v", code, err)
	}
}
