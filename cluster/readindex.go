package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/transport"
)

const (
	probeTimeout = time.Second
	// hedgeAfter is how long the voters that are probed first have to answer, before all are probed.
	hedgeAfter = 5 * time.Millisecond
)

// A readIndex makes answers from the leader's memory linearizable, in the way that
// the Raft paper gives for reads. It confirms that a majority was still in the
// leader's term after a request had arrived, and so that no later leader can have
// granted anything by then.
//
// Raft's VerifyLeader will not do: it counts the reply to a heartbeat that was
// sent before the call. Nor will a lease, which would rest on clocks.
//
// Each request takes a ticket. A probe stands for every ticket that was taken
// before it was sent, so one round trip serves all the requests that wait.
type readIndex struct {
	ctx     context.Context
	node    *replica
	term    uint64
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
	member
	answered uint64 // the last ticket that it has confirmed
	wake     chan struct{}
	dismiss  context.CancelFunc
}

type ticket struct {
	number  uint64
	witness string // a node that is known to have been in the term, or ""
	done    func(confirmed bool)
}

func newReadIndex(ctx context.Context, n *replica, term uint64) *readIndex {
	p := &readIndex{ctx: ctx, node: n, term: term}
	p.hedge = time.AfterFunc(time.Hour, p.askAll)
	p.setVoters(n.members())
	return p
}

// setVoters must follow each change of membership, before the next begins. So
// the readIndex is one change behind at most, and its majorities overlap Raft's.
func (p *readIndex) setVoters(all members) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, v := range p.voters {
		v.dismiss()
	}
	p.voters, p.quorum = nil, all.quorum()
	for _, m := range all.voters() {
		if m.id == p.node.id {
			p.quorum--
			continue
		}
		ctx, dismiss := context.WithCancel(p.ctx)
		v := &voter{member: m, wake: make(chan struct{}, 1), dismiss: dismiss}
		p.voters = append(p.voters, v)
		p.running.Go(func() { p.keepAsking(ctx, v) })
	}
}

// confirm calls done once it is known whether this node still leads.
func (p *readIndex) confirm(witness string, done func(confirmed bool)) {
	p.mu.Lock()
	t := ticket{number: p.tickets + 1, witness: witness, done: done}
	missing := p.missing(t)
	if refused := p.closed || len(p.waiting) >= maxQueued; refused || missing <= 0 {
		p.mu.Unlock()
		done(!refused && p.node.leads(p.term))
		return
	}
	defer p.mu.Unlock()
	p.tickets++
	p.waiting = append(p.waiting, t)
	for _, v := range p.voters {
		if missing > 0 && v.id != witness {
			signal(v.wake)
			missing--
		}
	}
	if p.hedged == 0 {
		p.setHedge()
	}
}

// missing returns how many more voters must answer for a ticket.
func (p *readIndex) missing(t ticket) int {
	missing := p.quorum
	for _, v := range p.voters {
		if v.answered >= t.number || v.id == t.witness {
			missing--
		}
	}
	return missing
}

func (p *readIndex) setHedge() {
	p.hedged = p.tickets
	p.hedge.Reset(hedgeAfter)
}

// askAll probes every voter if a ticket has waited for hedgeAfter.
func (p *readIndex) askAll() {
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
			signal(v.wake)
		}
	}
	p.setHedge()
}

// keepAsking probes one voter each time that it is woken.
func (p *readIndex) keepAsking(ctx context.Context, v *voter) {
	for pause := time.Duration(0); sleep(ctx, pause); pause = 20 * time.Millisecond {
		conn, err := p.node.mux.Dial(ctx, transport.Probe, v.address)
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

func (p *readIndex) ask(conn *transport.Conn, v *voter) error {
	runtime.Gosched() // so that requests which are about to take a ticket share this probe
	p.mu.Lock()
	asked, needed := p.tickets, len(p.waiting) > 0 && v.answered < p.tickets
	p.mu.Unlock()
	if !needed {
		return nil
	}
	reply, err := conn.Call(nil, probeTimeout)
	if err == nil && len(reply) == 8 && binary.BigEndian.Uint64(reply) <= p.term {
		p.mu.Lock()
		v.answered = asked
		p.mu.Unlock()
		p.finishConfirmed()
	}
	return err
}

// finishConfirmed finishes the tickets that have their majority.
func (p *readIndex) finishConfirmed() {
	p.mu.Lock()
	ready := make([]ticket, 0, len(p.waiting))
	p.waiting = slices.DeleteFunc(p.waiting, func(t ticket) bool {
		if !p.closed && p.missing(t) > 0 {
			return false
		}
		ready = append(ready, t)
		return true
	})
	confirmed := !p.closed && p.node.leads(p.term) // this node is a part of the majority
	p.mu.Unlock()
	for _, t := range ready {
		t.done(confirmed)
	}
}

// close refuses every ticket from now on. Call it once the context has ended.
func (p *readIndex) close() {
	p.mu.Lock()
	p.closed = true
	p.hedge.Stop()
	p.mu.Unlock()
	p.finishConfirmed()
	p.running.Wait()
}

// answerProbe tells a leader this node's term. Raft raises the term before it
// votes, so a node that is still in the leader's has elected no successor.
func (r *replica) answerProbe(string, []byte) []byte {
	if r.fault.Load() != nil {
		return nil // it may have forgotten a vote, or a copy of it may have cast one
	}
	return binary.BigEndian.AppendUint64(nil, r.raft.CurrentTerm())
}
