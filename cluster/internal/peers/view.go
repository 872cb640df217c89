package peers

import (
	"slices"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/gossip"
)

// A View is the cluster as one node saw it at one moment. It is a copy, which later polls leave alone.
type View struct {
	Self   string // the node's ID
	Leader string // the leader's ID, or "" if it knows none
	// Began is when the node started, and Now when the view was taken.
	Began, Now time.Time

	Members Members         // by the latest configuration that it knows
	Present []gossip.Member // the nodes that gossip takes to be running, itself included, in the order of their IDs
	Peers   map[string]Peer // by ID: the members, those who are present, and itself
}

// A Peer is what is known of one node.
type Peer struct {
	Report               // its last one
	Heard  time.Time     // when that was written, by the monotonic clock
	Gossip gossip.Member // the last that gossip has heard of it

	Answers  bool // it answered the last poll
	TimedOut bool // the last poll got neither an answer nor a refusal
	Left     bool // it has said that it is stopping, and has not started since
	Lags     bool // it has not applied what was committed LagLimit before the last poll
	CaughtUp bool // it answers, knows that it is a member, and keeps up with the log
	Expelled bool // the state says that it is removed, or about to be
	Differs  bool // it has applied something else than this node

	// UnreachedSince is from when all its answers have said that it cannot reach this node.
	UnreachedSince time.Time
}

// Own returns what the node says of itself.
func (v View) Own() Peer { return v.Peers[v.Self] }

// Alive reports whether a node answers, and is in service.
func (v View) Alive(m Member) bool {
	p := v.Peers[m.ID]
	return p.Answers && !p.Removed
}

// Staying reports whether a node is alive and has not been told to stop.
func (v View) Staying(m Member) bool { return v.Alive(m) && !v.Peers[m.ID].Leaving }

// Differing returns the live members that have applied something else than this node.
func (v View) Differing() Members {
	return v.Members.Where(func(m Member) bool { return v.Alive(m) && v.Peers[m.ID].Differs })
}

// Sees reports whether gossip takes a node to be running.
func (v View) Sees(id string) bool {
	return slices.ContainsFunc(v.Present, func(m gossip.Member) bool { return m.ID == id })
}
