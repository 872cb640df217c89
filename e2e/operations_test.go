package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
)

// newProcess returns a node that is not started, and that would wait for "node add".
func newProcess(t *testing.T, name string, flags ...string) *process {
	addrs := freeAddrs(t, 3)
	p := &process{t: t, url: "http://" + addrs[0], dir: t.TempDir()}
	p.args = append([]string{"server", "--data-dir", p.dir, "--name", name, "--http-addr", addrs[0], "--raft-addr", addrs[1], "--gossip-addr", addrs[2]}, flags...)
	t.Cleanup(func() { _ = p.stop(syscall.SIGKILL) })
	return p
}

func (p *process) flag(name string) string {
	for i, arg := range p.args {
		if arg == name {
			return p.args[i+1]
		}
	}
	return ""
}

// ticketd runs a command that must succeed.
func ticketd(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput(); err != nil {
		t.Fatalf("ticketd %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func connect(t *testing.T, nodes ...*process) *client.Client {
	var urls []string
	for _, p := range nodes {
		urls = append(urls, p.url)
	}
	c := testkit.Must(client.New(urls))(t)
	t.Cleanup(c.Close)
	return c
}

// A draw asks for something through the Go client, and names all that it got.
type draw func(ctx context.Context, c *client.Client) ([]string, error)

func named[T any](scope string, values []T, err error) ([]string, error) {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = fmt.Sprint(scope, " ", value)
	}
	return names, err
}

// everyDraw creates generators, and returns a draw for each way to use them.
func everyDraw(t *testing.T, c *client.Client) []draw {
	testkit.Must(c.CreateSequence(t.Context(), "orders", client.SequenceConfig{}))(t)
	testkit.Must(c.CreateSequence(t.Context(), "messages", client.SequenceConfig{Partitioned: true}))(t)
	testkit.Must(c.CreateCodeSpace(t.Context(), "links", client.CodeSpaceConfig{}))(t)
	testkit.Must(c.CreateSnowflake(t.Context(), "posts", client.SnowflakeConfig{}))(t)
	var aliases atomic.Int64
	return []draw{
		func(ctx context.Context, c *client.Client) ([]string, error) {
			b, err := c.Block(ctx, "orders", client.BlockRequest{Size: 2})
			return named("order", []int64{b.First, b.Last}, err)
		},
		func(ctx context.Context, c *client.Client) ([]string, error) {
			ids, err := c.IDs(ctx, "orders", 2)
			return named("order", ids, err)
		},
		func(ctx context.Context, c *client.Client) ([]string, error) {
			b, err := c.Block(ctx, "messages", client.BlockRequest{Partition: "chat"})
			return named("message", []int64{b.First}, err)
		},
		func(ctx context.Context, c *client.Client) ([]string, error) {
			codes, err := c.Codes(ctx, "links", 2)
			return named("link", codes, err)
		},
		func(ctx context.Context, c *client.Client) ([]string, error) {
			alias, err := c.ClaimAlias(ctx, "links", client.AliasRequest{Alias: fmt.Sprint("alias-", aliases.Add(1))})
			return named("link", []string{alias}, err)
		},
		func(ctx context.Context, c *client.Client) ([]string, error) {
			ids, err := c.SnowflakeIDs(ctx, "posts", 2, nil)
			return named("post", ids, err)
		},
	}
}

// traffic makes every draw over and over, with no pause. A request that fails,
// or a value that comes twice, fails the test.
type traffic struct {
	t       *testing.T
	done    []atomic.Int64 // by each worker
	stopped atomic.Bool
	workers sync.WaitGroup

	mu      sync.Mutex
	seen    map[string]bool
	slowest time.Duration
}

// startTraffic has each draw start out at each node.
func startTraffic(t *testing.T, nodes []*process, draws []draw) *traffic {
	tr := &traffic{t: t, done: make([]atomic.Int64, len(nodes)*len(draws)), seen: map[string]bool{}}
	for i := range tr.done {
		first := i / len(draws)
		c := connect(t, append(nodes[first:len(nodes):len(nodes)], nodes[:first]...)...)
		tr.workers.Go(func() {
			for ; !tr.stopped.Load(); tr.done[i].Add(1) {
				start := time.Now()
				values, err := draws[i%len(draws)](context.Background(), c)
				tr.record(values, err, time.Since(start))
			}
		})
	}
	t.Cleanup(func() { tr.stop() })
	tr.flows()
	return tr
}

func (tr *traffic) record(values []string, err error, took time.Duration) {
	if err != nil {
		tr.t.Errorf("a request was lost: %v", err)
		return
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.slowest = max(tr.slowest, took)
	for _, value := range values {
		if tr.seen[value] {
			tr.t.Errorf("%s was issued twice", value)
		}
		tr.seen[value] = true
	}
}

// flows waits until every worker has made a few more requests.
func (tr *traffic) flows() {
	for i := range tr.done {
		goal := tr.done[i].Load() + 2
		testkit.Eventually(tr.t, func() error {
			if tr.done[i].Load() < goal {
				return fmt.Errorf("worker %d is stuck", i)
			}
			return nil
		})
	}
}

func (tr *traffic) stop() (requests int64) {
	tr.stopped.Store(true)
	tr.workers.Wait()
	for i := range tr.done {
		requests += tr.done[i].Load()
	}
	return requests
}

// It does not run in parallel, since its load would starve the other tests.
func TestOperationsUnderLoadLoseNoRequest(t *testing.T) {
	var nodes []*process
	for i := range 5 {
		nodes = append(nodes, newProcess(t, fmt.Sprint("n", i+1), "--snapshot-entries", "256"))
	}
	ticketd(t, "init", "--data-dir", nodes[0].dir, "--name", "n1")
	ctx, operator := t.Context(), connect(t, nodes...)
	grow := func(p *process) {
		p.start()
		p.must("GET", "/livez", nil)
		testkit.Must(operator.AddNode(ctx, p.flag("--gossip-addr")))(t)
	}
	for _, p := range nodes[:3] {
		grow(p)
	}
	tr := startTraffic(t, nodes, everyDraw(t, operator))
	expect := func(voters int) {
		t.Helper()
		tr.flows()
		if c := testkit.Must(operator.Nodes(ctx))(t); c.Voters != voters {
			t.Fatalf("the cluster is %+v, want %d voters", c, voters)
		}
	}

	grow(nodes[3])
	grow(nodes[4])
	expect(5)
	if c := testkit.Must(operator.TransferLeader(ctx, "n2"))(t); c.Leader != "n2" {
		t.Fatalf("%s leads", c.Leader)
	}
	expect(5)
	testkit.Must(operator.RemoveNode(ctx, "n2", false))(t) // it stays up, and turns clients away
	operator = connect(t, nodes[2:]...)
	expect(4)
	testkit.Must(operator.RemoveNode(ctx, "n1", false))(t)
	expect(3)
	for _, p := range nodes[2:] {
		if err := p.stop(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		p.start()
		waitReady(p)
		expect(3)
	}

	t.Logf("%d requests; the slowest took %v", tr.stop(), tr.slowest)
	// The client sends an idempotency key, so a partition has no gaps either.
	for n := range testkit.Must(operator.Partition(ctx, "messages", "chat"))(t).Used {
		if !tr.seen[fmt.Sprint("message ", n+1)] {
			t.Fatalf("message %d was granted to nobody", n+1)
		}
	}
}
