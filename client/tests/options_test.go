package tests

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// beforeEach shows every request to see, and then sends it.
func beforeEach(see func(*http.Request)) client.Option {
	return client.WithRoundTripper(func(base http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
			see(r)
			return base.RoundTrip(r)
		})
	})
}

// deadNode returns the address of a server that has stopped.
func deadNode() []string {
	server := httptest.NewServer(nil)
	server.Close()
	return []string{server.URL}
}

func TestARoundTripperSeesEveryRequest(t *testing.T) {
	var seen []string
	_, c := newFakeSequence(t, beforeEach(func(r *http.Request) { seen = append(seen, r.Method+" "+r.URL.Path) }))
	draw(t, c.Counter("orders"), 1)
	if want := []string{"GET /v1/sequences/orders", "POST /v1/sequences/orders/blocks"}; !slices.Equal(seen, want) {
		t.Errorf("it saw %v", seen)
	}
}

func TestAForeignRoundTrippersFailureMayHaveBeenApplied(t *testing.T) {
	var sent atomic.Int64
	c := connect(t, deadNode(), client.WithRoundTripper(func(http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(*http.Request) (*http.Response, error) {
			sent.Add(1)
			return nil, errors.New("the reply was lost")
		})
	}))
	if err := c.RevokeToken(t.Context(), "shop"); !errors.Is(err, client.ErrOutcomeUnknown) || sent.Load() != 1 {
		t.Errorf("got %v after %d requests", err, sent.Load())
	}
}

func TestHooksAndTheLogShowFetchesAndWaits(t *testing.T) {
	var log bytes.Buffer
	var fetched, failures, waits atomic.Int64
	fake, c := newFakeSequence(t, client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), client.WithHooks(client.Hooks{
		Fetched: func(_ string, count int64, _ time.Duration, err error) {
			if fetched.Add(count); errors.Is(err, client.ErrFrozen) {
				failures.Add(1)
			}
		},
		Waited: func(string, time.Duration) { waits.Add(1) },
	}))
	fake.gate = make(chan struct{})
	counter := c.Counter("orders")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := counter.Next(ended); err == nil || waits.Load() != 1 {
		t.Fatalf("got %v after %d waits", err, waits.Load())
	}
	close(fake.gate)
	draw(t, counter, 1)
	before := waits.Load()
	fake.edit(func() { fake.refusal = "frozen" })
	draw(t, counter, 8)
	waitFor(t, "the failed fetch", func() bool { return failures.Load() == 1 })
	if fetched.Load() != 16 || waits.Load() != before || !strings.Contains(log.String(), "generator=orders") {
		t.Errorf("%d IDs were fetched, with %d more waits and this log: %s", fetched.Load(), waits.Load()-before, &log)
	}
}

func TestAReserveSizesTheBlocks(t *testing.T) {
	for reserve, want := range map[time.Duration]int64{time.Nanosecond: 16, time.Hour: 9 * 16} {
		fake, c := newFakeSequence(t)
		draw(t, c.CounterWith("orders", client.CounterOptions{Reserve: reserve}), 17)
		if sizes := fake.sizes(); sizes[1] != want {
			t.Errorf("with a reserve of %s it asked for %v", reserve, sizes)
		}
	}
}

func TestAFailedRefillIsTriedAgainBeforeTheBlockEnds(t *testing.T) {
	fake, c := newFakeSequence(t)
	counter := c.CounterWith("orders", client.CounterOptions{Reserve: time.Hour})
	draw(t, counter, 17) // into a block of 144
	fake.edit(func() { fake.refusal = "frozen" })
	draw(t, counter, 72)
	waitFor(t, "the refill", func() bool { return len(fake.sizes()) == 3 })
	for left := 71; len(fake.sizes()) == 3; left-- {
		if left == 0 {
			t.Fatal("the block ended first")
		}
		draw(t, counter, 1)
		time.Sleep(time.Duration(72-left) * time.Millisecond)
	}
}

