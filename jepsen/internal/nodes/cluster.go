// Package nodes runs ticketd servers on hosts, and watches them as an operator
// would: through signals, logs and the HTTP API.
//
// One goroutine drives a Cluster. Others may read only what never changes: Access,
// and each node's Name and Place.
package nodes

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

// SnapshotEntries is low, so that even a short run restarts from snapshots.
const SnapshotEntries = 128

// Config says how to run the nodes.
type Config struct {
	Hosts   []hosts.Host
	LogDir  string
	Version Version                    // that founds the cluster
	Secure  bool                       // use a cluster key, a token and TLS
	Bug     string                     // which of the bugs in the binary to switch on
	Flags   func(hosts.Place) []string // more flags for the server at a place
	Archive *Archive                   // nil for none
	Prepare func(*Cluster) error       // if set, it runs before any node starts
}

// Cluster is the nodes of one run.
type Cluster struct {
	Nodes   []*Node
	Access  api.Access
	Archive *Archive // nil if it has none
	// Key is the cluster key that the nodes of a secure cluster use.
	Key string
}

// Start starts a node on each host. The caller must Close the cluster.
func Start(config Config) (*Cluster, error) {
	c := &Cluster{Archive: config.Archive}
	if err := c.start(config); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(config Config) error {
	var seeds []string
	for _, host := range config.Hosts {
		seeds = append(seeds, host.Place().GossipAddr())
	}
	for i, host := range config.Hosts {
		n := &Node{Name: fmt.Sprint("n", i+1), Host: host, Place: host.Place(), Version: config.Version, bug: config.Bug}
		var err error
		n.log, err = os.OpenFile(filepath.Join(config.LogDir, n.Name+".log"), os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o644)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, n)
		n.joinFlags = []string{"--join", strings.Join(seeds, ","), "--bootstrap-expect", strconv.Itoa(len(seeds))}
		n.flags = append(config.Flags(n.Place), "--name", n.Name, "--data-dir", n.dataDir(),
			"--http-addr", n.Place.HTTPAddr(), "--raft-addr", n.Place.RaftAddr(), "--gossip-addr", n.Place.GossipAddr(),
			"--resp-addr", n.Place.RESPAddr(), "--snapshot-entries", strconv.Itoa(SnapshotEntries))
		if c.Archive != nil {
			n.flags = append(n.flags, c.Archive.flags()...)
		} else {
			n.variables = []string{"TICKETD_NO_ARCHIVE=true"} // the release, which some runs begin with, would refuse the flag
		}
		if !config.Secure && !netip.MustParseAddr(n.Place.IP).IsLoopback() {
			n.flags = append(n.flags, "--insecure")
		}
	}
	if config.Secure {
		if err := c.secure(); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes {
		n.control = api.Conn{Addr: n.Place.HTTPAddr(), Access: c.Access}
	}
	if config.Prepare != nil {
		if err := config.Prepare(c); err != nil {
			return err
		}
	}
	return Each(c.Nodes, (*Node).Start)
}

// Kill kills the nodes, whatever state they are in.
func (c *Cluster) Kill() (err error) {
	for _, n := range c.Nodes {
		n.AllowExit()
		err = errors.Join(err, n.Kill())
	}
	return err
}

// Close kills the nodes and closes their logs. The cluster then has no nodes.
func (c *Cluster) Close() error {
	err := c.Kill()
	for _, n := range c.Nodes {
		err = errors.Join(err, n.log.Close())
	}
	c.Nodes = nil
	return err
}

// Up returns the nodes that are up.
func (c *Cluster) Up() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Up() })
}

// Crashed returns an error if a node has exited without a reason.
func (c *Cluster) Crashed() error { return Each(c.Nodes, (*Node).crash) }

// Others returns the nodes that are not among these.
func (c *Cluster) Others(these ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(these, n) })
}
