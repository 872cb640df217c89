package tests

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/tally"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// traffic takes IDs in every way, starting from every node, until it is stopped.
type traffic struct {
	t       *testing.T
	callers sync.WaitGroup
	rounds  []*atomic.Int64 // of each caller
	done    atomic.Bool

	mu  sync.Mutex
	ids tally.IDs
}

func startTraffic(t *testing.T, urls []string) *traffic {
	tr := &traffic{t: t}
	t.Cleanup(tr.stop)
	for i := range urls {
		c := connect(t, append(urls[i:len(urls):len(urls)], urls[:i]...))
		counter, rounds := c.Counter("orders"), new(atomic.Int64)
		tr.rounds = append(tr.rounds, rounds)
		tr.callers.Go(func() {
			for !tr.done.Load() {
				if err := tr.round(c, counter, fmt.Sprint("caller-", i), rounds.Load()+1); err != nil {
					t.Errorf("a request was lost: %v", err)
					return
				}
				rounds.Add(1)
			}
		})
	}
	return tr
}

func (tr *traffic) round(c *client.Client, counter *client.Counter, partition string, round int64) error {
	ctx := context.Background()
	block, err := c.Block(ctx, "orders", client.BlockRequest{Size: 10})
	if err != nil {
		return err
	}
	ids, err := c.IDs(ctx, "orders", 1)
	if err != nil {
		return err
	}
	next, err := counter.Next(ctx)
	if err != nil {
		return err
	}
	numbered, err := c.Block(ctx, "chats", client.BlockRequest{Partition: partition})
	if err != nil {
		return err
	}
	if numbered.First != round {
		return fmt.Errorf("number %d of %s is %d", round, partition, numbered.First)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.ids.Add(block.First, block.Last)
	tr.ids.Add(ids[0], ids[0])
	tr.ids.Add(next, next)
	return nil
}

// flows waits until every caller has made a whole round.
func (tr *traffic) flows() {
	tr.t.Helper()
	for _, rounds := range tr.rounds {
		before := rounds.Load()
		waitFor(tr.t, "a round of requests", func() bool { return rounds.Load() > before+1 || tr.t.Failed() })
	}
	if tr.t.Failed() {
		tr.t.FailNow()
	}
}

func (tr *traffic) stop() {
	tr.done.Store(true)
	tr.callers.Wait()
	if n := tr.ids.Duplicates(); n > 0 {
		tr.t.Errorf("%d IDs were issued twice", n)
	}
}

func TestNoRequestIsLostWhileTheClusterChanges(t *testing.T) {
	t.Parallel()
	nodes, ctx := servertest.Start(t, 3), t.Context()
	for range 2 {
		nodes.Add(func(config *server.Config) { config.Cluster.Join = nil })
	}
	c := nodes.Client()
	testkit.Must(c.CreateSequence(ctx, "orders", client.SequenceConfig{}))(t)
	testkit.Must(c.CreateSequence(ctx, "chats", client.SequenceConfig{Partitioned: true}))(t)
	load := startTraffic(t, nodes.URLs())
	expect := func(cluster client.Cluster, voters int) {
		t.Helper()
		even := voters%2 == 0
		if cluster.Voters != voters || strings.Contains(fmt.Sprint(cluster.Warnings), "add a node or remove one") != even {
			t.Fatalf("want %d voters, and a warning if that is even: %+v", voters, cluster)
		}
		testkit.Eventually(t, func() error { // under load, a node may lag for a moment
			now, err := c.Nodes(ctx)
			if !even && len(now.Warnings) > 0 {
				return fmt.Errorf("the warnings are %q", now.Warnings)
			}
			return err
		})
		load.flows()
	}

	expect(testkit.Must(c.AddNode(ctx, nodes.Config(3).Cluster.GossipAddr))(t), 4)
	expect(testkit.Must(c.AddNode(ctx, nodes.Config(4).Cluster.GossipAddr))(t), 5)

	if leader := testkit.Must(c.TransferLeader(ctx, "n5"))(t).Leader; leader != "n5" {
		t.Fatalf("the leader is %s", leader)
	}
	load.flows()

	expect(testkit.Must(c.RemoveNode(ctx, "n5", false))(t), 4)
	expect(testkit.Must(c.RemoveNode(ctx, "n1", false))(t), 3) // it runs on, at the first address
	expect(testkit.Must(nodes.Client().Nodes(ctx))(t), 3)
	if status := testkit.Must(connect(t, nodes.URLs()[:1]).Status(ctx))(t); status.Name != "n1" || status.Role != "removed" {
		t.Errorf("n1 says %+v", status)
	}

	for i := 1; i <= 3; i++ {
		nodes.Restart(i)
		load.flows()
	}
	nodes.Stop(nodes.Leader())
	load.flows()
}
