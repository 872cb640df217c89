package tests

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

// through returns a client that reaches a node only while allow says so.
func through(t *testing.T, node string, allow func(*http.Request) bool) *client.Client {
	proxy := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(node))(t))
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allow(r) {
			proxy.ServeHTTP(w, r)
		} else {
			refuse(w, http.StatusServiceUnavailable, "no_quorum")
		}
	}), client.WithTimeout(2*time.Second))
}

func openGenerator(t *testing.T, c *client.Client, name string, options client.SnowflakeOptions) *client.SnowflakeGenerator {
	t.Helper()
	g := testkit.Must(c.SnowflakeGenerator(t.Context(), name, options))(t)
	t.Cleanup(func() { g.Close() })
	return g
}

func expectMatch(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
}

func TestSnowflakes(t *testing.T) {
	t.Parallel()
	nodes := servertest.Start(t, 3).URLs()
	c := connect(t, nodes[:1]) // with more, a slow call would go to a second node too, which would lease a worker of its own
	// Each test has a snowflake of its own name.
	run := func(name string, config client.SnowflakeConfig, test func(t *testing.T, ctx context.Context, name string)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.Must(c.CreateSnowflake(t.Context(), name, config))(t)
			test(t, t.Context(), name)
		})
	}

	run("fields", client.SnowflakeConfig{Layout: "time:41,region:2,tenant:4,worker:4,sequence:12", Fields: map[string]int64{"region": 2}}, func(t *testing.T, ctx context.Context, name string) {
		g, tenant := openGenerator(t, c, name, client.SnowflakeOptions{}), map[string]int64{"tenant": 9}
		for worker, id := range []int64{testkit.Must(g.Next(ctx, tenant))(t), testkit.Must(c.SnowflakeIDs(ctx, name, 1, tenant))(t)[0]} {
			d := testkit.Must(c.DecodeSnowflake(ctx, name, id))(t)
			if d.Fields["region"] != 2 || d.Fields["tenant"] != 9 || d.Fields["worker"] != int64(worker) || time.Since(d.Time).Abs() > time.Minute {
				t.Errorf("%d holds %+v", id, d)
			}
		}
		expectMatch(t, errOf(g.Next(ctx, nil)), client.ErrInvalid)
		expectMatch(t, errOf(g.Next(ctx, map[string]int64{"tenant": 9, "region": 1})), client.ErrInvalid)
	})

	run("unique", client.SnowflakeConfig{}, func(t *testing.T, ctx context.Context, name string) {
		drawn := make([][]int64, 6)
		var all sync.WaitGroup
		for i := range nodes {
			node, g := connect(t, nodes[i:i+1]), openGenerator(t, c, name, client.SnowflakeOptions{})
			drawn[3+i] = make([]int64, 10_000)
			all.Go(func() { drawn[i], _ = node.SnowflakeIDs(ctx, name, 10_000, nil) })
			all.Go(func() { _ = g.Fill(ctx, drawn[3+i], nil) })
		}
		all.Wait()
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(drawn...))))); distinct != 60_000 {
			t.Errorf("%d distinct IDs", distinct)
		}
		if leases := testkit.Must(c.Leases(ctx, name))(t); len(leases) != 6 {
			t.Errorf("the leases are %v", leases)
		}
	})

	run("release", client.SnowflakeConfig{Workers: "5-5", MaxTTL: "1h"}, func(t *testing.T, ctx context.Context, name string) {
		fast := openGenerator(t, c, name, client.SnowflakeOptions{Now: func() time.Time { return time.Now().Add(900 * time.Millisecond) }})
		expectMatch(t, errOf(c.SnowflakeGenerator(ctx, name, client.SnowflakeOptions{})), client.ErrNoFreeWorker)
		before := testkit.Must(fast.Next(ctx, nil))(t)
		if err := fast.Close(); err != nil {
			t.Fatal(err)
		}
		expectMatch(t, errOf(fast.Next(ctx, nil)), client.ErrClosed)
		if after := testkit.Must(openGenerator(t, c, name, client.SnowflakeOptions{}).Next(ctx, nil))(t); after <= before {
			t.Errorf("the next holder made %d after %d", after, before)
		}
	})

	run("cut-off", client.SnowflakeConfig{Workers: "0-0"}, func(t *testing.T, ctx context.Context, name string) {
		var cut atomic.Bool
		first := openGenerator(t, through(t, nodes[0], func(*http.Request) bool { return !cut.Load() }), name, client.SnowflakeOptions{TTL: time.Second})
		last := testkit.Must(first.Next(ctx, nil))(t)
		cut.Store(true)
		waitFor(t, "the window to end", func() bool {
			id, err := first.Next(ctx, nil)
			if last = max(last, id); err != nil {
				expectMatch(t, err, snowflake.ErrWindowOver, client.ErrUnavailable)
			}
			return err != nil
		})

		second := openGenerator(t, c, name, client.SnowflakeOptions{})
		cut.Store(false)
		waitFor(t, "the first to learn of its loss", func() bool { return errors.Is(errOf(first.Next(ctx, nil)), client.ErrNoFreeWorker) })
		taken := testkit.Must(second.Next(ctx, nil))(t)
		if err := second.Close(); err != nil {
			t.Fatal(err)
		}
		if again := testkit.Must(first.Next(ctx, nil))(t); last >= taken || taken >= again {
			t.Errorf("the worker made %d, then %d, then %d", last, taken, again)
		}
	})

	run("clocks", client.SnowflakeConfig{}, func(t *testing.T, ctx context.Context, name string) {
		var nowMS atomic.Int64
		g := openGenerator(t, c, name, client.SnowflakeOptions{Now: func() time.Time { return time.UnixMilli(nowMS.Load()) }})
		start, last := time.Now().UnixMilli()+10, int64(0)
		for _, step := range []struct {
			offsetMS int64
			refused  bool
		}{{0, false}, {-5, false}, {0, false}, {-60_000, true}, {0, false}, {3_600_000, true}, {0, false}} {
			nowMS.Store(start + step.offsetMS)
			id, err := g.Next(ctx, nil)
			if step.refused {
				expectMatch(t, err, client.ErrClockSkew)
			} else if err != nil || id <= last {
				t.Errorf("at %+d ms: %d after %d, %v", step.offsetMS, id, last, err)
			}
			last = max(last, id)
		}
		nowMS.Store(g.Layout().Expires().UnixMilli())
		expectMatch(t, errOf(g.Next(ctx, nil)), client.ErrExhausted)
	})

	run("retired", client.SnowflakeConfig{MaxTTL: "1s"}, func(t *testing.T, ctx context.Context, name string) {
		g := openGenerator(t, c, name, client.SnowflakeOptions{})
		if err := c.DeleteSnowflake(ctx, name); err != nil {
			t.Fatal(err)
		}
		waitFor(t, "the generator to stop", func() bool { return errors.Is(errOf(g.Next(ctx, nil)), client.ErrRetired) })
		testkit.Must(c.CreateSnowflake(ctx, name, client.SnowflakeConfig{MaxTTL: "1s"}))(t)
		testkit.Must(g.Next(ctx, nil))(t)
	})

	run("redefined", client.SnowflakeConfig{}, func(t *testing.T, ctx context.Context, name string) {
		late := through(t, nodes[0], func(r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/leases") { // between reading the layout and leasing
				_ = c.DeleteSnowflake(ctx, name)
				_, _ = c.CreateSnowflake(ctx, name, client.SnowflakeConfig{Layout: "sonyflake"})
			}
			return true
		})
		expectMatch(t, errOf(late.SnowflakeGenerator(ctx, name, client.SnowflakeOptions{})), client.ErrConflict)
	})

	run("public", client.SnowflakeConfig{}, func(t *testing.T, ctx context.Context, name string) {
		testkit.Must(c.CreateSequence(ctx, name, client.SequenceConfig{}))(t)
		ids := []int64{0, 42, 1<<63 - 1}
		var seen []string
		for _, p := range []client.PublicIDs{c.SequencePublicIDs(name), c.SnowflakePublicIDs(name)} {
			public := testkit.Must(p.Encrypt(ctx, ids...))(t)
			if back := testkit.Must(p.Decrypt(ctx, public...))(t); !slices.Equal(back, ids) {
				t.Errorf("%v decrypt to %v", public, back)
			}
			if local := testkit.Must(testkit.Must(p.Cipher(ctx))(t).Encrypt(42))(t); local != public[1] || slices.Contains(seen, local) {
				t.Errorf("42 is %s here, %s in the cluster, and %v under another key", local, public[1], seen)
			}
			seen = append(seen, public[1])
		}
	})
}

func TestSnowflakeNextDoesNotAllocate(t *testing.T) {
	c, ctx := servertest.Start(t, 1).Client(), t.Context()
	testkit.Must(c.CreateSnowflake(ctx, "posts", client.SnowflakeConfig{Layout: "twitter"}))(t)
	g, fields := openGenerator(t, c, "posts", client.SnowflakeOptions{}), map[string]int64{"datacenter": 1}
	var err error
	if allocations := testing.AllocsPerRun(20_000, func() { _, err = g.Next(ctx, fields) }); allocations != 0 || err != nil {
		t.Errorf("%v allocations, %v", allocations, err)
	}
}
