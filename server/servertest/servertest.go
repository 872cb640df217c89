// Package servertest runs a real ticketd cluster inside a test, with Raft, files
// and loopback sockets. It needs no binary and no container.
//
//	func TestOrders(t *testing.T) {
//		cluster := servertest.Start(t, 3)
//		ids := cluster.Client()
//		// ...
//		cluster.Stop(cluster.Leader())
//		// ...
//	}
//
// Each cluster has ports and directories of its own, so tests can run in parallel.
// The nodes log to the test's output.
package servertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
)

// A Cluster is a set of nodes, numbered from 0 and named n1, n2 and so on.
//
// A method that cannot do its job, or has waited a minute, fails the test. So call
// the methods only from the goroutine of the test that started the cluster.
type Cluster struct {
	t       testing.TB
	dir     string
	host    string
	logger  *slog.Logger
	options []Option
	nodes   []*node
}

type node struct {
	config server.Config
	server *server.Server // nil while stopped
}

// An Option changes a node's configuration before its first start.
type Option func(*server.Config)

// Start returns a cluster of 1, 3 or 5 nodes that are all ready. It stops when the
// test ends. The options apply to every node, also to those added later.
func Start(t testing.TB, size int, options ...Option) *Cluster {
	t.Helper()
	if size != 1 && size != 3 && size != 5 {
		t.Fatalf("servertest: a cluster starts with 1, 3 or 5 nodes, not %d", size)
	}
	c := &Cluster{t: t, dir: t.TempDir(), host: testkit.Host(), logger: testkit.Logger(t), options: options}
	t.Cleanup(c.stopAll)
	for range size {
		c.Add(func(config *server.Config) {
			if size > 1 {
				config.Cluster.BootstrapExpect = size
				return
			}
			_, _, err := cluster.Init(config.Cluster.DataDir, config.Cluster.Name)
			c.check(err)
		})
	}
	for i, n := range c.nodes {
		n.config.Cluster.Join = c.gossipAddrs() // so that any node finds the others after a wipe
		c.WaitReady(i)
	}
	return c
}

// Add starts one more node and returns its number. It does not wait for the node
// to be ready. The node joins the others, unless an option clears Cluster.Join.
func (c *Cluster) Add(options ...Option) int {
	c.t.Helper()
	i := len(c.nodes)
	name, anyPort := fmt.Sprintf("n%d", i+1), c.host+":0"
	config := server.Config{HTTPAddr: anyPort, RESPAddr: anyPort, Cluster: cluster.Config{
		DataDir: filepath.Join(c.dir, name), Name: name, RaftAddr: anyPort, GossipAddr: anyPort, Join: c.gossipAddrs(),
		Logger: c.logger.With("node", name), Archive: cluster.ArchiveConfig{Declined: true},
	}}
	for _, option := range slices.Concat(c.options, options) {
		option(&config)
	}
	c.nodes = append(c.nodes, &node{config: config})
	c.Launch(i)
	return i
}

// Stop stops a node gracefully, if it runs.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	if n := c.node(i); n.server != nil {
		n.server.Stop()
		n.server = nil
	}
}

// Wipe stops a node and deletes its data, as if its disk were lost. When it starts
// again it joins as a new member, for which the others must still have a majority.
func (c *Cluster) Wipe(i int) {
	c.t.Helper()
	if len(c.nodes) == 1 {
		c.t.Fatal("servertest: wiping the only node would leave no cluster for it to join; start 3 nodes")
	}
	c.Stop(i)
	c.check(os.RemoveAll(c.Config(i).Cluster.DataDir))
}

// Restart is Launch, and then WaitReady if more than half of the nodes run.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Launch(i)
	if 2*len(c.running()) > len(c.nodes) {
		c.WaitReady(i)
	}
}

// Launch stops a node if it runs, and starts it at the addresses that it had. It
// does not wait for the node to be ready.
func (c *Cluster) Launch(i int) {
	c.t.Helper()
	c.Stop(i)
	n := c.node(i)
	s, err := server.Start(n.config)
	c.check(err)
	n.server = s
	n.config.HTTPAddr, n.config.RESPAddr, n.config.Cluster.GossipAddr = s.HTTPAddr(), s.RESPAddr(), s.GossipAddr()
}

// WaitReady waits until a running node would pass /readyz.
func (c *Cluster) WaitReady(i int) {
	c.t.Helper()
	s := c.node(i).server
	if s == nil {
		c.t.Fatalf("servertest: node %d is stopped, and so cannot become ready", i)
	}
	testkit.Eventually(c.t, func() error { return s.Ready(context.Background()) })
}

// Leader waits for a leader that is ready, and returns its number.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	testkit.Eventually(c.t, func() error {
		leader = slices.IndexFunc(c.nodes, (*node).leads)
		if leader < 0 {
			return errors.New("no node leads")
		}
		return c.nodes[leader].server.Ready(context.Background())
	})
	return leader
}

// Config returns a node's configuration, with the addresses that it listens on.
// A change takes effect when the node next starts.
func (c *Cluster) Config(i int) *server.Config {
	c.t.Helper()
	return &c.node(i).config
}

func (c *Cluster) node(i int) *node {
	c.t.Helper()
	if i < 0 || i >= len(c.nodes) {
		c.t.Fatalf("servertest: there is no node %d; the nodes are numbered from 0 to %d", i, len(c.nodes)-1)
	}
	return c.nodes[i]
}

func (c *Cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.server == nil })
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal("servertest:", err)
	}
}

// stopAll stops the leader last, so that no time goes on elections.
func (c *Cluster) stopAll() {
	for i, n := range c.nodes {
		if !n.leads() {
			c.Stop(i)
		}
	}
	for i := range c.nodes {
		c.Stop(i)
	}
}
