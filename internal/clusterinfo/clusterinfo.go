// Package clusterinfo is what a node says about itself and its cluster. It stands
// apart from package cluster so that its readers need not link Raft.
package clusterinfo

import "github.com/ticketd/ticketd/fsm"

// Role is a node's part in its cluster.
type Role string

// The roles.
const (
	RoleLeader   Role = "leader"
	RoleVoter    Role = "voter"
	RoleNonvoter Role = "nonvoter"
	RoleWaiting  Role = "waiting" // in no cluster yet
	RoleRemoved  Role = "removed"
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
}

// Overview is the cluster as one node sees it.
type Overview struct {
	Nodes  []NodeInfo `json:"nodes"`
	Leader string     `json:"leader"`
	Voters int        `json:"voters"`
	// FailuresToSpare is negative if the live voters are no majority.
	FailuresToSpare int        `json:"failures_to_spare"`
	Warnings        []string   `json:"warnings"`
	Format          fsm.Format `json:"format"`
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
}
