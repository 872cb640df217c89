package cluster

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/overview"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/network"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/transport"
)

func TestADeadLeaderIsReplacedBeforeRaftWouldNotice(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	last := r.grant(leader)
	r.ready()
	start := time.Now()
	r.kill(leader)
	r.grantAbove(followers[0], last)
	if took := time.Since(start); took >= r.configs[0].ElectionTimeout {
		t.Errorf("the election took %v", took)
	}
}

func TestAStoppingLeaderHandsOverAndStaysAVoter(t *testing.T) {
	r := startRig(t, calm)
	leader, followers := r.roles()
	r.ready()
	id, n := r.nodes[leader].id, r.nodes[followers[0]]
	n.peers.Refresh(t.Context())
	r.nodes[leader].Drain()
	if r.nodes[leader].Ready(t.Context()) == nil {
		t.Error("a stopping node is ready")
	}
	last := r.grant(leader)
	r.stop(leader)
	r.grantAbove(followers[0], last)

	for _, info := range n.Overview(t.Context()).Nodes {
		if info.ID == id && (info.Role != RoleVoter || info.Health != overview.Left) {
			t.Errorf("the stopped node shows as %+v", info)
		}
	}
	if voters := n.raft.Members().Voters(); len(voters) != 3 {
		t.Errorf("the voters are %v", voters)
	}
}

func TestAllNodesReturnOnNewAddresses(t *testing.T) {
	r := startRig(t)
	last := r.grant(1)
	for i := range 3 {
		r.stop(i)
	}
	var seeds []string
	for _, i := range []int{2, 0, 1} {
		r.configs[i].RaftAddr, r.configs[i].GossipAddr, r.configs[i].Join = r.host+":0", r.host+":0", seeds
		r.start(i)
		seeds = append(seeds, r.configs[i].GossipAddr)
	}
	r.grantAbove(0, last)
	r.ready()

	// They remember the new addresses, and need no seed.
	for i, n := range r.nodes {
		r.until("the peers are stored", func() bool {
			stored := n.store.Identity().Peers
			return len(stored) == 2 && stored[0].Boot == 2 && stored[1].Boot == 2
		})
		r.configs[i].Join = nil
	}
	r.killAll()
	for i := range 3 {
		r.start(i)
	}
	r.grantAbove(1, last)
}

func TestANodeReturnsAfterTheLogWasCompacted(t *testing.T) {
	r := startRig(t, func(c *Config) { c.SnapshotEntries = 8 })
	_, followers := r.roles()
	away, other := followers[0], followers[1]
	left := r.nodes[away].raft.LastIndex()
	r.kill(away)
	var last fsm.Block
	r.until("the logs no longer reach back to the absent node", func() bool {
		last = r.grant(other)
		for _, n := range r.nodes {
			if n != nil {
				if first, _ := n.store.FirstIndex(); first <= left+64 {
					return false
				}
			}
		}
		return true
	})
	r.start(away)
	r.ready()

	r.killAll() // now all start from a snapshot
	for i := range 3 {
		r.start(i)
	}
	r.grantAbove(away, last)
}

func TestALeaderThatHasOnlyJustMetItsVotersGrantsALease(t *testing.T) {
	r := startRig(t, calm)
	r.do(0, &fsm.PutSnowflake{Name: "s", Definition: fsm.SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", EpochMS: 1735689600000, TickMS: 1, MaxTTLMS: 1000}})
	leader, _ := r.roles()
	n := r.nodes[leader]
	usual := n.proposer.route.Load()
	// The first answer is that of a leader which has not read its voters' clocks yet.
	unchecked := func(request transport.Request) {
		state := fsm.New()
		saved, index := n.state.Snapshot()
		testkit.Must(0, state.Restore(saved))(t)
		data, applied := state.Lead(fsm.Holder{}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, fsm.ParseAll(request.Data))
		result := applied(testkit.Must(state.Apply(index+1, data))(t))[0]
		if err := fsm.ReadResult(new(fsm.TakeLease), result); !says(err, fsm.ErrClockUnchecked.Error()) {
			t.Errorf("such a leader answers %v", err)
		}
		n.proposer.setRoute(usual.submit, usual.leadership)
		request.Finish(transport.Answered, result)
	}
	n.proposer.setRoute(unchecked, usual.leadership)
	if err := n.Do(t.Context(), &fsm.TakeLease{Name: "s", Nonce: "first"}); err != nil {
		t.Error(err)
	}
}

// Two nodes stand at once, and the winner dies while the loser is still a candidate.
// The loser is behind NAT, and cannot reach the address that it advertises.
func TestALosingCandidateForgetsALeaderThatDies(t *testing.T) {
	r := startRig(t)
	winner, followers := r.roles()
	loser, newest := followers[0], followers[1]
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(r.nodes[winner].id), Addr: []byte(r.nodes[winner].address)}
	r.kill(loser)
	last := r.grant(newest) // the loser lacks this, and so can win no election
	r.kill(newest)
	r.kill(winner)

	nat := new(withoutHairpin)
	r.configs[loser].Network = nat
	r.start(loser)
	n := r.nodes[loser]
	r.until("the candidate has heard from the winner", func() bool {
		standNow(n)
		heartbeat := &raft.AppendEntriesRequest{RPCHeader: header, Term: n.raft.CurrentTerm()}
		_ = n.elections.Transport.AppendEntries(raft.ServerID(n.id), raft.ServerAddress(n.address), heartbeat, new(raft.AppendEntriesResponse))
		return n.raft.State() == raft.Candidate && n.raft.LeaderID() != ""
	})
	nat.own.Store(new(r.configs[loser].RaftAddr))
	n.elections.Transport.(interface{ CloseStreams() }).CloseStreams()
	r.start(newest)
	r.grantAbove(newest, last)
}

type withoutHairpin struct {
	network.OS
	own atomic.Pointer[string]
}

func (n *withoutHairpin) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if own := n.own.Load(); own != nil && *own == addr {
		return nil, syscall.EHOSTUNREACH
	}
	return n.OS.Dial(ctx, addr)
}

// slowDNS answers only after its first name server has timed out.
type slowDNS struct{ network.OS }

func (n slowDNS) LookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if deadline, _ := ctx.Deadline(); host == "slow.test" {
		if time.Until(deadline) < 10*time.Second {
			return nil, context.DeadlineExceeded
		}
		host = "127.0.0.1"
	}
	return n.OS.LookUp(ctx, host)
}

func TestANodeWaitsForASlowLookUpOfItsOwnName(t *testing.T) {
	n, err := Open(Config{
		DataDir: t.TempDir(), Name: "n1", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0", Advertise: "slow.test",
		Network: slowDNS{}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	n.Close()
}
