package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/elections"
	"github.com/ticketd/ticketd/cluster/internal/logs"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	reconcileInterval = 100 * time.Millisecond
	// offerPause lies between the tries of a leader with --nonvoter to hand over. One that fails holds up the log.
	offerPause = 10 * time.Second
)

// errAgain tells an operator's node to ask whoever leads in a moment.
var errAgain = errors.New("this node has lost the lead")

// membership carries out the leader's changes to who is a member. One goroutine makes every
// change, so only one is under way at a time.
type membership struct {
	config    *Config
	logs      *logs.Logs
	standing  *standing.Keeper
	state     *fsm.State
	store     *store.Store
	raft      *consensus.Raft
	peers     *peers.Poller
	elections *elections.Elections
	proposer  *proposer

	changes     chan change
	offeredLead time.Time // when this node last tried to hand over because of its --nonvoter
}

// A change is an operator's request on its way to manage.
type change struct {
	request
	done chan error
}

// request has the leader remove a node, hand over or finish an upgrade.
func (ms *membership) request(req request) error {
	l := ms.proposer.route.Load().leadership
	if l == nil {
		return errAgain
	}
	c := change{req, make(chan error, 1)}
	select {
	case ms.changes <- c:
		return <-c.done
	case <-l.ctx.Done():
		return errAgain
	}
}

// manage makes the changes for as long as a leadership lasts.
func (ms *membership) manage(l *leadership) {
	planner := members.Planner{PromoteAfter: ms.config.PromoteAfter}
	for {
		select {
		case c := <-ms.changes:
			ms.peers.Refresh(l.ctx)
			switch v := ms.peers.View(); c.Op {
			case opRemove:
				c.done <- ms.remove(l, v, c.request)
			case opFinish:
				c.done <- ms.finishUpgrade(l, v, c.Format)
			default:
				c.done <- ms.transfer(l, v, c.request)
			}
		case <-time.After(reconcileInterval):
			ms.reconcile(l, &planner)
		case <-l.ctx.Done():
			return
		}
	}
}

// reconcile takes the planner's next steps.
func (ms *membership) reconcile(l *leadership, planner *members.Planner) {
	// It may only now have found a rival, or heard which format the founders chose; see Node.serveAsLeader.
	if !ms.standing.Now().Leads() || ms.store.Format() > ms.state.Format() {
		l.end()
		return
	}
	v := ms.peers.View()
	steps, refusals := planner.Next(v)
	for _, refusal := range refusals {
		ms.logs.Warn(refusal.Error())
	}
	for _, step := range steps {
		if err := ms.take(l, step); err != nil {
			return
		}
	}
	// Its successor demotes it; with none, it must go on.
	targets := members.Successors(v)
	if len(steps) == 0 && v.Own().Nonvoter && len(targets) > 0 && time.Since(ms.offeredLead) >= offerPause {
		_ = l.handOver(ms.elections, targets)
		ms.offeredLead = time.Now()
	}
}

// take changes Raft's configuration. If that fails it is not known who the voters are, so the leadership ends.
func (ms *membership) take(l *leadership, step members.Step) error {
	id, address := raft.ServerID(step.Member.ID), raft.ServerAddress(step.Member.Address)
	var future raft.Future
	switch step.Action {
	case members.Admit:
		future = ms.raft.AddNonvoter(id, address, 0, enqueueTimeout)
	case members.Promote:
		future = ms.raft.AddVoter(id, address, 0, enqueueTimeout)
	case members.Demote:
		ms.config.Logger.Warn("taking the vote from " + step.Member.Name() + ", " + step.Reason)
		future = ms.raft.DemoteVoter(id, 0, enqueueTimeout)
	case members.Expel:
		// The state notes the removal first, so that no leader lets the node back in.
		if err := ms.proposer.do(l.ctx, &fsm.Expel{ID: step.Member.ID}); err != nil {
			return errAgain
		}
		future = ms.raft.RemoveServer(id, 0, enqueueTimeout)
	}
	if err := wait.Future(l.ctx, future); err != nil {
		l.end()
		return errAgain
	}
	l.readIndex.SetVoters(ms.raft.Members())
	rememberMembers(ms.store, ms.peers.View())
	ms.config.Logger.Info(string(step.Action), "id", step.Member.ID)
	return nil
}

func (ms *membership) remove(l *leadership, v peers.View, req request) error {
	m, err := v.Members.Find(req.Target)
	if err != nil && ms.state.Expelled(req.Target) {
		return nil // by an earlier try of this request
	} else if err != nil {
		return err
	}
	if err := members.Removable(v, m, req.Force); err != nil {
		return err
	}
	if m.ID == v.Self {
		return ms.transfer(l, v, request{Former: v.Self}) // its successor will be asked to remove it
	}
	return ms.take(l, members.Step{Action: members.Expel, Member: m})
}

// finishUpgrade runs where membership is changed, so no node can join meanwhile.
func (ms *membership) finishUpgrade(l *leadership, v peers.View, format fsm.Format) error {
	if ms.state.Format() >= format {
		return nil
	}
	if err := members.CheckUpgraded(v, format); err != nil {
		return err
	}
	if err := ms.proposer.do(l.ctx, &fsm.RaiseFormat{To: format}); err != nil {
		return errAgain
	}
	return nil
}

// transfer answers an operator's request for another leader.
func (ms *membership) transfer(l *leadership, v peers.View, req request) error {
	targets := members.Successors(v)
	if req.Target != "" {
		target, err := v.Members.Find(req.Target)
		if err != nil || target.ID == v.Self {
			return err
		}
		if !targets.Has(target.ID) {
			return problem.New(problem.Conflict,
				"%s cannot lead: it is not a live voter that has caught up; see `ticketd node list`", target.Name())
		}
		targets = peers.Members{target}
	} else if req.Former != v.Self {
		return nil
	}
	// A second try tells a node that is stuck from one that was busy.
	err := l.handOver(ms.elections, slices.Concat(targets, targets))
	if err != nil && ms.raft.Leads(l.term) {
		return err
	}
	return errAgain // whoever leads next says whether it is done
}
