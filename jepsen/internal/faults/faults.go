// Package faults holds the things that a run does to the cluster, and the
// nemesis that does them. Each fault registers itself.
package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/catalog"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

const (
	leaderPercent = 85 // how often a fault aims at the leader
	// electionLimit is how long a fault lasts at most while it waits for a new leader.
	electionLimit = 2 * time.Second
)

// Fault is one way to hurt the cluster.
type Fault struct {
	Name, About string
	// Weight is how often it is picked, against the others. Quick faults weigh most.
	Weight int
	// Stacks is set if it may come on top of another fault. It must lose no data for good.
	Stacks bool
	// Piles is set if it does not stack, but may join faults that pile up.
	Piles bool
	// Turns is how many strikes a run owes it, if that is more than one.
	Turns int
	// Disaster is set if it ends the cluster. The run goes on with the next generation.
	Disaster bool

	Needs        hosts.Ability
	NeedsSecure  bool
	NeedsArchive bool
	NeedsJumping bool // a binary whose clock can jump
	NeedsRelease bool // a cluster that the released binary has founded

	strike func(*blow) error
}

// CanPile reports whether the fault may be among those that pile up.
func (f Fault) CanPile() bool { return f.Stacks || f.Piles }

// Catalog holds every fault.
var Catalog = catalog.New[Fault]("fault")

func register(f Fault) { Catalog.Add(f.Name, f) }

// A blow is one strike in the making.
type blow struct {
	*nodes.Cluster
	ctx    context.Context
	rand   *rand.Rand
	leader *nodes.Node // nil if there is none
	term   uint64
	turn   int  // how often this fault has struck before
	serial int  // tells it from the other blows of its round
	hasty  bool // it is to be healed at once, with no check of liveness first
	cut    cut  // the links that it spoils, until it is healed
	record history.Strike
	struck []*nodes.Node
	cures  []func() error
	// cleanups are the cures that must run even if the round is cut short, since
	// what they undo would outlast the run. Each acts only once.
	cleanups []func() error

	spoilsArchive bool   // until it is healed
	sequel        Sequel // of a disaster
}

// onHeal adds a step to the healing. The last one added runs first.
func (b *blow) onHeal(cure func() error) { b.cures = append(b.cures, cure) }

// hit records the nodes that the fault touches.
func (b *blow) hit(victims ...*nodes.Node) {
	b.struck = append(b.struck, victims...)
	for _, n := range victims {
		b.record.Nodes = append(b.record.Nodes, n.Name)
		b.record.Leader = b.record.Leader || n == b.leader
	}
}

// miss records that the fault had no effect.
func (b *blow) miss(why string) { b.record.Missed = why }

// lineUp returns the nodes that are up in random order, most often with the leader first.
func (b *blow) lineUp() []*nodes.Node {
	up := b.shuffled(b.Up())
	if i := slices.Index(up, b.leader); i >= 0 && b.rand.IntN(100) < leaderPercent {
		up[0], up[i] = up[i], up[0]
	}
	return up
}

func (b *blow) shuffled(some []*nodes.Node) []*nodes.Node {
	b.rand.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
	return some
}

// victim picks and hits one node.
func (b *blow) victim() *nodes.Node { return b.victims(1)[0] }

// minority picks and hits at least one node, and fewer than half.
func (b *blow) minority() []*nodes.Node { return b.victims(1 + b.rand.IntN(len(b.Nodes)/2)) }

func (b *blow) victims(count int) []*nodes.Node {
	up := b.lineUp()
	picked := up[:min(count, len(up))]
	b.hit(picked...)
	return picked
}

// linger waits between half of d and all of it.
func (b *blow) linger(d time.Duration) {
	select {
	case <-b.ctx.Done():
	case <-time.After(d/2 + time.Duration(b.rand.Int64N(int64(d/2)))):
	}
}

// awaitSuccessor lets a fault that hit the leader last until there is another.
// Some faults leave the leader in place, or no majority, so there may be none.
func (b *blow) awaitSuccessor() {
	if !b.record.Leader || len(b.Up()) <= len(b.Nodes)/2 {
		return
	}
	for deadline := time.Now().Add(electionLimit); time.Now().Before(deadline) && b.ctx.Err() == nil; b.linger(20 * time.Millisecond) {
		if _, term := b.Leader(); term > b.term {
			return
		}
	}
}

// awaitService is for a fault that leaves a majority in touch with each other.
// They must serve while it lasts, unless another fault is in their way.
func (b *blow) awaitService() error {
	switch {
	case b.record.Piled: // the check of liveness knows whether there is a majority to wait for
		return nil
	case b.record.Mixed:
		b.awaitSuccessor()
		return nil
	}
	err := b.Await(b.ctx, checkers.RecoveryLimit, func() error { return nodes.Each(b.Others(b.struck...), (*nodes.Node).Ready) })
	if err != nil {
		return fmt.Errorf("the majority did not serve without %s: %w", strings.Join(b.record.Nodes, " and "), err)
	}
	return nil
}

// kill kills the nodes until the healing.
func (b *blow) kill(victims ...*nodes.Node) error {
	b.onHeal(func() error { return nodes.Each(victims, (*nodes.Node).Start) })
	return nodes.Kill(victims...)
}
