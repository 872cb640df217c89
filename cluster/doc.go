// Package cluster makes a process one node of a cluster: it keeps the log on
// disk, finds the other nodes, and runs commands wherever the leader is.
//
// A Node is made of these parts, each of which uses only those above it:
//
//	replica     Raft, the state, the data directory and the connections (replica.go, machine.go)
//	health      how the peers are: alive, caught up, their clocks (health.go, skew.go)
//	elections   replacing a leader sooner than Raft would (election.go, transfer.go)
//	discovery   finding peers; joining or founding a cluster (discover.go, founding.go)
//	proposer    a command's way to the leader and through its log (propose.go, route.go, leadership.go)
//	membership  the leader's changes to who is a member (membership.go)
//
// This package is a part of the server. Programs use package client.
package cluster
