package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/gossip"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

const (
	changeLimit = 10 * time.Second // for a removal or a transfer
	joinLimit   = 60 * time.Second // for a newcomer to catch up
)

// Add brings the node at a gossip address into the cluster, and waits until it
// has caught up and has its place.
func (n *Node) Add(ctx context.Context, gossipAddr string) (Overview, error) {
	if err := checkHostPort(gossipAddr); err != nil {
		return Overview{}, problem.New(problem.Invalid, "gossip_addr: %v", err)
	}
	if err := n.CatchUp(ctx); err != nil {
		return Overview{}, err
	}
	newcomer, err := n.meet(ctx, gossipAddr)
	if err != nil {
		return Overview{}, err
	}
	if err := n.invite(ctx, newcomer); err != nil {
		return Overview{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = 100 * time.Millisecond {
		n.peers.Refresh(ctx)
		if v := n.peers.View(); members.HasFinalRole(v, newcomer.ID) && v.Peers[newcomer.ID].CaughtUp {
			n.awaitMembers(ctx, consensus.Progress{Log: n.raft.LastIndex()})
			return n.LastOverview(), nil
		}
	}
	return Overview{}, problem.New(problem.OutcomeUnknown,
		"%s was invited but has not caught up yet; it goes on by itself, and `ticketd node list` shows how far it is",
		ident.NameOf(newcomer.ID))
}

// meet finds out who gossips at an address.
func (n *Node) meet(ctx context.Context, gossipAddr string) (gossip.Member, error) {
	addrs, err := n.gossip.Resolve(ctx, gossipAddr)
	seed := n.gossip.Join(ctx, gossipAddr)
	if err != nil || seed.Answered == 0 {
		return gossip.Member{}, problem.New(problem.Invalid,
			"no node answers at %q; start `ticketd server` there, with this cluster's key if it has one, "+
				"and give its --gossip-addr. A node that was removed must be wiped first", gossipAddr)
	}
	n.peers.Refresh(ctx)
	v := n.peers.View()
	for _, m := range v.Present {
		if slices.Contains(addrs, m.GossipAddr) && v.Alive(peers.Member{ID: m.ID}) {
			return m, nil
		}
	}
	return gossip.Member{}, problem.New(problem.Conflict,
		"the node at %q is in another cluster, advertises another address, or does not answer on its --raft-addr; "+
			"its log may say which", gossipAddr)
}

func (n *Node) invite(ctx context.Context, newcomer gossip.Member) error {
	if n.raft.Members().Has(newcomer.ID) {
		return nil
	}
	if n.state.Expelled(newcomer.ID) {
		return problem.New(problem.Conflict,
			"%s was removed; stop it, empty its data directory and start it again", ident.NameOf(newcomer.ID))
	}
	if err := members.Admissible(n.peers.View(), newcomer.ID); err != nil {
		return err
	}
	address := transport.NewAddress(newcomer.ID, newcomer.RaftAddr)
	res, err := n.control.call(ctx, address, request{Op: opInvite, Format: n.Format()}, 2*peers.PollTimeout)
	if err != nil {
		return problem.New(problem.OutcomeUnknown, "%s did not answer the invitation: %v; try again", ident.NameOf(newcomer.ID), err)
	}
	if res.Refusal != nil {
		return res.Refusal
	}
	return nil
}

// Remove takes a member out of the cluster, for good. Without force it refuses
// if the live voters would then be no majority.
func (n *Node) Remove(ctx context.Context, nameOrID string, force bool) (Overview, error) {
	// Ask by ID, so that a second try cannot remove a newcomer of the same name.
	if err := n.CatchUp(ctx); err != nil {
		return Overview{}, err
	}
	m, err := n.raft.Members().Find(nameOrID)
	if err != nil {
		return Overview{}, err
	}
	return n.askLeader(ctx, request{Op: opRemove, Target: m.ID, Force: force})
}

// Transfer makes a member the leader, or with no name, any but the present one.
func (n *Node) Transfer(ctx context.Context, nameOrID string) (Overview, error) {
	if err := n.Do(ctx, new(fsm.Ping)); err != nil {
		return Overview{}, err
	}
	return n.askLeader(ctx, request{Op: opTransfer, Target: nameOrID, Former: n.raft.LeaderID()})
}

// FinishUpgrade moves the cluster to the newest format that this release knows. After that no node can go
// back to an older release. It refuses while a member is older, or silent.
func (n *Node) FinishUpgrade(ctx context.Context) (Overview, error) {
	if err := n.CatchUp(ctx); err != nil {
		return Overview{}, err
	}
	return n.askLeader(ctx, request{Op: opFinish, Format: fsm.NewestFormat})
}

func (n *Node) askLeader(ctx context.Context, req request) (Overview, error) {
	ctx, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	var leader transport.Address
	for pause := time.Duration(0); wait.Sleep(ctx, pause); pause = 20 * time.Millisecond {
		// A node that has had itself removed knows no leader but the last.
		if address, _ := n.raft.LeaderWithID(); address != "" {
			leader = transport.Address(address)
		}
		if leader == "" {
			continue
		}
		res, err := n.control.call(ctx, leader, req, changeLimit/2)
		if err == nil && res.Refusal != nil {
			return Overview{}, res.Refusal
		}
		if err == nil && res.Overview != nil {
			return *res.Overview, nil
		}
	}
	return Overview{}, problem.New(problem.OutcomeUnknown,
		"the change has not taken effect within %v, but still may; see `ticketd node list`", changeLimit)
}
