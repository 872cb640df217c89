// Package servertest runs real nodes, with real disks and sockets, inside a test.
package servertest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
)

// A Cluster is a set of nodes named n1, n2 and so on; node i is n(i+1).
// Its methods are for the test's own goroutine.
type Cluster struct {
	t       testing.TB
	dir     string
	host    string
	options []func(*server.Config)
	configs []server.Config
	servers []*server.Server // nil while stopped
}

// Start returns a cluster of 1, 3 or 5 nodes that are all ready. It stops when
// the test ends. The options change each node's configuration.
func Start(t testing.TB, size int, options ...func(*server.Config)) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir(), host: testkit.Host(), options: options}
	t.Cleanup(c.stopAll)
	for range size {
		c.Add(func(config *server.Config) {
			if size > 1 {
				config.Cluster.BootstrapExpect = size
			} else if _, _, err := cluster.Init(config.Cluster.DataDir, config.Cluster.Name); err != nil {
				t.Fatal(err)
			}
		})
	}
	for i := range size {
		c.WaitReady(i)
	}
	return c
}

// Add starts one more node and returns its number, without waiting for it to be
// ready. It joins the others, unless an option clears Cluster.Join.
func (c *Cluster) Add(options ...func(*server.Config)) int {
	c.t.Helper()
	i := len(c.servers)
	name, anyPort := fmt.Sprintf("n%d", i+1), c.host+":0"
	config := server.Config{HTTPAddr: anyPort, Cluster: cluster.Config{
		DataDir: filepath.Join(c.dir, name), Name: name, RaftAddr: anyPort, GossipAddr: anyPort,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("node", name),
		Halt:   func(err error) { panic(err) },
	}}
	for _, other := range c.configs {
		config.Cluster.Join = append(config.Cluster.Join, other.Cluster.GossipAddr)
	}
	for _, option := range append(c.options[:len(c.options):len(c.options)], options...) {
		option(&config)
	}
	c.configs, c.servers = append(c.configs, config), append(c.servers, nil)
	c.Launch(i)
	return i
}

// Launch starts a stopped node on its old addresses, without waiting for it.
func (c *Cluster) Launch(i int) {
	c.t.Helper()
	s, err := server.Start(c.configs[i])
	if err != nil {
		c.t.Fatal(err)
	}
	c.servers[i] = s
	c.configs[i].HTTPAddr, c.configs[i].Cluster.GossipAddr = s.HTTPAddr(), s.Node.GossipAddr()
}

// Stop stops a node gracefully, if it runs.
func (c *Cluster) Stop(i int) {
	if c.servers[i] != nil {
		c.servers[i].Stop()
		c.servers[i] = nil
	}
}

// Restart stops a node if it runs and starts it again. If that makes a majority,
// it waits until the node is ready.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	c.Launch(i)
	if c.servers[i].Node.Overview(context.Background()).FailuresToSpare >= 0 {
		c.WaitReady(i)
	}
}

// Wipe stops a node and empties its data directory.
func (c *Cluster) Wipe(i int) {
	c.t.Helper()
	c.Stop(i)
	if err := os.RemoveAll(c.configs[i].Cluster.DataDir); err != nil {
		c.t.Fatal(err)
	}
}

// Config returns a node's configuration, to be read or changed before it starts again.
func (c *Cluster) Config(i int) *server.Config { return &c.configs[i] }

// Server returns a running node.
func (c *Cluster) Server(i int) *server.Server { return c.servers[i] }

// URLs returns the address of every node, running or not.
func (c *Cluster) URLs() []string {
	urls := make([]string, len(c.configs))
	for i, config := range c.configs {
		urls[i] = "http://" + config.HTTPAddr
	}
	return urls
}

// WaitReady waits until a node would pass /readyz.
func (c *Cluster) WaitReady(i int) {
	c.t.Helper()
	testkit.Eventually(c.t, func() error { return c.servers[i].Node.Ready(context.Background()) })
}

// Leader waits for a leader and returns its number.
func (c *Cluster) Leader() (leader int) {
	c.t.Helper()
	testkit.Eventually(c.t, func() error {
		for i, s := range c.servers {
			if s != nil && s.Node.Status().Role == cluster.RoleLeader {
				leader = i
				return s.Node.CatchUp(context.Background())
			}
		}
		return fmt.Errorf("no node leads")
	})
	return leader
}

// stopAll stops the leader last, so that no time goes on elections.
func (c *Cluster) stopAll() {
	for i, s := range c.servers {
		if s != nil && s.Node.Status().Role != cluster.RoleLeader {
			c.Stop(i)
		}
	}
	for i := range c.servers {
		c.Stop(i)
	}
}
