package cluster

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/internal/problem"
)

func (r *reign) transfer(req request) response {
	n := r.node
	heir, ok := n.heir()
	if req.Target != "" {
		var err error
		if heir, err = n.members().find(req.Target); err != nil {
			return refuse(err)
		}
		if heir.id == n.id {
			return r.done()
		}
		if !n.canLead(heir) {
			return refuse(problem.New(problem.Conflict, "%s cannot lead: it is not a live voter that has caught up; see `ticketd node list`", nameOf(heir.id)))
		}
	} else if req.Former != n.id {
		return r.done()
	} else if !ok {
		return refuse(problem.New(problem.Conflict, "no other voter is alive and caught up, so none can take over; see `ticketd node list`"))
	}
	_ = n.handOver(n.ctx, heir) // either way, whoever leads next is asked again
	return response{Again: true}
}

func (n *Node) canLead(m member) bool {
	p := n.survey.peer(m.id)
	return m.voter && p.caughtUp && !p.Leaving && p.leftBoot != p.Boot && !n.state.Expelled(m.id)
}

// heir returns a voter that could take over. Raft's own choice may be a dead one.
func (n *Node) heir() (member, bool) {
	if able := n.members().without(n.id).where(n.canLead); len(able) > 0 {
		return able[0], true
	}
	return member{}, false
}

func (n *Node) handOver(ctx context.Context, heir member) error {
	ctx, cancel := context.WithTimeout(ctx, 3*n.config.ElectionTimeout)
	defer cancel()
	return await(ctx, n.raft.LeadershipTransferToServer(raft.ServerID(heir.id), raft.ServerAddress(heir.address)))
}
