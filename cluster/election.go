package cluster

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/transport"
)

// stagger is how long each voter gives the one before it to win an election.
func (n *Node) stagger() time.Duration { return n.config.ElectionTimeout / 12 }

// rank is this node's place in the line of voters that would replace a leader,
// or -1 if it is not one of them.
func (n *Node) rank(leader string) int {
	return slices.IndexFunc(n.members().voters().without(leader), func(m member) bool { return m.id == n.id })
}

// hasten starts an election without waiting for Raft's time-out, because the
// leader's process is known to be gone. Voters still check terms and logs, so
// the worst that a mistake can cost is a needless election.
func (n *Node) hasten(leader string, term uint64) {
	rank := n.rank(leader)
	if rank < 0 || !sleep(n.ctx, time.Duration(rank)*n.stagger()) {
		return
	}
	current := n.leaderID()
	replaced := current != "" && (current != leader || n.raft.CurrentTerm() != term)
	if !replaced && n.store.VotedIn() <= term {
		n.campaign()
	}
}

// campaign makes this node a candidate, by the message with which a leader hands over.
func (n *Node) campaign() {
	if n.raft.State() == raft.Follower {
		n.sendTimeoutNow(n.id, n.address)
	}
}

// sendTimeoutNow makes a node stand for election at once. If it fails, Raft's own
// time-out does the same a little later, or the present leader stays.
func (n *Node) sendTimeoutNow(id string, address transport.Address) {
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.id), Addr: []byte(n.address)}}
	_ = n.peerNet.TimeoutNow(raft.ServerID(id), raft.ServerAddress(address), &request, new(raft.TimeoutNowResponse))
}

// watchLeader makes Raft notice a silent leader on time. Raft looks only at
// random moments, so it takes up to three time-outs. This merely has it look;
// whether the leader is late, and the pre-vote that follows, are still up to Raft.
func (n *Node) watchLeader() {
	timeout := n.config.ElectionTimeout
	for wait := timeout; sleep(n.ctx, wait); {
		wait = timeout / 3
		leader := n.leaderID()
		if leader == "" || leader == n.id {
			continue
		}
		limit := timeout*4/3 + time.Duration(max(n.rank(leader), 0))*n.stagger()
		if left := limit - time.Since(n.raft.LastContact()); left > 0 {
			wait = left
			continue
		}
		// Raft looks at once when its time-out is shortened.
		usual := n.raft.ReloadableConfig()
		longer := usual
		longer.HeartbeatTimeout++
		longer.ElectionTimeout++
		if n.raft.ReloadConfig(longer) == nil {
			_ = n.raft.ReloadConfig(usual) // it was valid a moment ago
		}
	}
}
