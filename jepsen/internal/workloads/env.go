package workloads

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

const (
	// callTimeout outlasts the five seconds for which a node waits out an election.
	callTimeout = 7 * time.Second
	// failurePause keeps the clients of a dead node from filling the history.
	failurePause = 20 * time.Millisecond
	// latecomersPerNode and latecomerSleep put a few fresh calls into each tenth of a second.
	latecomersPerNode = 16
	latecomerSleep    = 1500 * time.Millisecond
	// clientsPerGeneration keeps clients' IDs apart, and so their keys, which a restore may bring back.
	clientsPerGeneration = 1000
)

// Target is a node, as clients know it.
type Target struct {
	Name string
	hosts.Place
}

// Env is what one workload has to work with.
type Env struct {
	Workload string
	// Generation is that of the cluster at Nodes. After a disaster, the workload runs anew with the next.
	Generation int
	Nodes      []Target
	Access     api.Access
	Seed       uint64
	Recorder   *history.Recorder
	// Abort ends when calls need no longer be seen through to an answer.
	Abort context.Context

	clients atomic.Int64
}

// HTTPAddrs returns every node's HTTP address, for a client library.
func (e *Env) HTTPAddrs() (addrs []string) {
	for _, node := range e.Nodes {
		addrs = append(addrs, node.HTTPAddr())
	}
	return addrs
}

// Clients runs perNode clients at each node. Each repeats step until ctx ends.
func (e *Env) Clients(ctx context.Context, perNode int, step func(*Client)) {
	e.Spawn(perNode*len(e.Nodes), func(c *Client) {
		for ctx.Err() == nil {
			step(c)
		}
	})
}

// Latecomers runs clients that mostly sleep. Busy clients are all stuck from the
// moment their node is paused. These ask it after its successor has answered
// others, which is when an answer from its stale memory would show.
func (e *Env) Latecomers(ctx context.Context, step func(*Client)) {
	e.Clients(ctx, latecomersPerNode, func(c *Client) {
		step(c)
		Sleep(ctx, time.Duration(c.Rand.Int64N(int64(latecomerSleep))))
	})
}

// Spawn runs body once for each of count clients, spread over the nodes, and waits for them.
func (e *Env) Spawn(count int, body func(*Client)) {
	var running sync.WaitGroup
	for i := range count {
		id := e.Generation*clientsPerGeneration + int(e.clients.Add(1))
		c := &Client{ID: id, Node: e.Nodes[i%len(e.Nodes)], Rand: rand.New(rand.NewPCG(e.Seed, uint64(id))), env: e, conns: map[string]*api.Conn{}}
		running.Go(func() {
			defer c.close()
			body(c)
		})
	}
	running.Wait()
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Client makes one call at a time.
type Client struct {
	ID   int    // unique within its workload
	Node Target // where its calls go
	Rand *rand.Rand

	env   *Env
	conns map[string]*api.Conn
}

// Move sends the client's further calls to a node picked at random.
func (c *Client) Move() { c.Node = c.env.Nodes[c.Rand.IntN(len(c.env.Nodes))] }

// Begin returns the record of a call that starts now. Pass it to End.
func (c *Client) Begin(kind, scope string) *history.Op {
	return &history.Op{Workload: c.env.Workload, Generation: c.env.Generation, Client: c.ID, Node: c.Node.Name, Kind: kind, Scope: scope, Start: c.env.Recorder.Now()}
}

// Send sends req to the client's node, sets op's outcome, and reports whether
// it was done. If so, reply holds the decoded body.
func (c *Client) Send(op *history.Op, req api.Request, reply any) bool {
	conn := c.conns[c.Node.Name]
	if conn == nil {
		conn = &api.Conn{Addr: c.Node.HTTPAddr(), Access: c.env.Access}
		c.conns[c.Node.Name] = conn
	}
	result := conn.Do(req, callTimeout, reply)
	op.Key = req.Key
	result.Note(op)
	return op.Outcome == history.Done
}

// End records a call that has its outcome and its values. It must not change afterwards.
func (c *Client) End(op *history.Op) {
	op.End = c.env.Recorder.Now()
	c.env.Recorder.Record(op)
	if op.Outcome != history.Done && (op.Status == 0 || op.Status >= 500) {
		time.Sleep(failurePause)
	}
}

func (c *Client) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}
