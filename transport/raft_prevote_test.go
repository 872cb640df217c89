package transport

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// newCandidate returns a node that grants every pre-vote, as Raft does while there is no leader.
func newCandidate(t *testing.T, id string, timeout time.Duration) *raftTransport {
	m, transport, _ := newRaft(t, id)
	candidate := transport.(*raftTransport)
	candidate.config.ElectionTimeout = func() time.Duration { return timeout }
	m.Start()
	go func() {
		for {
			select {
			case rpc := <-candidate.Consumer():
				rpc.Respond(&raft.RequestPreVoteResponse{Granted: true}, nil)
			case <-candidate.closed:
				return
			}
		}
	}()
	return candidate
}

func preVote(t *testing.T, candidate, voter *raftTransport, request raft.RequestPreVoteRequest) {
	t.Helper()
	id, _ := candidate.config.Self.Split()
	voterID, _ := voter.config.Self.Split()
	request.ID = []byte(id)
	var reply raft.RequestPreVoteResponse
	if err := candidate.RequestPreVote(raft.ServerID(voterID), voter.LocalAddr(), &request, &reply); err != nil || !reply.Granted {
		t.Fatalf("%s: %+v, %v", id, reply, err)
	}
}

func TestOfTwoCandidatesTheLesserWaitsOneTimeOut(t *testing.T) {
	const timeout = 50 * time.Millisecond
	for name, c := range map[string]struct {
		betterID string
		request  raft.RequestPreVoteRequest
	}{
		"a lower ID":    {"a", raft.RequestPreVoteRequest{Term: 5, LastLogTerm: 3, LastLogIndex: 7}},
		"a longer log":  {"z", raft.RequestPreVoteRequest{Term: 5, LastLogTerm: 3, LastLogIndex: 8}},
		"a later entry": {"z", raft.RequestPreVoteRequest{Term: 5, LastLogTerm: 4, LastLogIndex: 6}},
	} {
		t.Run(name, func(t *testing.T) {
			// The test would hang if the better one waited, or the lesser one in the next term.
			better, lesser := newCandidate(t, c.betterID, time.Hour), newCandidate(t, "m", timeout)
			request := raft.RequestPreVoteRequest{Term: 5, LastLogTerm: 3, LastLogIndex: 7}
			preVote(t, lesser, better, request)
			preVote(t, better, lesser, c.request)
			start := time.Now()
			preVote(t, lesser, better, request)
			if took := time.Since(start); took < timeout {
				t.Errorf("the lesser candidate had its pre-vote after %v", took)
			}
			lesser.config.ElectionTimeout = func() time.Duration { return time.Hour }
			request.Term++
			preVote(t, lesser, better, request)
		})
	}
}

func TestANodeAsksForAPreVoteAsSoonAsItMayStand(t *testing.T) {
	candidate, voter := newCandidate(t, "candidate", time.Hour), newCandidate(t, "voter", time.Hour)
	var asked atomic.Int32
	candidate.config.MayStand = func() bool { return asked.Add(1) > 2 }
	preVote(t, candidate, voter, raft.RequestPreVoteRequest{Term: 2})
	if asked.Load() != 3 {
		t.Errorf("it stood after asking %d times", asked.Load())
	}
}
