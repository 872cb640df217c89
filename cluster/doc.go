// Package cluster makes a process one node of a cluster: it keeps the log on
// disk, finds the other nodes, and runs commands wherever the leader is.
//
// A command's way, with the files that it passes:
//
//	Node.Do (do.go) → the route to the leader (route.go) → the reign (reign.go)
//	    → from memory, once a majority confirms the term (probe.go)
//	    → or through Raft's log (machine.go)
//
// Beside it, every node looks for peers (discover.go), asks how they are
// (survey.go) and watches the leader (election.go). The leader alone changes
// who is a member (membership.go).
//
// This package is a part of the server. Programs use package client.
package cluster