func TestNextNamesAClusterThatIsDownAndAClientThatIsClosed(t *testing.T) {
	c := connect(t, deadNode())
	counter, stream := c.Counter("orders"), c.CodeStream("links")
	nexts := []func(context.Context) error{
		func(ctx context.Context) error { _, err := counter.Next(ctx); return err },
		func(ctx context.Context) error { _, err := stream.Next(ctx); return err },
	}
	for _, next := range nexts {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := next(ctx); !errors.Is(err, client.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with the cluster down: %v", err)
		}
		cancel()
	}
	c.Close()
	for _, next := range slices.Repeat(nexts, 2) {
		if err := next(t.Context()); !errors.Is(err, client.ErrClosed) || errors.Is(err, client.ErrUnavailable) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestAProgramStartsBeforeItsCluster(t *testing.T) {
	cluster, ctx := servertest.Start(t, 1), t.Context()
	c := cluster.Client()
	testkit.Must(c.CreateSnowflake(ctx, "events", client.SnowflakeConfig{}))(t)
	cluster.Stop(0)

	orders := c.CounterWith("orders", client.CounterOptions{Create: &client.SequenceConfig{Start: new(int64(500))}})
	events := testkit.Must(c.SnowflakeGenerator(ctx, "events", client.SnowflakeOptions{Lazy: true}))(t)
	unused := testkit.Must(c.SnowflakeGenerator(ctx, "events", client.SnowflakeOptions{Lazy: true}))(t)
	short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	if _, err := events.Next(short, nil); !errors.Is(err, client.ErrUnavailable) || events.Layout() != nil {
		t.Errorf("with the cluster down: %v", err)
	}

	cluster.Restart(0)
	if id, err := orders.Next(ctx); id != 500 {
		t.Errorf("the counter gave %d, %v", id, err)
	}
	if id, err := events.Next(ctx, nil); id == 0 || events.Layout() == nil {
		t.Errorf("the generator gave %d, %v", id, err)
	}
	for _, g := range []*client.SnowflakeGenerator{events, unused} {
		if err := g.Close(); err != nil {
			t.Error(err)
		}
		if _, err := g.Next(ctx, nil); !errors.Is(err, client.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestEnsureLeavesACodeSpaceThatExistsAlone(t *testing.T) {
	c, ctx := servertest.Start(t, 1).Client(), t.Context()
	config := client.CodeSpaceConfig{Length: 5, KeepKeys: 10}
	testkit.Must(c.EnsureCodeSpace(ctx, "links", config))(t)
	testkit.Must(c.CreateCodeSpace(ctx, "links", client.CodeSpaceConfig{Length: 5, KeepKeys: 20}))(t)
	if space, err := c.EnsureCodeSpace(ctx, "links", config); err != nil || space.KeepKeys != 20 {
		t.Errorf("got %+v, %v", space, err)
	}
	if _, err := c.EnsureCodeSpace(ctx, "links", client.CodeSpaceConfig{Length: 6}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("with another length: %v", err)
	}
}

func TestEnsureFailsUnlessEveryWordIsReservedOrBlocked(t *testing.T) {
	c, ctx := servertest.Start(t, 1).Client(), t.Context()
	config := client.CodeSpaceConfig{Alphabet: "base36", Reserved: []string{"Admin"}, BlockedWords: []string{"Spam"}}
	testkit.Must(c.EnsureCodeSpace(ctx, "links", config))(t)
	for word, list := range map[string]*[]string{"login": &config.Reserved, "eggs": &config.BlockedWords} {
		*list = append(*list, word)
		if _, err := c.EnsureCodeSpace(ctx, "links", config); !errors.Is(err, client.ErrConflict) || !strings.Contains(err.Error(), word) {
			t.Errorf("with %s: %v", word, err)
		}
		testkit.Must(c.CreateCodeSpace(ctx, "links", config))(t)
		testkit.Must(c.EnsureCodeSpace(ctx, "links", config))(t)
	}
	if _, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: "login"}); !errors.Is(err, client.ErrAliasTaken) {
		t.Errorf("a claim of the added word gives %v", err)
	}
}

func TestEnsureDoesNotReviveWhatWasRetiredBetweenItsRequests(t *testing.T) {
	cluster, ctx := servertest.Start(t, 1), t.Context()
	admin := cluster.Client()
	c := cluster.Client(beforeEach(func(r *http.Request) {
		if r.Method == http.MethodPut {
			_, err := admin.CreateSequence(ctx, "orders", client.SequenceConfig{})
			if err = errors.Join(err, admin.DeleteSequence(ctx, "orders")); err != nil {
				t.Error(err)
			}
		}
	}))
	if _, err := c.EnsureSequence(ctx, "orders", client.SequenceConfig{}); !errors.Is(err, client.ErrRetired) {
		t.Errorf("got %v", err)
	}
}
