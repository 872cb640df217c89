package sim

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/jepsen/internal/answers"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

const (
	callTimeout  = 2 * time.Second
	quickTimeout = 500 * time.Millisecond
	// probeTimeout allows for several round trips to a leader whose links are slow.
	probeTimeout = 5 * time.Second
	// operatorTimeout outlasts a node's own patience with a change of membership.
	operatorTimeout = 12 * time.Second
	// rushGrants is enough, within a second, for the leader to reserve ahead.
	rushGrants  = 130
	rushCallers = 10
	// sideGrants of each of sideSequences make the leader busy, and none of those sequences.
	sideGrants    = 70
	sideSequences = 3
	// ledgerClients share the ledger, so that one may be told of what another's call has caused.
	ledgerClients = 3
	// adminToken is that of every cluster with an archive.
	adminToken = "the-admin-token-of-a-simulated-cluster-0123456789"
)

// clients call the nodes over HTTP, from a host that no cut affects.
type clients struct {
	world     *world
	network   *simnet.Process
	inspector *client // for the goroutine that takes the steps
	replays   atomic.Int64
	lastID    atomic.Int64

	stopping, abandoned chan struct{}
	running             sync.WaitGroup
}

// A client makes one call at a time.
type client struct {
	*clients
	id      int
	random  *rand.Rand
	timeout time.Duration
	conns   map[string]*api.Conn
	keys    int

	// These are for the calls that it records.
	workload string
	host     *host
}

func newClients(w *world) *clients {
	all := &clients{
		world: w, network: w.network.Start("", addrOf(200, 0)),
		stopping: make(chan struct{}), abandoned: make(chan struct{}),
	}
	all.inspector = all.newClient(quickTimeout)
	return all
}

func (all *clients) newClient(timeout time.Duration) *client {
	id := all.lastID.Add(1)
	timeout += 6 * all.world.schedule.farthest()
	random := rand.New(rand.NewPCG(all.world.schedule.Seed+uint64(all.world.generation), uint64(id)))
	return &client{clients: all, id: int(id), random: random, timeout: timeout, conns: map[string]*api.Conn{}, workload: plainSequence}
}

func (all *clients) dial(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return all.network.Dial(ctx, addr)
}

func (c *client) send(h *host, request api.Request, reply any) api.Result {
	addr := h.httpAddr()
	if c.conns[addr] == nil {
		c.conns[addr] = &api.Conn{Addr: addr, Dial: c.dial}
		if hasArchive(c.world.schedule) {
			c.conns[addr].Access.Token = adminToken
		}
	}
	return c.conns[addr].Do(request, c.timeout, reply)
}

func (c *client) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

// Move picks a host that may be down or cut off: a client cannot know.
func (c *client) Move() {
	for c.host = nil; c.host == nil || c.host.latest() == nil; {
		c.host = oneOf(c.random, c.world.hosts...)
	}
}

// Begin, Send and End make one call and add it to the history.
func (c *client) Begin(kind, scope string) *history.Op {
	return &history.Op{
		Workload: c.workload, Generation: c.world.generation, Client: c.id, Node: c.host.name,
		Kind: kind, Scope: scope, Start: c.world.recorder.Now(),
	}
}

func (c *client) Send(op *history.Op, request api.Request, reply any) bool {
	op.Key = request.Key
	c.send(c.host, request, reply).Note(op)
	return op.Outcome == history.Done
}

