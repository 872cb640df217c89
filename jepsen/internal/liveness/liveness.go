// Package liveness is the check that the simulator and the tests of real processes share:
// whenever a majority of the voters is up, connected and has sound disks, a block is granted in time.
package liveness

import (
	"context"
	"math/bits"
	"slices"
	"time"
)

const (
	// GrantLimit is how long a sound majority may take to grant a block, from the last fault on.
	GrantLimit = 15 * time.Second
	// patience is how long one node has to answer before the next is asked as well.
	patience = 500 * time.Millisecond
	// refusalPause keeps a node that refuses at once from being flooded.
	refusalPause = 20 * time.Millisecond
)

// Majority returns some of the sound nodes that are enough for a majority, and that all reach
// each other unhindered. It returns nil if there are none. It tries every subset, so it is for few nodes.
func Majority[Node any](sound []Node, enough func([]Node) bool, reaches func(from, to Node) bool) []Node {
	for subset := uint(1)<<len(sound) - 1; subset > 0; subset-- {
		var group []Node
		for rest := subset; rest != 0; rest &= rest - 1 {
			group = append(group, sound[bits.TrailingZeros(rest)])
		}
		isCutOff := func(from Node) bool {
			return slices.ContainsFunc(group, func(to Node) bool { return !reaches(from, to) })
		}
		if enough(group) && !slices.ContainsFunc(group, isCutOff) {
			return group
		}
	}
	return nil
}

// Outcome is how a wait for a block ended.
type Outcome int

// The outcomes.
const (
	NoMajority Outcome = iota // there was no sound majority, or there ceased to be one
	Granted
	Stalled // GrantLimit passed
)

// Await asks the nodes of a sound majority in turn for a block, until one is granted.
// It does not wait for a slow answer before it asks the next, but counts it when it comes.
//
// ask must return at once, and call answer later from another goroutine.
func Await[Node any](majority func() []Node, ask func(node Node, answer func(granted bool))) Outcome {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	start, answers := time.Now(), make(chan bool)
	for turn := 0; ; turn++ {
		group := majority()
		if group == nil {
			return NoMajority
		}
		if time.Since(start) > GrantLimit {
			return Stalled
		}
		ask(group[turn%len(group)], func(granted bool) {
			select {
			case answers <- granted:
			case <-ctx.Done():
			}
		})
		select {
		case granted := <-answers:
			if granted {
				return Granted
			}
			time.Sleep(refusalPause)
		case <-time.After(patience):
		}
	}
}
