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
	rushGrants = 130
)

// clients call the nodes over HTTP, from a host that no cut affects.
type clients struct {
	world     *world
	network   *simnet.Process
	recorder  *history.Recorder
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
}

func newClients(w *world) *clients {
	all := &clients{
		world: w, network: w.network.Start("", addrOf(200, 0)), recorder: history.NewRecorder(),
		stopping: make(chan struct{}), abandoned: make(chan struct{}),
	}
	all.inspector = all.newClient(quickTimeout)
	return all
}

func (all *clients) newClient(timeout time.Duration) *client {
	id := all.lastID.Add(1)
	timeout += 6 * all.world.schedule.farthest()
	return &client{clients: all, id: int(id), random: rand.New(rand.NewPCG(all.world.schedule.Seed, uint64(id))), timeout: timeout, conns: map[string]*api.Conn{}}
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
	}
	return c.conns[addr].Do(request, c.timeout, reply)
}

func (c *client) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

// anyHost may be one that is down or cut off: a client cannot know.
func (c *client) anyHost() *host {
	for {
		if h := oneOf(c.random, c.world.hosts...); h.latest() != nil {
			return h
		}
	}
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// start creates the generators, and has a client run each workload.
func (all *clients) start() {
	for _, w := range workloads {
		if err := all.prepare(w); err != nil {
			all.world.watch.fail("set-up", err.Error())
		}
		c := all.newClient(callTimeout)
		all.running.Go(func() {
			for !closed(all.stopping) {
				w.call(c, c.anyHost())
				select {
				case <-time.After(time.Duration(c.random.Int64N(int64(2 * all.world.schedule.Pause)))):
				case <-all.stopping:
				}
			}
		})
	}
}

// prepare defines a workload's generator, as a program would at each start. If a
// restore had lost the generator, it would begin again.
func (all *clients) prepare(w workload) error {
	h, definition := all.world.hosts[0], w.definition
	if headroom := all.world.schedule.Headroom; headroom > 0 {
		definition = strings.NewReplacer(`"partitioned"`, fmt.Sprintf(`"headroom": %d, "partitioned"`, headroom), `"length": 4`, `"length": 6`).Replace(definition)
	}
	err := all.inspector.send(h, api.Put(w.generator, definition), nil).Err()
	if err == nil && strings.HasPrefix(w.generator, "/v1/codespaces/") && all.world.restored {
		err = all.inspector.send(h, api.Post("%s/resume", w.generator), nil).Err()
	}
	return err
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
		tell(c.block(h, plainSequence, "", c.newKey()).Outcome == history.Done)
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

// rush makes the sequence busy, so that later grants come from the leader's memory.
func (all *clients) rush(h *host) {
	const callers = 10
	var rushing sync.WaitGroup
	for range callers {
		c := all.newClient(quickTimeout)
		rushing.Go(func() {
			defer c.close()
			for i := 0; i < rushGrants/callers && c.block(h, plainSequence, "", "").Outcome == history.Done; i++ {
			}
		})
	}
	rushing.Wait()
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
