package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

func TestMain(m *testing.M) {
	// memberlist's workers see its shutdown only after their current pause.
	// Raft never answers for an entry that is still queued when it shuts down.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).pushPullTrigger"),
		goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"),
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).triggerFunc"))
}

// A rig runs nodes with real disks and sockets, and can kill them.
type rig struct {
	*testing.T
	host    string
	configs []Config
	nodes   []*Node // nil while stopped
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, host: testkit.Host()}
	t.TempDir() // so that it is removed after the nodes have stopped
	t.Cleanup(r.killAll)
	return r
}

// startRig returns a ready cluster of three nodes that has a sequence named "s".
func startRig(t *testing.T, options ...func(*Config)) *rig {
	const size = 3
	r := newRig(t)
	for range size {
		r.add(append(options, func(c *Config) { c.BootstrapExpect = size })...)
	}
	r.ready()
	r.do(0, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	return r
}

func (r *rig) add(options ...func(*Config)) int {
	i := len(r.nodes)
	name := fmt.Sprintf("n%d", i+1)
	config := Config{
		DataDir: filepath.Join(r.TempDir(), name), Name: name, Advertise: r.host, RaftAddr: r.host + ":0", GossipAddr: r.host + ":0",
		Logger: testkit.Logger(r).With("node", name), Halt: func(err error) { panic(err) },
	}
	for _, other := range r.configs {
		config.Join = append(config.Join, other.GossipAddr)
	}
	for _, option := range options {
		option(&config)
	}
	r.configs, r.nodes = append(r.configs, config), append(r.nodes, nil)
	r.Cleanup(func() { r.kill(i) })
	r.start(i)
	return i
}

func (r *rig) start(i int) {
	r.Helper()
	n, err := Open(r.configs[i])
	if err != nil {
		r.Fatal(err)
	}
	r.nodes[i] = n
	_, r.configs[i].RaftAddr = n.address.Split()
	r.configs[i].GossipAddr = n.GossipAddr()
}

func (r *rig) kill(i int) {
	if r.nodes[i] != nil {
		r.nodes[i].end()
		r.nodes[i].store.Close()
		r.nodes[i] = nil
	}
}

// killAll ends all nodes at one moment. If they went one by one, the last
// ones might elect a leader, and that would be cut off in the middle of its first record.
func (r *rig) killAll() {
	for _, n := range r.nodes {
		if n != nil {
			n.cancel()
		}
	}
	for i := range r.nodes {
		r.kill(i)
	}
}

func (r *rig) stop(i int) {
	r.nodes[i].Drain()
	r.nodes[i].Close()
	r.nodes[i] = nil
}

func (r *rig) wipe(i int) {
	r.kill(i)
	if err := os.RemoveAll(r.configs[i].DataDir); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wipeAll() {
	r.killAll()
	for i := range r.nodes {
		r.wipe(i)
	}
}

func (r *rig) until(what string, condition func() bool) {
	r.Helper()
	testkit.Eventually(r, func() error {
		if !condition() {
			return errors.New("not so: " + what)
		}
		return nil
	})
}

// ready waits for every running node.
func (r *rig) ready() {
	r.Helper()
	for _, n := range r.nodes {
		if n != nil {
			testkit.Eventually(r, func() error { return n.Ready(r.Context()) })
		}
	}
}

// roles returns the leader and the other running nodes.
func (r *rig) roles() (leader int, followers []int) {
	r.Helper()
	r.until("a node leads", func() bool {
		leader = slices.IndexFunc(r.nodes, func(n *Node) bool { return n != nil && n.proposer.route.Load().leadership != nil })
		return leader >= 0
	})
	for i, n := range r.nodes {
		if n != nil && i != leader {
			followers = append(followers, i)
		}
	}
	return leader, followers
}

func (r *rig) do(i int, cmd fsm.Command) {
	r.Helper()
	testkit.Eventually(r, func() error { return r.nodes[i].Do(r.Context(), cmd) })
}

func (r *rig) grant(i int) fsm.Block {
	r.Helper()
	grant := &fsm.Grant{Name: "s", Size: 10}
	r.do(i, grant)
	return grant.Block
}

// grantAbove checks that the next block lies above an earlier one.
func (r *rig) grantAbove(i int, earlier fsm.Block) fsm.Block {
	r.Helper()
	block := r.grant(i)
	if block.First <= earlier.Last() {
		r.Fatalf("%+v was granted after %+v", block, earlier)
	}
	return block
}

// grantsWithin checks that a node gets a block in time.
func (r *rig) grantsWithin(i int, limit time.Duration) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	for {
		if err := r.nodes[i].Do(ctx, &fsm.Grant{Name: "s", Size: 10}); err == nil {
			return
		} else if ctx.Err() != nil {
			r.Fatalf("n%d got no block in %v: %v", i+1, limit, err)
		}
	}
}

// refuses checks that a node grants nothing within a time.
func (r *rig) refuses(i int, within time.Duration) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), within)
	defer cancel()
	grant := &fsm.Grant{Name: "s", Size: 10}
	err := r.nodes[i].Do(ctx, grant)
	if !problem.Is(err, problem.NoQuorum) && !problem.Is(err, problem.OutcomeUnknown) {
		r.Fatalf("n%d answered %+v, %v", i+1, grant.Block, err)
	}
}

// says reports whether there is an error, and it holds a text.
func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

// reserve draws until the leader serves from memory, and returns the last block.
func (r *rig) reserve(leader int) (last fsm.Block) {
	r.Helper()
	r.until("the leader has a reservation", func() bool {
		var all sync.WaitGroup
		for range 200 { // only the demand matters, so they go past the merger, which would make a few grants of them
			all.Go(func() { _ = r.nodes[leader].proposer.do(r.Context(), &fsm.Grant{Name: "s", Size: 10}) })
		}
		all.Wait()
		last = r.grant(leader)
		leadership := r.nodes[leader].proposer.route.Load().leadership
		return leadership != nil && leadership.memory.Unserved() >= 100
	})
	return last
}

// calm keeps Raft's own timers from causing an election, even on a busy machine.
func calm(c *Config) { c.ElectionTimeout = 12 * time.Second }

// standNow starts an election, also if the node is a candidate already.
func standNow(n *Node) {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.address)}
	_ = n.elections.Transport.TimeoutNow(raft.ServerID(n.id), raft.ServerAddress(n.address), &raft.TimeoutNowRequest{RPCHeader: header}, nil)
}
