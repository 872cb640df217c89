package cluster

import (
	"github.com/ticketd/ticketd/cluster/internal/standing"
)

// RedisNodes says where the cluster answers Redis clients, as far as one node knows.
// Each address is a host:port. Nodes that have no such port, or are stopping, are left out.
type RedisNodes struct {
	Leader string   // empty unless this node leads, or has a connection to the leader
	Self   string   // empty if this node has stopped serving, or is about to
	Others []string // the members that answer, the leader too if it is another
	// Lost are the members that do not answer, but only while this node has no way to a leader.
	// They may be serving without it.
	Lost []string
}

// RedisNodes asks nobody. changed is closed when the way to the leader has changed;
// the rest changes without notice, as nodes report to each other.
func (n *Node) RedisNodes() (nodes RedisNodes, changed <-chan struct{}) {
	route, leader := n.proposer.route.Load(), n.raft.LeaderID()
	if now := n.standing.Now(); now.Phase != standing.Leaving && now.Refusal == nil {
		nodes.Self = n.config.RESPAddr
	}
	if leader == n.id {
		nodes.Leader = nodes.Self
	}
	for _, m := range n.raft.Members().Without(n.id) {
		p := n.peers.Peer(m.ID)
		if p.RESPAddr == "" || p.Removed || p.Left {
			continue
		}
		// A dead leader's connection closes at once, long before a poll misses it.
		leads := m.ID == leader && route.submit != nil
		if leads {
			nodes.Leader = p.RESPAddr
		}
		if leads || p.Answers {
			nodes.Others = append(nodes.Others, p.RESPAddr)
		} else if route.submit == nil {
			nodes.Lost = append(nodes.Lost, p.RESPAddr)
		}
	}
	return nodes, route.changed
}
