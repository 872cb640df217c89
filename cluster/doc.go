// Package cluster makes a process one node of a cluster: it keeps the log on
// disk, finds the other nodes, and runs commands wherever the leader is.
//
// A Node owns Raft, the state, the data directory and the connections, and hands each of these parts
// only what it needs. No part knows the Node, and each uses only parts that stand above it here:
//
//	electors    say whether the disks that elected a leader can be trusted (electors.go)
//	discovery   finds peers, and joins or founds a cluster (discover.go)
//	health      writes this node's reports, and acts on its peers' (health.go)
//	leadership  serves commands from memory or through the log, within one term (leadership.go)
//	proposer    takes a command to the leader (propose.go)
//	membership  carries out the leader's changes to who is a member (membership.go)
//
// The rest is in packages of its own, which docs/architecture.md lists. Above all, internal/standing says whether the node serves,
// votes or exits, and internal/members who belongs to the cluster, by the view that internal/peers has of the other nodes.
//
// This package is a part of the server. Programs use package client.
package cluster
