package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/version"
)

// Role is a node's part in its cluster.
type Role string

// The roles.
const (
	RoleLeader   Role = "leader"
	RoleVoter    Role = "voter"
	RoleNonvoter Role = "nonvoter"
	RoleWaiting  Role = "waiting" // in no cluster yet
	RoleRemoved  Role = "removed"
	RoleStopped  Role = "stopped" // by itself, for a Fault
)

// Health is whether a node answers.
type Health string

// The states of health.
const (
	Alive  Health = "alive"
	Failed Health = "failed"
	Left   Health = "left" // it was stopped gracefully
)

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

	Fault       Fault  `json:"fault,omitempty"`
	FaultDetail string `json:"fault_detail,omitempty"`
}

// Overview is the cluster as one node sees it.
type Overview struct {
	Nodes  []NodeInfo `json:"nodes"`
	Leader string     `json:"leader"`
	Voters int        `json:"voters"`
	// FailuresToSpare leaves out voters that lag. It is negative if the live voters are no majority.
	FailuresToSpare int        `json:"failures_to_spare"`
	Warnings        []string   `json:"warnings"`
	Format          fsm.Format `json:"format"`
	// SurvivesZoneLoss is whether the live voters would be a majority without any one zone. It is nil unless each has a zone.
	SurvivesZoneLoss *bool `json:"survives_zone_loss,omitempty"`
}

// NodeInfo is one node in an Overview.
type NodeInfo struct {
	Name        string     `json:"name"`
	ID          string     `json:"id"`
	HTTPAddr    string     `json:"http_addr"`
	GossipAddr  string     `json:"gossip_addr"`
	RaftAddr    string     `json:"raft_addr"`
	Role        Role       `json:"role"`
	Health      Health     `json:"health"`
	Lag         uint64     `json:"lag"`           // in log entries, when it last answered
	ClockSkewMS int64      `json:"clock_skew_ms"` // ahead of the voters' median; 0 if not measured
	Version     string     `json:"version"`
	MaxFormat   fsm.Format `json:"max_format"` // the newest format that its version knows
	Zone        string     `json:"zone,omitempty"`
}

// warnSkewMS is the clock skew from which the overview warns.
const warnSkewMS = 1000

// Status needs no leader.
func (n *Node) Status() Status {
	leader, fault := n.leaderID(), n.ownFault()
	return Status{
		Name: nameOf(n.id), ID: n.id, ClusterID: n.clusterID(), Role: n.health.role(n.id, n.members(), leader), Leader: nameOf(leader),
		Term: n.raft.CurrentTerm(), AppliedIndex: n.raft.AppliedIndex(), Version: version.String(), Drill: n.Drill(),
		Fault: Fault(fault.Kind), FaultDetail: fault.Detail,
	}
}

func (h *health) role(id string, all members, leader string) Role {
	switch {
	case id == h.id && h.fault.Load() != nil:
		return RoleStopped
	case id == h.id && h.removed.Load():
		return RoleRemoved
	case id == leader:
		return RoleLeader
	case all.voters().has(id):
		return RoleVoter
	case all.has(id):
		return RoleNonvoter
	default:
		return RoleWaiting
	}
}

// Overview asks every node how it is. It needs no leader.
func (n *Node) Overview(ctx context.Context) Overview {
	n.health.refresh(ctx)
	return n.LastOverview()
}

// LastOverview is an Overview that asks nobody. It is up to a second or two old.
func (n *Node) LastOverview() Overview { return n.health.overview() }

func (h *health) overview() Overview {
	all, leader, clocks := h.members(), h.leaderID(), h.clocks()
	if h.removed.Load() {
		return Overview{Nodes: []NodeInfo{h.describe(member{id: h.id}, h.role(h.id, all, leader), 0, clocks)}, Warnings: []string{h.Serving().Error()}, Format: h.Format()}
	}
	shown := slices.Clone(all)
	for _, id := range h.sees() {
		if m := (member{id: id}); !all.has(id) && h.alive(m) && !h.state.Expelled(id) {
			shown = append(shown, m)
		}
	}
	newest := h.raft.AppliedIndex()
	for _, m := range all {
		newest = max(newest, h.peer(m.id).Applied)
	}

	voters := all.voters()
	o := Overview{Format: h.Format(), Leader: nameOf(leader), Voters: len(voters), FailuresToSpare: h.failuresToSpare(all)}
	for _, m := range shown {
		o.Nodes = append(o.Nodes, h.describe(m, h.role(m.id, all, leader), newest, clocks))
	}
	o.SurvivesZoneLoss = h.survivesZoneLoss()
	o.Warnings = append(warnings(o), slices.Concat(h.faultWarnings(all), h.reachWarnings(), h.nonvoterWarnings(all))...)
	o.Warnings = slices.Concat(o.Warnings, h.fitnessWarnings(all), h.pace.warnings())
	o.Warnings = slices.Insert(o.Warnings, 0, h.archiveProblems()...)
	if rivalry := h.rivalry.Load(); rivalry != nil {
		o.Warnings = slices.Insert(o.Warnings, 0, rivalry.Error())
	}
	if identity := h.store.Identity(); isDrill(identity.Cluster) {
		o.Warnings = slices.Insert(o.Warnings, 0, drillWarning)
	} else if identity.Probation {
		o.Warnings = slices.Insert(o.Warnings, 0, probationWarning)
	}
	return o
}

func (h *health) describe(m member, role Role, newest uint64, clocks clocks) NodeInfo {
	known, _ := h.gossip.Find(m.id)
	info := NodeInfo{Name: nameOf(m.id), ID: m.id, HTTPAddr: known.HTTPAddr, GossipAddr: known.GossipAddr, RaftAddr: known.RaftAddr, Role: role, Health: Failed}
	if info.RaftAddr == "" {
		_, info.RaftAddr = m.address.Split()
	}
	p := h.peer(m.id)
	if m.id == h.id {
		p.Applied, p.Version = h.raft.AppliedIndex(), version.String()
	}
	if h.alive(m) {
		info.Health = Alive
	} else if p.leftBoot > 0 && p.leftBoot >= max(p.Boot, known.Boot) {
		info.Health = Left
	}
	info.Lag, info.Version, info.Zone = newest-min(p.Applied, newest), p.Version, h.placement(m.id).Zone
	if info.MaxFormat = h.maxFormat(m.id); p.heard.IsZero() {
		info.MaxFormat = max(info.MaxFormat, h.Format()) // or it would be no member
	}
	if skew, ok := clocks.skew(m.id); ok {
		info.ClockSkewMS = skew
	}
	return info
}

func warnings(o Overview) []string {
	warnings := []string{}
	var missing []string
	for _, node := range o.Nodes {
		if node.Health != Alive {
			missing = append(missing, node.Name)
		}
		if node.ClockSkewMS >= warnSkewMS || node.ClockSkewMS <= -warnSkewMS {
			warnings = append(warnings, fmt.Sprintf("the clock of %s is %+d ms from the voters' median", node.Name, node.ClockSkewMS))
		}
	}
	switch {
	case o.Voters == 0:
		return append(warnings, "this node is in no cluster yet")
	case o.FailuresToSpare < 0:
		warnings = append(warnings, "the live voters are no majority, so nothing can be granted; missing: "+strings.Join(missing, ", "))
	case len(missing) > 0:
		warnings = append(warnings, "missing: "+strings.Join(missing, ", "))
	}
	if o.Voters%2 == 0 {
		warnings = append(warnings, fmt.Sprintf("%d voters survive no more failures than %d; add a node or remove one", o.Voters, o.Voters-1))
	}
	return append(warnings, upgradeWarnings(o)...)
}
