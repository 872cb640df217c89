package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/liveness"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

// GrantLimit is how long a sound majority may take to grant a block, from the last fault on.
const GrantLimit = liveness.GrantLimit

// archivePatience is how long a cluster whose archive ails may grant nothing, before that is mended.
const archivePatience = 3 * time.Second

// Granted is the line that a check of liveness leaves in the log when it passes.
const Granted = "a block was granted"

// voterSets returns the committed voters, and those of each later change that some
// disk holds. Nobody can tell which of those will count, so a majority needs to be one in all.
func (w *world) voterSets() [][]string {
	w.watch.mu.Lock()
	sets, committed := [][]string{votersOf(w.watch.committed)}, w.watch.committedIndex
	w.watch.mu.Unlock()
	for _, h := range w.hosts {
		_, disk := h.identity()
		for index, configuration := range disk.Configurations() {
			if index > committed {
				sets = append(sets, votersOf(configuration))
			}
		}
	}
	return sets
}

func isMajority(hosts []*host, voterSets [][]string) bool {
	return !slices.ContainsFunc(voterSets, func(voters []string) bool { return countVoters(hosts, voters) <= len(voters)/2 })
}

func countVoters(hosts []*host, voters []string) (count int) {
	for _, h := range hosts {
		if id, _ := h.identity(); slices.Contains(voters, id) {
			count++
		}
	}
	return count
}

// soundMajority returns nodes that run on sound disks, reach each other unhindered,
// and are a majority of the voters. It returns nil if there are none.
func (w *world) soundMajority() []*host {
	if w.dnsDown && w.anyMoved {
		return nil // they may not be able to find each other
	}
	voterSets := w.voterSets()
	return liveness.Majority(w.where((*host).sound),
		func(group []*host) bool { return isMajority(group, voterSets) },
		func(from, to *host) bool { return w.network.Link(from.name, to.name) == simnet.Link{} })
}

// awaitGrant is the check of liveness. It reports whether a sound majority granted
// a block before there ceased to be one.
func (w *world) awaitGrant() bool {
	start := time.Now()
	var majority []*host
	outcome := liveness.Await(func() []*host {
		if w.watch.failed() || w.archiveAils() && time.Since(start) > archivePatience {
			return nil
		}
		majority = w.soundMajority()
		return majority
	}, w.clients.probe)
	switch outcome {
	case liveness.Stalled:
		w.watch.fail("liveness", fmt.Sprintf("%v are a sound majority of %v, but granted no block in %v", majority, w.voterSets(), GrantLimit))
	case liveness.Granted:
		w.watch.note(Granted)
		w.watch.update(func(r *Result) { r.Checks, r.LongestWait = r.Checks+1, max(r.LongestWait, time.Since(start)) })
	}
	return outcome == liveness.Granted
}
