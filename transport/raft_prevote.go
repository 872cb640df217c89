package transport

import (
	"bytes"
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// preVoteInterval is short, because a lesser candidate may be waiting for this one to ask again.
const preVoteInterval = 5 * time.Millisecond

// RequestPreVote asks again after a refusal. When a leader hangs, the first follower to notice is refused by
// those that will notice a moment later. If it alone has the newest log, all would wait for its next time-out.
//
// It also keeps votes from splitting. Raft grants a pre-vote to every candidate, so two that stand within a round trip
// both go on to vote for themselves. But each has by then been asked by the other. The lesser one holds back the
// pre-votes that it was granted, and the better one's request for a vote arrives meanwhile. After one time-out the lesser goes on.
func (t *raftTransport) RequestPreVote(id raft.ServerID, to raft.ServerAddress,
	args *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	if !t.await(t.config.MayStand) { // a refusal would cost the rest of a time-out
		return raft.ErrTransportShutdown
	}
	timeout := t.config.ElectionTimeout()
	for start := time.Now(); ; {
		err := pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, args, reply) })
		if err == nil && reply.Granted && t.rivals.outdo(args) {
			t.mux.pause(timeout - time.Since(start)) // Raft gives a candidate no less
		}
		if err != nil || reply.Granted || reply.Term > args.Term || time.Since(start) > timeout/2 || !t.mux.pause(preVoteInterval) {
			return err
		}
	}
}

// rivals remembers the best candidate that has asked this node for a pre-vote.
type rivals struct {
	mu   sync.Mutex
	best raft.RequestPreVoteRequest
}

func (r *rivals) note(request *raft.RequestPreVoteRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if compareCandidates(request, &r.best) > 0 {
		r.best = *request
	}
}

func (r *rivals) outdo(own *raft.RequestPreVoteRequest) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return compareCandidates(&r.best, own) > 0
}

// compareCandidates is positive if a is the better: it has the later term, or else the newer log, or else the lower ID.
func compareCandidates(a, b *raft.RequestPreVoteRequest) int {
	return cmp.Or(
		cmp.Compare(a.Term, b.Term),
		cmp.Compare(a.LastLogTerm, b.LastLogTerm),
		cmp.Compare(a.LastLogIndex, b.LastLogIndex),
		bytes.Compare(b.ID, a.ID),
	)
}
