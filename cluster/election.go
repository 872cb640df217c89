package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/transport"
)

// elections has a leader replaced sooner than Raft would: one that is dead or
// silent (this file), and one that should hand over (transfer.go).
type elections struct {
	ctx     context.Context
	running *sync.WaitGroup
	id      string
	address transport.Address
	config  *Config
	logs    *logs.Logs
	store   *store.Store
	raft    *consensus
	peerNet raft.Transport
	control *control
	probes  *transport.Caller
	peers   *peers.Poller

	pace    *pace
	logTurn chan struct{} // held while an entry is written, or the lead is handed over
}

// stagger is how long each voter gives the one before it to win an election. That one
// must first connect to the others, and its request must reach them.
func (e *elections) stagger(leader string) time.Duration {
	return max(e.config.ElectionTimeout/12, (roundTripsPerTimeout-1)*e.roundTripToMajority(leader))
}

// rank is this node's position in the order in which voters stand for election when
// a leader is lost, or -1 if it is no voter.
func (e *elections) rank(leader string) int {
	return slices.IndexFunc(e.raft.Members().Voters().Without(leader), func(m peers.Member) bool { return m.ID == e.id })
}

// standEarly starts an election without waiting for Raft's time-out, because the
// leader's process is known to be gone. Voters still check terms and logs, so
// the worst that a mistake can cost is a needless election.
func (e *elections) standEarly(leader string, term uint64) {
	rank := e.rank(leader)
	if rank < 0 || !wait.Sleep(e.ctx, time.Duration(rank)*e.stagger(leader)) {
		return
	}
	current := e.raft.LeaderID()
	replaced := current != "" && (current != leader || e.raft.CurrentTerm() != term)
	if votedIn, _ := e.store.Vote(); !replaced && votedIn <= term {
		e.campaign()
	}
}

// campaign makes this node a candidate, by the message with which a leader hands over.
func (e *elections) campaign() {
	if e.raft.State() == raft.Follower {
		e.sendTimeoutNow(e.id, e.address)
	}
}

// sendTimeoutNow makes a node stand for election at once. If it fails, Raft's own
// time-out does the same a little later, or the present leader stays.
func (e *elections) sendTimeoutNow(id string, address transport.Address) {
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(e.id), Addr: []byte(e.address)}}
	_ = e.peerNet.TimeoutNow(raft.ServerID(id), raft.ServerAddress(address), &request, new(raft.TimeoutNowResponse))
}

// watchLeader makes Raft notice a silent leader on time. Raft checks the last
// heartbeat only at random moments, which can take three time-outs. This triggers the
// check; its verdict, and the pre-vote that follows, are still up to Raft.
func (e *elections) watchLeader() {
	for pause := e.pace.timeout(); wait.Sleep(e.ctx, pause); {
		timeout := e.pace.timeout()
		pause = e.config.ElectionTimeout / 3
		leader := e.raft.LeaderID()
		if leader == "" || leader == e.id {
			continue
		}
		limit := timeout*4/3 + time.Duration(max(e.rank(leader), 0))*e.stagger(leader)
		if left := limit - time.Since(e.raft.LastContact()); left > 0 {
			pause = min(left, e.config.ElectionTimeout*4/3) // the time-out may shrink meanwhile
			continue
		}
		if e.raft.State() == raft.Candidate {
			// One that was told to stand, and lost, stays a candidate for a while under the
			// winner. If that dies meanwhile, Raft would refuse every vote in its name, for good.
			e.sendTimeoutNow(e.id, e.address) // it forgets the leader
			continue
		}
		// Raft checks at once when its time-out is shortened.
		e.raft.reconfigure(
			func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = timeout+1, timeout+1 },
			func(c *raft.ReloadableConfig) {
				c.HeartbeatTimeout, c.ElectionTimeout = e.pace.timeout(), e.pace.timeout()
			},
		)
	}
}
