// Package readindex confirms that a leader still leads, so that it can answer from memory.
package readindex

import (
	"cmp"
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/transport"
)

const (
	// ProbeTimeout is how long a node has to tell its term.
	ProbeTimeout = time.Second
	maxWaiting   = 32768
	// hedgeAfter is how long the voters that are probed first have to answer, before all are probed.
	hedgeAfter = 5 * time.Millisecond
)

// Config is what a ReadIndex needs of its node.
type Config struct {
	Self   string
	Term   uint64
	Voters peers.Members
	Mux    *transport.Mux
	Leads  func() bool // whether the node's own Raft still leads in Term
}

// A ReadIndex makes answers from the leader's memory linearizable, in the way that
// the Raft paper gives for reads. It confirms that a majority was still in the
// leader's term after a request had arrived, and so that no later leader can have
// granted anything by then.
//
// Raft's VerifyLeader will not do: it counts the reply to a heartbeat that was
// sent before the call. Nor will a lease, which would rest on clocks.
//
// Each request takes a ticket. A probe stands for every ticket that was taken
// before it was sent, so one round trip serves all the requests that wait.
type ReadIndex struct {
	ctx     context.Context
	config  Config
	running sync.WaitGroup

	mu      sync.Mutex
	voters  []*voter // the others, those to ask first in front
	quorum  int      // how many of them make a majority with this node
	tickets uint64   // the last one taken
	waiting []ticket
	hedge   *time.Timer
	hedged  uint64 // the last ticket taken when the timer was set; 0 if it is not
	closed  bool
}

type voter struct {
	peers.Member
	answered uint64 // the last ticket that it has confirmed
	wake     chan struct{}
	dismiss  context.CancelFunc
}

type ticket struct {
	number  uint64
	witness string // a node that is known to have been in the term, or ""
	done    func(confirmed bool)
}

// New starts to confirm a leader's term, until ctx ends.
func New(ctx context.Context, config Config) *ReadIndex {
	p := &ReadIndex{ctx: ctx, config: config}
	p.hedge = time.AfterFunc(time.Hour, p.askAll)
	p.SetVoters(config.Voters)
	return p
}

// SetVoters must follow each change of membership, before the next begins. So
// the ReadIndex is one change behind at most, and its majorities overlap Raft's.
func (p *ReadIndex) SetVoters(all peers.Members) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, v := range p.voters {
		v.dismiss()
	}
	p.voters, p.quorum = nil, all.Quorum()
	for _, m := range all.Voters() {
		if m.ID == p.config.Self {
			p.quorum--
			continue
		}
		ctx, dismiss := context.WithCancel(p.ctx)
		v := &voter{Member: m, wake: make(chan struct{}, 1), dismiss: dismiss}
		p.voters = append(p.voters, v)
		p.running.Go(func() { p.keepAsking(ctx, v) })
	}
}

// Confirm calls done once it is known whether this node still leads.
func (p *ReadIndex) Confirm(witness string, done func(confirmed bool)) {
	p.mu.Lock()
	t := ticket{number: p.tickets + 1, witness: witness, done: done}
	missing := p.missing(t)
	refused := p.closed || len(p.waiting) >= maxWaiting
	if refused || missing <= 0 {
		p.mu.Unlock()
		done(!refused && p.config.Leads())
		return
	}
	defer p.mu.Unlock()
	p.tickets++
	p.waiting = append(p.waiting, t)
	for _, v := range p.voters {
		if missing > 0 && v.ID != witness {
			wait.Signal(v.wake)
			missing--
		}
	}
	if p.hedged == 0 {
		p.setHedge()
	}
}

// missing returns how many more voters must answer for a ticket.
func (p *ReadIndex) missing(t ticket) int {
	missing := p.quorum
	for _, v := range p.voters {
		if v.answered >= t.number || v.ID == t.witness {
			missing--
		}
	}
	return missing
}

func (p *ReadIndex) setHedge() {
	p.hedged = p.tickets
	p.hedge.Reset(hedgeAfter)
}

// askAll probes every voter if a ticket has waited for hedgeAfter.
func (p *ReadIndex) askAll() {
	p.finishConfirmed() // a voter may have been removed
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		p.hedged = 0
		return
	}
	if p.waiting[0].number <= p.hedged {
		slices.SortStableFunc(p.voters, func(a, b *voter) int { return cmp.Compare(b.answered, a.answered) })
		for _, v := range p.voters {
			wait.Signal(v.wake)
		}
	}
	p.setHedge()
}

// keepAsking probes one voter each time that it is woken.
func (p *ReadIndex) keepAsking(ctx context.Context, v *voter) {
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = 20 * time.Millisecond {
		conn, err := p.config.Mux.Dial(ctx, transport.Probe, v.Address)
		if err != nil {
			continue
		}
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		for err == nil {
			select {
			case <-v.wake:
				err = p.ask(conn, v)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		stop()
		conn.Close()
	}
}

func (p *ReadIndex) ask(conn *transport.Conn, v *voter) error {
	runtime.Gosched() // so that requests which are about to take a ticket share this probe
	p.mu.Lock()
	asked, needed := p.tickets, len(p.waiting) > 0 && v.answered < p.tickets
	p.mu.Unlock()
	if !needed {
		return nil
	}
	reply, err := conn.Call(nil, ProbeTimeout)
	if err == nil && len(reply) == 8 && binary.BigEndian.Uint64(reply) <= p.config.Term {
		p.mu.Lock()
		v.answered = asked
		p.mu.Unlock()
		p.finishConfirmed()
	}
	return err
}

// finishConfirmed finishes the tickets that have their majority.
func (p *ReadIndex) finishConfirmed() {
	p.mu.Lock()
	ready := make([]ticket, 0, len(p.waiting))
	p.waiting = slices.DeleteFunc(p.waiting, func(t ticket) bool {
		if !p.closed && p.missing(t) > 0 {
			return false
		}
		ready = append(ready, t)
		return true
	})
	confirmed := !p.closed && p.config.Leads() // this node is a part of the majority
	p.mu.Unlock()
	for _, t := range ready {
		t.done(confirmed)
	}
}

// Close refuses every ticket from now on. Call it once the context has ended.
func (p *ReadIndex) Close() {
	p.mu.Lock()
	p.closed = true
	p.hedge.Stop()
	p.mu.Unlock()
	p.finishConfirmed()
	p.running.Wait()
}
