package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/tally"
)

// benchSequence is shared by all runs, since a cluster never forgets a name.
const benchSequence = "ticketd.bench"

const maxBenchClients = 10_000

func benchCommand() *cli.Command {
	return &cli.Command{
		Name:  "bench",
		Usage: "measure throughput and latency, and check for duplicates",
		Description: "It creates and draws from the sequence " + benchSequence + ", and touches no other.\n" +
			"The clients are spread over the nodes in --addr. Each sends one request at a time.",
		Flags: remoteFlags(
			&cli.DurationFlag{Name: "duration", Value: 10 * time.Second, Usage: "run for this `TIME`"},
			&cli.IntFlag{Name: "clients", Value: 64, Usage: "run `N` clients at once"},
			&cli.StringFlag{Name: "route", Value: "blocks", Usage: "the `ROUTE` to call: blocks or ids"},
			&cli.IntFlag{Name: "size", Usage: "ask for `N` IDs in each request", DefaultText: "1000 for blocks, 1 for ids"},
		),
		Action: bench,
	}
}

// benchRun is one run's settings and what it has seen.
type benchRun struct {
	route         string
	size, clients int
	duration      time.Duration

	mu        sync.Mutex
	latencies tally.Latencies
	ids       tally.IDs
	failed    int64
	failure   error // the first
}

func newBenchRun(c *cli.Context) (*benchRun, error) {
	b := &benchRun{route: c.String("route"), size: c.Int("size"), clients: c.Int("clients"), duration: c.Duration("duration")}
	defaultSize, known := map[string]int{"blocks": 1000, "ids": 1}[b.route]
	if !given(c, "size") {
		b.size = defaultSize
	}
	switch {
	case !known:
		return nil, usagef("--route is blocks or ids, not %q", b.route)
	case b.size < 1:
		return nil, usagef("--size must be 1 or more")
	case b.clients < 1 || b.clients > maxBenchClients:
		return nil, usagef("--clients must be 1 to %d", maxBenchClients)
	case b.duration <= 0:
		return nil, usagef("--duration must be above zero, such as 10s")
	}
	return b, nil
}

func bench(c *cli.Context) error {
	b, err := newBenchRun(c)
	if err != nil {
		return err
	}
	api, err := connect(c)
	if err != nil {
		return err
	}
	defer api.Close()
	if _, err := api.CreateSequence(c.Context, benchSequence, client.SequenceConfig{}); err != nil {
		return explain(c, err)
	}

	// Each client has connections of its own and starts at a node of its own.
	nodes := addrs(c)
	clients := make([]*client.Client, b.clients)
	for i := range clients {
		first := i % len(nodes)
		clients[i], err = newClient(c, slices.Concat(nodes[first:], nodes[:first]))
		if err != nil {
			return err
		}
		defer clients[i].Close()
	}
	// A size that the cluster refuses should be one error, not a run of them.
	if _, err := b.take(c.Context, clients[0]); err != nil {
		return explain(c, err)
	}

	remark(c, "Calling %s of %s for %s. Clients: %d. Nodes: %d. IDs a request: %d.", b.route, benchSequence, b.duration, b.clients, len(nodes), b.size)
	began := time.Now()
	var wg sync.WaitGroup
	for _, caller := range clients {
		wg.Go(func() { b.load(c.Context, caller, began.Add(b.duration)) })
	}
	wg.Wait()
	return b.report(c, time.Since(began))
}

// load sends requests until the end, or until the user interrupts.
func (b *benchRun) load(ctx context.Context, caller *client.Client, end time.Time) {
	for {
		sent := time.Now()
		blocks, err := b.take(ctx, caller)
		took := time.Since(sent)
		if ctx.Err() != nil {
			return
		}
		b.record(blocks, took, err)
		if time.Now().After(end) {
			return
		}
	}
}

// take sends one request, and returns its IDs as runs.
func (b *benchRun) take(ctx context.Context, caller *client.Client) ([]client.Block, error) {
	if b.route == "blocks" {
		block, err := caller.Block(ctx, benchSequence, client.BlockRequest{Size: int64(b.size)})
		return []client.Block{block}, err
	}
	ids, err := caller.IDs(ctx, benchSequence, b.size)
	blocks := make([]client.Block, len(ids))
	for i, id := range ids {
		blocks[i] = client.Block{First: id, Last: id}
	}
	return blocks, err
}

func (b *benchRun) record(blocks []client.Block, took time.Duration, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.failed++
		if b.failure == nil {
			b.failure = err
		}
		return
	}
	b.latencies.Add(took)
	for _, block := range blocks {
		b.ids.Add(block.First, block.Last)
	}
}

type benchReport struct {
	Route             string  `json:"route"`
	Size              int     `json:"size"`
	Clients           int     `json:"clients"`
	Seconds           float64 `json:"seconds"`
	Requests          int64   `json:"requests"`
	RequestsPerSecond float64 `json:"requests_per_second"`
	IDs               int64   `json:"ids,string"`
	IDsPerSecond      float64 `json:"ids_per_second"`
	P50MS             float64 `json:"p50_ms"`
	P90MS             float64 `json:"p90_ms"`
	P99MS             float64 `json:"p99_ms"`
	P999MS            float64 `json:"p999_ms"`
	MaxMS             float64 `json:"max_ms"`
	Failed            int64   `json:"failed"`
	Duplicates        int64   `json:"duplicates,string"`
}

// report prints the result, and fails if any request did or any ID came twice.
func (b *benchRun) report(c *cli.Context, elapsed time.Duration) error {
	ms := func(quantile float64) float64 { return float64(b.latencies.Quantile(quantile).Microseconds()) / 1000 }
	r := benchReport{
		Route: b.route, Size: b.size, Clients: b.clients, Seconds: elapsed.Seconds(),
		Requests: b.latencies.Count(), IDs: b.latencies.Count() * int64(b.size),
		P50MS: ms(0.5), P90MS: ms(0.9), P99MS: ms(0.99), P999MS: ms(0.999), MaxMS: ms(1),
		Failed: b.failed, Duplicates: b.ids.Duplicates(),
	}
	r.RequestsPerSecond, r.IDsPerSecond = float64(r.Requests)/r.Seconds, float64(r.IDs)/r.Seconds
	if !c.Bool("json") {
		printTable(c, [][]string{
			{"Requests", fmt.Sprintf("%d in %.1fs, %.0f a second", r.Requests, r.Seconds, r.RequestsPerSecond)},
			{"IDs", fmt.Sprintf("%d, %.0f a second", r.IDs, r.IDsPerSecond)},
			{"Latency", fmt.Sprintf("p50 %.2fms, p90 %.2fms, p99 %.2fms, p99.9 %.2fms, max %.2fms", r.P50MS, r.P90MS, r.P99MS, r.P999MS, r.MaxMS)},
			{"Failed", fmt.Sprint(r.Failed)},
			{"Duplicates", fmt.Sprint(r.Duplicates)},
		})
	} else if err := printJSON(c, r); err != nil {
		return err
	}
	switch {
	case r.Duplicates > 0:
		return advise(fmt.Errorf("%d IDs were issued twice", r.Duplicates), "Check that every address in --addr belongs to one cluster: 'ticketd status' shows its ID.")
	case r.Failed > 0:
		return fmt.Errorf("%d requests failed; the first: %w", r.Failed, b.failure)
	}
	return nil
}
