package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/consensus"
	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/store"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/transport"
)

// The control channel carries health reports and operators' requests, as JSON.
// A request may arrive twice.

type controlOp string

const (
	opReport   controlOp = "report"
	opReach    controlOp = "reach"
	opInvite   controlOp = "invite"
	opRemove   controlOp = "remove"
	opTransfer controlOp = "transfer"
	opFinish   controlOp = "finish"

	opVouch          controlOp = "vouch"
	opReadArchive    controlOp = "read-archive"
	opTryArchive     controlOp = "try-archive"
	opEnableArchive  controlOp = "enable-archive"
	opDisableArchive controlOp = "disable-archive"
)

type request struct {
	Op      controlOp `json:"op"`
	Cluster string    `json:"cluster"` // the sender's

	Report *peers.Report      `json:"report,omitempty"`
	Goal   consensus.Progress `json:"goal,omitzero"`
	Target string             `json:"target,omitempty"` // a member's name or ID, or an object in the archive
	Force  bool               `json:"force,omitempty"`
	Former string             `json:"former,omitempty"` // the leader that a transfer is to replace
	Term   uint64             `json:"term,omitempty"`   // in which the sender was elected
	// Unclaimed is as in a report. A voter stores these before it vouches, since their runs may go on to follow the sender.
	Unclaimed map[string]peers.Start `json:"unclaimed,omitempty"`
	// JournalSince is the entry at which the sender's cluster last began to keep a journal.
	JournalSince uint64 `json:"journal_since,omitempty"`
	// Format is that of the sender's cluster in an invitation, or the one to finish an upgrade at.
	Format fsm.Format `json:"format,omitempty"`
}

type response struct {
	Refusal  *problem.Error `json:"refusal,omitempty"`
	Again    bool           `json:"again,omitempty"`   // ask whoever leads in a moment
	Vouched  bool           `json:"vouched,omitempty"` // it voted for the sender, and has kept running
	Clean    bool           `json:"clean,omitempty"`   // it voted for the sender, and has not crashed
	Report   *peers.Report  `json:"report,omitempty"`
	Overview *Overview      `json:"overview,omitempty"`

	// A voter adds these from its identity. Together, the electors' show whether one of them is an old copy.
	Voter          string            `json:"voter,omitempty"`
	CaughtUpBoot   uint64            `json:"caught_up_boot,omitempty"`
	UnclaimedBoots map[string]uint64 `json:"unclaimed_boots,omitempty"`
}

func refuse(err error) response { return response{Refusal: problem.From(err)} }

// control makes calls on the control channel.
type control struct {
	*transport.Caller
	store *store.Store
}

// call asks a node, which may be this one. An error means that it did not answer.
func (c *control) call(ctx context.Context, to transport.Address, req request, timeout time.Duration) (response, error) {
	var res response
	req.Cluster = c.store.Identity().Cluster
	data, err := json.Marshal(req)
	if err == nil {
		data, err = c.Call(ctx, to, data, timeout)
	}
	if err == nil {
		err = json.Unmarshal(data, &res)
	}
	return res, err
}

// stores reports whether a node has, or within a moment gets, the log up to an index.
func (c *control) stores(ctx context.Context, m peers.Member, index uint64) bool {
	res, err := c.call(ctx, m.Address, request{Op: opReach, Goal: consensus.Progress{Log: index}}, 2*spreadLimit)
	return err == nil && !res.Again && res.Refusal == nil
}

func (n *Node) answerControl(from string, data []byte) []byte {
	var req request
	res := refuse(problem.New(problem.Invalid, "the node %s cannot read the request", ident.NameOf(n.id)))
	if err := json.Unmarshal(data, &req); err == nil {
		res = n.answer(from, req)
	}
	data, _ = json.Marshal(res) // it holds nothing that can fail
	return data
}

func (n *Node) answer(from string, req request) response {
	switch {
	case req.Op == opReport && req.Report != nil:
		n.health.hear(from, *req.Report)
		return response{Report: n.health.report(from)}
	case req.Op == opInvite:
		if err := n.discovery.adopt(req.Cluster, req.Format); err != nil {
			return refuse(err)
		}
		return response{}
	case req.Cluster == "" || req.Cluster != n.clusterID():
		return refuse(problem.New(problem.Conflict, "the node %s is in another cluster", ident.NameOf(n.id)))
	case req.Op == opReach:
		ctx, cancel := context.WithTimeout(n.ctx, spreadLimit)
		defer cancel()
		return response{Again: !n.raft.Reach(ctx, req.Goal)}
	case req.Op == opRemove || req.Op == opTransfer || req.Op == opFinish:
		return n.answerChange(req)
	case req.Op == opVouch:
		n.health.trace.Keep(req.Unclaimed)
		return n.electors.vouch(from, req)
	case req.Op == opReadArchive || req.Op == opTryArchive || req.Op == opEnableArchive || req.Op == opDisableArchive:
		return n.answerArchive(req)
	default:
		return refuse(problem.New(problem.Invalid, "the node %s does not know the request %.40q; upgrade it", ident.NameOf(n.id), req.Op))
	}
}

// answerChange answers an operator at the leader, once the other nodes have the change too.
func (n *Node) answerChange(req request) response {
	err := n.membership.request(req)
	if errors.Is(err, errAgain) {
		return response{Again: true}
	} else if err != nil {
		return refuse(err)
	}
	n.peers.Refresh(n.ctx) // this tells a node of its removal, and the others of a new format
	n.awaitMembers(n.ctx, consensus.Progress{Log: n.raft.LastIndex()})
	return response{Overview: new(n.LastOverview())}
}