func (c *client) End(op *history.Op) {
	op.End = c.world.recorder.Now()
	c.world.recorder.Record(op)
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// start creates the generators, or asks a restored cluster what it has kept. Then it has clients run each workload.
func (all *clients) start() {
	if all.world.generation > 1 {
		all.recheck()
	} else {
		all.define()
	}
	for _, w := range all.world.schedule.workloads() {
		count := 1
		if w.name == ledgerSequence && hasArchive(all.world.schedule) {
			count = ledgerClients
		}
		for range count {
			all.run(w)
		}
	}
}

func (all *clients) run(w workload) {
	c := all.newClient(callTimeout)
	c.workload = w.name
	all.running.Go(func() {
		for !closed(all.stopping) {
			c.Move()
			w.call(c)
			select {
			case <-time.After(time.Duration(c.random.Int64N(int64(2 * all.world.schedule.Pause)))):
			case <-all.stopping:
			}
		}
	})
}

func (all *clients) define() {
	schedule, c := all.world.schedule, all.newClient(operatorTimeout)
	defer c.close()
	for _, w := range schedule.workloads() {
		if w.kind == "" {
			continue
		}
		terms := w.terms
		if hasArchive(schedule) && w.onHorizon {
			terms += fmt.Sprint(`, "headroom": `, schedule.Headroom)
		} else if hasArchive(schedule) {
			terms = strings.Replace(terms, `"length": 4`, `"length": 6`, 1) // a space of many ranges, which a restore burns
		}
		err := c.send(all.world.hosts[0], api.Put("/v1/"+w.kind+"/"+w.name, "{"+terms+"}"), nil).Err()
		if err != nil {
			all.world.watch.fail("set-up", err.Error())
		}
	}
}

// recheck asks whether the answers so far still hold. All nodes must be ready.
func (all *clients) recheck() {
	var asking sync.WaitGroup
	for _, w := range all.world.schedule.workloads() {
		c := all.newClient(probeTimeout)
		c.workload = w.name
		asking.Go(func() {
			defer c.close()
			c.Move()
			if err := answers.Recheck(c, c.random, all.world.recorder.Ops()[w.name], w.gapless); err != nil {
				all.world.watch.fail("recheck", err.Error())
			}
		})
	}
	asking.Wait()
}

// stop reports whether every call with a key was seen through to its answer.
func (all *clients) stop(patiently bool) (complete bool) {
	if closed(all.stopping) {
		return false
	}
	close(all.stopping)
	var limit time.Duration
	if patiently {
		limit = settleLimit
	}
	giveUp := time.AfterFunc(limit, func() { close(all.abandoned) })
	all.running.Wait()
	return giveUp.Stop() && patiently
}

// probe asks a node for a block that needs the log, and later tells whether it got one.
func (all *clients) probe(h *host, tell func(granted bool)) {
	all.running.Go(func() {
		c := all.newClient(probeTimeout)
		defer c.close()
		tell(c.loggedBlock(h))
	})
}

// operate sends an operator's request, and does not wait for it.
func (all *clients) operate(h *host, request api.Request) {
	c := all.newClient(operatorTimeout)
	all.running.Go(func() {
		defer c.close()
		all.world.watch.note(fmt.Sprintf("%s %s: %v", request.Method, request.Path, c.send(h, request, nil).Err()))
	})
}

// rush has later grants come from the leader's memory. It makes the sequence busy, or else warm beside others that keep the leader busy.
func (all *clients) rush(h *host, warm bool) {
	grants := rushGrants
	if warm {
		all.crowd(h)
		grants = rushCallers
	}
	all.together(h, grants, func(c *client) bool { return answers.Block(c, plainSequence, "", blockSize).Outcome == history.Done })
}

// crowd takes blocks of several sequences that no checker looks at.
func (all *clients) crowd(h *host) {
	var sides sync.WaitGroup
	for i := range sideSequences {
		sides.Go(func() {
			path := fmt.Sprint("/v1/sequences/side-", i)
			c := all.newClient(quickTimeout)
			defer c.close()
			if c.send(h, api.Put(path, "{}"), nil).Err() == nil {
				all.together(h, sideGrants, func(c *client) bool { return c.send(h, api.Post("%s/blocks?size=1", path), nil).Err() == nil })
			}
		})
	}
	sides.Wait()
}

// together has several clients share some calls to one host. Each stops at its first failure.
func (all *clients) together(h *host, calls int, call func(*client) (done bool)) {
	var calling sync.WaitGroup
	for range rushCallers {
		c := all.newClient(quickTimeout)
		calling.Go(func() {
			defer c.close()
			c.host = h
			for range calls / rushCallers {
				if !call(c) {
					return
				}
			}
		})
	}
	calling.Wait()
}

// agree returns an error unless the nodes are all ready and have one state.
func (all *clients) agree(hosts []*host) error {
	type state struct {
		Digest string `json:"state_digest"`
		Index  uint64 `json:"digest_index"`
	}
	states := map[state][]*host{}
	for _, h := range hosts {
		var s state
		if err := cmp.Or(all.inspector.send(h, api.Get("/readyz"), nil).Err(), all.inspector.send(h, api.Get("/v1/status?digest=true"), &s).Err()); err != nil {
			return fmt.Errorf("%s: %w", h, err)
		}
		states[s] = append(states[s], h)
	}
	if len(states) != 1 {
		return fmt.Errorf("the states differ: %v", states)
	}
	return nil
}

// formatRose reports whether a cluster that began in an old format has left it.
func (all *clients) formatRose() bool {
	var cluster struct{ Format fsm.Format }
	for _, h := range all.world.where((*host).sound) {
		if all.inspector.send(h, api.Get("/v1/nodes"), &cluster).Err() == nil && cluster.Format > fsm.FirstFormat {
			return all.world.schedule.OldFormat
		}
	}
	return false
}
