package faults

import (
	"slices"
	"sync"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/liveness"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

// livenessSequence is asked too rarely to be reserved, so its blocks need the log and the disks.
const livenessSequence = "liveness"

var livenessBlock = api.Post("/v1/sequences/%s/blocks?size=1", livenessSequence)

// Setup must be sent before the first round. It takes a block, since a sequence's
// first needs the archive, which the first fault may take away.
var Setup = []api.Request{api.Put("/v1/sequences/"+livenessSequence, ""), livenessBlock}

// soundMajority returns committed voters that run on sound disks, reach each other unhindered,
// and are more than half of the nodes. It returns nil if there are none. No node is ever two
// voters, so they are a majority whichever changes of membership are under way.
func (r *round) soundMajority() []*nodes.Node {
	// Nodes that have restarted rightly issue nothing until they have asked the archive.
	if len(r.blows) > 1 && slices.ContainsFunc(r.blows, func(b *blow) bool { return b.spoilsArchive }) {
		return nil
	}
	all := r.Cluster.Nodes
	return liveness.Majority(slices.DeleteFunc(r.Cluster.Voters(), func(n *nodes.Node) bool { return !n.Sound() }),
		func(group []*nodes.Node) bool { return len(group) > len(all)/2 },
		func(from, to *nodes.Node) bool {
			return !slices.ContainsFunc(r.blows, func(b *blow) bool { return slices.Contains(b.cut[to], from) })
		})
}

// awaitGrant asks a sound majority for a block, if there is one, and records what came of it.
// The faults stay as they are meanwhile. Whether the block came in time is for checkers.Liveness to say.
func (r *round) awaitGrant() {
	group := r.soundMajority()
	if group == nil || r.Stalled() {
		return
	}
	granted := r.Cluster.WatchNewcomers()
	record := history.Majority{Start: r.Now()}
	for _, n := range group {
		record.Nodes = append(record.Nodes, n.Name)
	}
	var mu sync.Mutex
	var calls []*history.Op
	outcome := liveness.Await(func() []*nodes.Node {
		if r.ctx.Err() != nil || slices.ContainsFunc(group, func(n *nodes.Node) bool { return !n.Sound() }) {
			return nil // the run is over, or a node has crashed, which is reported as such
		}
		return group
	}, func(n *nodes.Node, answer func(bool)) {
		go func() {
			op := r.askForBlock(n)
			mu.Lock()
			calls = append(calls, op)
			mu.Unlock()
			answer(op.Outcome == history.Done)
		}()
	})
	mu.Lock()
	record.End, record.Calls = r.Now(), slices.Clone(calls)
	mu.Unlock()
	r.Majorities = append(r.Majorities, record)
	if outcome == liveness.Granted {
		granted()
	}
}

func (r *round) askForBlock(n *nodes.Node) *history.Op {
	conn := api.Conn{Addr: n.Place.HTTPAddr(), Access: r.Cluster.Access}
	defer conn.Close()
	op := &history.Op{Workload: livenessSequence, Node: n.Name, Kind: history.KindBlock, Scope: livenessSequence, Start: r.Now()}
	result := conn.Do(livenessBlock, liveness.GrantLimit, nil)
	op.End, op.Outcome, op.Status, op.Error = r.Now(), result.Outcome, result.Status, result.Code
	return op
}

// Stalled reports whether a sound majority has failed to grant a block. That ends the faults.
func (n *Nemesis) Stalled() bool {
	return len(n.Majorities) > 0 && n.Majorities[len(n.Majorities)-1].Wait() > liveness.GrantLimit
}
