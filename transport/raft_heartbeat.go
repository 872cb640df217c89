package transport

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// promptBytes is the size up to which a message with entries should be answered as promptly as a heartbeat.
const promptBytes = 16 << 10

// A pulse is the heartbeats to one follower in one term.
type pulse struct {
	appending atomic.Pointer[time.Time] // since when a small message with entries is unanswered; nil if none is

	// These belong to the one goroutine from which Raft sends the heartbeats.
	heard   time.Time       // the last answer, or the first heartbeat
	pending chan beatAnswer // of the heartbeat under way; nil if there is none
}

type beatAnswer struct {
	reply raft.AppendEntriesResponse
	err   error
}

// pulses holds those of the latest term that this node has led.
type pulses struct {
	mu   sync.Mutex
	term uint64
	byID map[raft.ServerID]*pulse
}

func (p *pulses) of(term uint64, id raft.ServerID) *pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case term < p.term:
		return new(pulse)
	case term > p.term || p.byID == nil:
		p.term, p.byID = term, map[raft.ServerID]*pulse{}
	}
	if p.byID[id] == nil {
		p.byID[id] = &pulse{heard: time.Now()}
	}
	return p.byID[id]
}

// stuck reports whether a small message with entries has gone unanswered for so long.
func (p *pulse) stuck(limit time.Duration) bool {
	since := p.appending.Load()
	return since != nil && time.Since(*since) > limit
}

// sendEntries sends one message that is no heartbeat.
func (t *raftTransport) sendEntries(id raft.ServerID, to raft.ServerAddress,
	args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	if sizeOf(args.Entries...) <= promptBytes {
		p := t.pulses.of(args.Term, id)
		p.appending.Store(new(time.Now()))
		defer p.appending.Store(nil)
	}
	return t.appendAndCheck(id, to, args, reply)
}

// sendHeartbeat holds a heartbeat back while entries are stuck, and lengthens the leader's lease by ExtraLease.
//
// Entries have a connection of their own. On a lossy link it can wait seconds for a retransmission while
// heartbeats get through, and those would keep in office a leader that commits nothing.
//
// A leader steps down when no majority has answered within its lease. Raft fixes the lease at the
// start, so it cannot grow with the election time-out. While an answer is late but within the extra
// time, Raft is therefore given an empty one, which counts as contact and confirms nothing.
// The lease only decides when a leader gives up: no grant or read rests on it.
func (t *raftTransport) sendHeartbeat(id raft.ServerID, to raft.ServerAddress,
	args *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	if t.config.ExtraLease == nil {
		return t.appendAndCheck(id, to, args, reply)
	}
	p := t.pulses.of(args.Term, id)
	for {
		if p.pending == nil && !p.stuck(t.config.Lease+t.config.ExtraLease(string(id))) {
			request, pending := *args, make(chan beatAnswer, 1)
			p.pending = pending
			go func() {
				var answer beatAnswer
				answer.err = t.appendAndCheck(id, to, &request, &answer.reply)
				pending <- answer
			}()
		}
		select {
		case answer := <-p.pending:
			p.pending, *reply = nil, answer.reply
			if answer.err == nil {
				p.heard = time.Now()
			}
			return answer.err
		case <-time.After(t.config.Lease / 3):
			if time.Since(p.heard) < t.config.ExtraLease(string(id)) {
				*reply = raft.AppendEntriesResponse{Term: args.Term}
				return nil
			}
		}
	}
}
