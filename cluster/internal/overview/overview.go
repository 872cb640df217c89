// Package overview describes a cluster for its operator, from what one node knows.
package overview

import (
	"slices"

	"github.com/ticketd/ticketd/cluster/internal/ident"
	"github.com/ticketd/ticketd/cluster/internal/members"
	"github.com/ticketd/ticketd/cluster/internal/peers"
	"github.com/ticketd/ticketd/fsm"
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
	RoleStopped  Role = "stopped" // by itself, for a fault
)

// Health is whether a node answers.
type Health string

// The states of health.
const (
	Alive  Health = "alive"
	Failed Health = "failed"
	Left   Health = "left" // it was stopped gracefully
)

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

// Of describes the members, and the live nodes that may yet join. A node that is out of service describes only itself.
func Of(v peers.View, clocks peers.Clocks) Overview {
	own := v.Own()
	o := Overview{Format: own.Format}
	if own.Removed {
		o.Nodes = []NodeInfo{describe(v, peers.Member{ID: v.Self}, 0, clocks)}
		return o
	}
	shown := slices.Clone(v.Members)
	for _, present := range v.Present {
		if m := (peers.Member{ID: present.ID}); !v.Members.Has(m.ID) && v.Alive(m) && !v.Peers[m.ID].Expelled {
			shown = append(shown, m)
		}
	}
	newest := own.Applied
	for _, m := range v.Members {
		newest = max(newest, v.Peers[m.ID].Applied)
	}
	for _, m := range shown {
		o.Nodes = append(o.Nodes, describe(v, m, newest, clocks))
	}
	o.Leader = ident.NameOf(v.Leader)
	o.Voters = len(v.Members.Voters())
	o.FailuresToSpare = failuresToSpare(v)
	o.SurvivesZoneLoss = survivesZoneLoss(v)
	o.Warnings = warnings(v, o)
	return o
}

// RoleOf returns a node's role.
func RoleOf(v peers.View, id string) Role {
	switch p := v.Peers[id]; {
	case id == v.Self && p.Fault.Kind != "":
		return RoleStopped
	case id == v.Self && p.Removed:
		return RoleRemoved
	case id == v.Leader:
		return RoleLeader
	case v.Members.Voters().Has(id):
		return RoleVoter
	case v.Members.Has(id):
		return RoleNonvoter
	default:
		return RoleWaiting
	}
}

func describe(v peers.View, m peers.Member, newest uint64, clocks peers.Clocks) NodeInfo {
	p := v.Peers[m.ID]
	info := NodeInfo{
		Name: m.Name(), ID: m.ID, HTTPAddr: p.Gossip.HTTPAddr, GossipAddr: p.Gossip.GossipAddr, RaftAddr: p.Gossip.RaftAddr,
		Role: RoleOf(v, m.ID), Health: Failed,
		Lag: newest - min(p.Applied, newest), Version: p.Version, MaxFormat: p.MaxFormat, Zone: p.Zone,
	}
	info.ClockSkewMS, _ = clocks.Skew(m.ID)
	if info.RaftAddr == "" {
		_, info.RaftAddr = m.Address.Split()
	}
	if m.ID == v.Self || v.Alive(m) {
		info.Health = Alive
	} else if p.Left {
		info.Health = Left
	}
	if p.Heard.IsZero() {
		info.MaxFormat = v.Own().Format // or it would be no member
	}
	return info
}

// failuresToSpare counts only the voters that keep up and can read the archive.
// It is negative only if the live ones are no majority.
func failuresToSpare(v peers.View) int {
	live := v.Members.Voters().Where(v.Alive)
	spare := len(live) - v.Members.Quorum()
	if spare <= 0 {
		return spare
	}
	unfit := live.Where(func(m peers.Member) bool { return v.Peers[m.ID].Lags || cannotReadArchive(v, m) })
	return max(spare-len(unfit), 0)
}

// cannotReadArchive is false for the leader, whose trouble is one of the archive's own problems.
func cannotReadArchive(v peers.View, m peers.Member) bool {
	return m.ID != v.Leader && v.Peers[m.ID].ArchiveTrouble != nil
}

// survivesZoneLoss returns nil if a live voter has no zone, and so may be in any.
func survivesZoneLoss(v peers.View) *bool {
	byZone := members.VotesByZone(v)
	if len(byZone) == 0 || byZone[""] > 0 {
		return nil
	}
	var live, most int
	for _, votes := range byZone {
		live += votes
		most = max(most, votes)
	}
	return new(live-most >= v.Members.Quorum())
}
