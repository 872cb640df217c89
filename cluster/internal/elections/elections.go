// Package elections has a leader replaced sooner than Raft would: one that is dead or silent, and one that should hand over.
// It also lengthens the election time-out where no election could succeed within it.
package elections

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/transport"
)

// Config is what the elections need of their node.
type Config struct {
	Self    transport.Address
	Timeout time.Duration // --election-timeout
	Logs    *logs.Logs
	Store   *store.Store
	Raft    *consensus.Raft
	Peers   *peers.Poller
	Probes  *transport.Caller
	// RoundTrip returns how long a node takes to answer, and whether that figure is sure.
	RoundTrip func(id string) (time.Duration, bool)
	// Stores reports whether a node has, or within a moment gets, the log up to an index.
	Stores func(ctx context.Context, m peers.Member, index uint64) bool
}

// Elections is one node's part in replacing leaders.
type Elections struct {
	Config
	// Transport is Raft's. It is made later, since it asks the Pace.
	Transport raft.Transport
	Pace      *Pace
	// LogTurn is held while an entry is written, or the lead is handed over.
	LogTurn chan struct{}

	ctx     context.Context
	running *sync.WaitGroup
	id      string
}

// New returns elections that last as long as ctx, and count their goroutines in running.
func New(ctx context.Context, running *sync.WaitGroup, config Config) *Elections {
	id, _ := config.Self.Split()
	return &Elections{
		Config: config, Pace: &Pace{least: config.Timeout}, LogTurn: make(chan struct{}, 1),
		ctx: ctx, running: running, id: id,
	}
}

// Watch starts to watch the network, the leader and this node's disk.
func (e *Elections) Watch() {
	e.running.Go(e.keepPace)
	e.running.Go(e.watchLeader)
	e.running.Go(e.watchDisk)
}

// stagger is how long each voter gives the one before it to win an election, on a near network.
func (e *Elections) stagger() time.Duration { return e.Timeout / 12 }

// rank is this node's position in the order in which voters stand for election when
// a leader is lost, or -1 if it is no voter.
func (e *Elections) rank(leader string) int {
	return slices.IndexFunc(e.Raft.Members().Voters().Without(leader), func(m peers.Member) bool { return m.ID == e.id })
}

// StandEarly starts an election without waiting for Raft's time-out, because the
// leader's process is known to be gone. Voters still check terms and logs, so
// the worst that a mistake can cost is a needless election.
func (e *Elections) StandEarly(leader string, term uint64) {
	// No pre-vote keeps these elections apart, so each voter waits until the one before it has connected and asked.
	roundTrip, _ := e.roundTripToMajority(e.Raft.Members(), leader)
	rank, turn := e.rank(leader), max(e.stagger(), (roundTripsPerTimeout-1)*roundTrip)
	if rank < 0 || !wait.Sleep(e.ctx, time.Duration(rank)*turn) {
		return
	}
	current := e.Raft.LeaderID()
	replaced := current != "" && (current != leader || e.Raft.CurrentTerm() != term)
	if votedIn, _ := e.Store.Vote(); !replaced && votedIn <= term {
		e.Campaign()
	}
}

// Campaign makes this node a candidate, by the message with which a leader hands over.
func (e *Elections) Campaign() {
	if e.Raft.State() == raft.Follower {
		e.sendTimeoutNow(e.id, e.Self)
	}
}

// sendTimeoutNow makes a node stand for election at once. If it fails, Raft's own
// time-out does the same a little later, or the present leader stays.
func (e *Elections) sendTimeoutNow(id string, address transport.Address) {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(e.id), Addr: []byte(e.Self)}
	request := raft.TimeoutNowRequest{RPCHeader: header}
	_ = e.Transport.TimeoutNow(raft.ServerID(id), raft.ServerAddress(address), &request, new(raft.TimeoutNowResponse))
}

// watchLeader makes Raft notice a silent leader on time. Raft checks the last
// heartbeat only at random moments, which can take three time-outs. This triggers the
// check; its verdict, and the pre-vote that follows, are still up to Raft.
func (e *Elections) watchLeader() {
	for pause := e.Pace.Timeout(); wait.Sleep(e.ctx, pause); {
		timeout := e.Pace.Timeout()
		pause = e.Timeout / 3
		leader := e.Raft.LeaderID()
		if leader == "" || leader == e.id {
			continue
		}
		limit := timeout*4/3 + time.Duration(max(e.rank(leader), 0))*e.stagger()
		if left := limit - time.Since(e.Raft.LastContact()); left > 0 {
			pause = min(left, e.Timeout*4/3) // the time-out may shrink meanwhile
			continue
		}
		if e.Raft.State() == raft.Candidate {
			// One that was told to stand, and lost, stays a candidate for a while under the
			// winner. If that dies meanwhile, Raft would refuse every vote in its name, for good.
			e.sendTimeoutNow(e.id, e.Self) // it forgets the leader
			continue
		}
		// Raft checks at once when its time-out is shortened.
		e.Raft.Reconfigure(
			func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = timeout+1, timeout+1 },
			func(c *raft.ReloadableConfig) {
				c.HeartbeatTimeout, c.ElectionTimeout = e.Pace.Timeout(), e.Pace.Timeout()
			},
		)
	}
}
