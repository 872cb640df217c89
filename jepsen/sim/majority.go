package sim

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

// GrantLimit is how long a sound majority may take to grant a block, from the last fault on.
const GrantLimit = 15 * time.Second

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
	sound, voterSets := w.where((*host).sound), w.voterSets()
	for subset := uint(1)<<len(sound) - 1; subset > 0; subset-- {
		var group []*host
		for rest := subset; rest != 0; rest &= rest - 1 {
			group = append(group, sound[bits.TrailingZeros(rest)])
		}
		if isMajority(group, voterSets) && w.connected(group) {
			return group
		}
	}
	return nil
}

func (w *world) connected(group []*host) bool {
	for _, from := range group {
		if slices.ContainsFunc(group, func(to *host) bool { return w.network.Link(from.name, to.name) != simnet.Link{} }) {
			return false
		}
	}
	return true
}

// awaitGrant is the check of liveness. It asks the nodes of a sound majority in turn
// for a block, and reports whether it got one before there ceased to be such a majority.
// It does not wait for a slow answer before it asks the next, but counts it when it comes.
func (w *world) awaitGrant() bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	start, answers := time.Now(), make(chan bool)
	for turn := 0; !w.watch.failed(); turn++ {
		majority := w.soundMajority()
		if majority == nil {
			return false
		}
		if time.Since(start) > GrantLimit {
			w.watch.fail("liveness", fmt.Sprintf("%v are a sound majority of %v, but granted no block in %v", majority, w.voterSets(), GrantLimit))
			return false
		}
		w.clients.probe(majority[turn%len(majority)], func(granted bool) {
			select {
			case answers <- granted:
			case <-ctx.Done():
			}
		})
		select {
		case granted := <-answers:
			if granted {
				w.watch.note(Granted)
				w.watch.update(func(r *Result) { r.Checks, r.LongestWait = r.Checks+1, max(r.LongestWait, time.Since(start)) })
				return true
			}
			time.Sleep(20 * time.Millisecond) // it may have been refused at once
		case <-time.After(quickTimeout):
		}
	}
	return false
}
