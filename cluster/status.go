package cluster

import (
	"cmp"
	"context"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/overview"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/cluster/internal/standing"
	"github.com/ticketd/ticketd/fsm"
)

// These describe a cluster to its operator.
type (
	Overview = overview.Overview
	NodeInfo = overview.NodeInfo
	Role     = overview.Role
)

// The roles of a node, and the health of one that answers.
const (
	RoleLeader   = overview.RoleLeader
	RoleVoter    = overview.RoleVoter
	RoleNonvoter = overview.RoleNonvoter
	RoleWaiting  = overview.RoleWaiting
	RoleRemoved  = overview.RoleRemoved
	Alive        = overview.Alive
)

// The faults for which a node stops itself.
const (
	FaultCopied     = standing.Copied
	FaultRolledBack = standing.RolledBack
	FaultDiverged   = standing.Diverged
)

const drillWarning = "this cluster is a drill: the real cluster may issue the same IDs, so use none of them"

const noArchiveWarning = "the cluster has no archive, so after a disaster a restore must guess how far it had come; " +
	"give every node --archive and see `ticketd archive status`, or --no-archive to do without"

// Status is what a node knows about itself.
type Status struct {
	Name         string `json:"name"`
	ID           string `json:"id"`
	ClusterID    string `json:"cluster_id"`
	Role         Role   `json:"role"`
	Leader       string `json:"leader"` // its name; empty if there is none
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
	Version      string `json:"version"`
	Drill        bool   `json:"drill,omitempty"` // the cluster was restored for practice

	Fault       string `json:"fault,omitempty"`
	FaultDetail string `json:"fault_detail,omitempty"`
}

// Status needs no leader.
func (n *Node) Status() Status {
	v := n.peers.View()
	own := v.Own()
	return Status{
		Name: ident.NameOf(n.id), ID: n.id, ClusterID: own.Cluster, Role: overview.RoleOf(v, n.id), Leader: ident.NameOf(v.Leader),
		Term: n.raft.CurrentTerm(), AppliedIndex: own.Applied, Version: own.Version, Drill: ident.IsDrill(own.Cluster),
		Fault: own.Fault.Kind, FaultDetail: own.Fault.Detail,
	}
}

// Overview asks every node how it is. It needs no leader.
func (n *Node) Overview(ctx context.Context) Overview {
	n.peers.Refresh(ctx)
	return n.LastOverview()
}

// LastOverview is an Overview that asks nobody. It is up to a second or two old.
func (n *Node) LastOverview() Overview {
	v := n.peers.View()
	o, now := overview.Of(v, n.peers.Clocks()), n.standing.Now()
	first := []string{}
	if now.Refusal != nil {
		first = append(first, now.Refusal.Error())
	}
	if now.Votes() {
		if n.Drill() {
			first = append(first, drillWarning)
		} else if n.store.Identity().Probation {
			first = append(first, standing.ProbationWarning)
		}
		first = append(first, n.archiveProblems()...)
		if n.lacksArchive(v) {
			o.Warnings = append(o.Warnings, noArchiveWarning)
		}
		o.Warnings = append(o.Warnings, n.elections.Pace.Warnings()...)
		o.Warnings = append(o.Warnings, n.State().QuotaWarnings(n.Limits())...)
	}
	o.Warnings = append(first, o.Warnings...)
	return o
}

// lacksArchive reports whether the cluster has no archive, and its leader was not told to do without.
func (n *Node) lacksArchive(v peers.View) bool {
	mode := n.state.Archive().Mode
	without := mode == fsm.ArchiveDisabled || mode == fsm.ArchiveUnused && !n.config.Archive.given()
	return without && v.Members.Has(n.id) && !n.Drill() && !v.Peers[cmp.Or(v.Leader, n.id)].NoArchive
}
