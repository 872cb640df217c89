package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// A block is on A and B alone. B is wiped and returns at its address, and A
// dies. If B voted in its old self's place, C would lead and grant the block again.
func TestAWipedNodeDoesNotVoteAsItsOldSelf(t *testing.T) {
	r := startRig(t)
	a, followers := r.roles()
	b, c := followers[0], followers[1]
	r.ready()
	r.kill(c)
	block := r.grant(a)
	r.kill(a)
	r.wipe(b)

	r.configs[b].Join = []string{r.configs[c].GossipAddr}
	r.start(c)
	r.start(b)
	r.until("the wiped node has found the cluster", func() bool { return r.nodes[b].clusterID() == r.nodes[c].clusterID() })
	r.nodes[c].elections.Campaign()
	r.refuses(c, 2*time.Second)

	r.start(a)
	r.grantAbove(c, block)
	r.ready()
	if voters := r.nodes[b].raft.Members().Voters(); len(voters) != 3 || !voters.Has(r.nodes[b].id) {
		t.Errorf("the wiped node has not replaced its old self: %v", voters)
	}
}

func TestADeposedLeaderServesNothingFromMemory(t *testing.T) {
	r := startRig(t, calm)
	old, followers := r.roles()
	last := r.reserve(old)
	r.nodes[old].mux.Close() // it hears nothing more, and goes on believing that it leads
	r.grantAbove(followers[0], last)
	r.do(followers[0], &fsm.PutSequence{Name: "new", Start: 1, Step: 1, Max: -1})

	r.refuses(old, 300*time.Millisecond)
	if err := r.nodes[old].Do(t.Context(), &fsm.GetSequence{Name: "new"}); !problem.Is(err, problem.NoQuorum) {
		t.Errorf("asked about a sequence that it has missed, it said: %v", err)
	}
}

func TestAProbeCountsOnlyVotersInTheTerm(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	n := r.nodes[leader]
	confirms := func(term uint64, witness string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		p := n.newReadIndex(ctx, term)
		confirmed := make(chan bool, 1)
		p.Confirm(witness, func(ok bool) { confirmed <- ok })
		<-ctx.Done()
		p.Close()
		return <-confirmed
	}
	term, voter := n.raft.CurrentTerm(), r.nodes[followers[0]].id
	r.until("the present term is confirmed", func() bool { return confirms(term, "") })
	if confirms(term-1, "") || confirms(term-1, voter) {
		t.Error("an earlier term was confirmed")
	}

	r.kill(followers[0])
	r.kill(followers[1])
	if confirms(term, "") || confirms(term, "a-nonvoter") || confirms(term, n.id) {
		t.Error("the term was confirmed without a second voter")
	}
	if !confirms(term, voter) {
		t.Error("a voter's forwarded batch did not count as its answer")
	}
}

func TestABusySequenceHasNoGaps(t *testing.T) {
	r := startRig(t, calm)
	const workers, each = 12, 100
	blocks := make(chan fsm.Block, workers*each)
	for worker := range workers {
		go func() {
			for range each {
				grant := &fsm.Grant{Name: "s", Size: 10}
				if err := r.nodes[worker%3].Do(t.Context(), grant); err != nil {
					t.Error(err)
				}
				blocks <- grant.Block
			}
		}()
	}
	seen := map[int64]bool{}
	for range workers * each {
		seen[(<-blocks).First] = true
	}
	for first := int64(1); first <= workers*each*10; first += 10 {
		if !seen[first] {
			t.Fatalf("no block starts at %d", first)
		}
	}
	if entries := r.nodes[0].raft.LastIndex(); entries > workers*each/2 {
		t.Errorf("%d grants took %d log entries", workers*each, entries)
	}
}

func TestOnlyThreeErrorsMeanNotAppended(t *testing.T) {
	for err, want := range map[error]transport.Fate{
		raft.ErrNotLeader:                    transport.NotApplied,
		raft.ErrEnqueueTimeout:               transport.NotApplied,
		raft.ErrLeadershipTransferInProgress: transport.NotApplied,
		raft.ErrLeadershipLost:               transport.Unknown,
		raft.ErrRaftShutdown:                 transport.Unknown,
		errors.New("anything else"):          transport.Unknown,
	} {
		if got := fateAfter(err); got != want {
			t.Errorf("%v: fate %d, want %d", err, got, want)
		}
	}
}

func TestWithoutAQuorumARequestFailsWithinFiveSeconds(t *testing.T) {
	r := startRig(t)
	leader, followers := r.roles()
	r.kill(followers[0]) // first, so that the survivor cannot be elected in between
	r.kill(leader)
	n := r.nodes[followers[1]]
	r.until("the survivor has no route", func() bool { return n.proposer.route.Load().submit == nil })

	start := time.Now()
	err := n.Do(t.Context(), &fsm.Grant{Name: "s"})
	// The second is allowance for a busy machine.
	if took := time.Since(start); !problem.Is(err, problem.NoQuorum) || took < 4*time.Second || took > 5*time.Second+time.Second {
		t.Errorf("after %v: %v", took, err)
	}
	if o := n.Overview(t.Context()); o.FailuresToSpare != -1 || len(o.Nodes) != 3 || len(o.Warnings) == 0 {
		t.Errorf("overview: %+v", o)
	}
}

func TestABatchFromAnotherTermIsNotServed(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	n, term := r.nodes[leader], r.nodes[leader].raft.CurrentTerm()
	for sent, want := range map[uint64]transport.Fate{term - 1: transport.NotApplied, term: transport.Answered, term + 1: transport.NotApplied} {
		got := transport.Unknown
		ping := transport.Request{Data: fsm.Encode(new(fsm.Ping)), Finish: func(fate transport.Fate, _ []byte) { got = fate }}
		if n.forwarded(r.nodes[followers[0]].id, sent, []transport.Request{ping}); got != want {
			t.Errorf("sent in term %d to the leader of %d: fate %d, want %d", sent, term, got, want)
		}
	}
}

func TestTheProbeFollowsTheMembership(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	r.add(calm)
	r.add(calm)
	r.ready()
	r.reserve(leader)
	for _, i := range []int{followers[1], 3, 4} {
		r.kill(i)
	}
	r.refuses(leader, 300*time.Millisecond) // though two of the first three voters are alive
	r.refuses(followers[0], 300*time.Millisecond)
}

type hangingFuture chan struct{}

func (f hangingFuture) Error() error { <-f; return nil }

func TestAHangingFutureHoldsNobodyUp(t *testing.T) {
	future := make(hangingFuture)
	defer close(future)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := wait.Future(ctx, future); fateAfter(err) != transport.Unknown || err == nil {
		t.Errorf("got %v", err)
	}
}
