package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

const (
	mixedPercent = 15 // how often a second fault comes on top of the first
	maxMisses    = 4  // after this many, a fault that has not struck is no longer owed a turn
	// calm lets a new leader become busy enough to serve from a reservation.
	calm = 150 * time.Millisecond
)

// Nemesis strikes a cluster, one round at a time.
type Nemesis struct {
	Cluster *nodes.Cluster
	Faults  []Fault
	Rand    *rand.Rand
	Now     func() time.Duration
	// Strikes is the record so far.
	Strikes []history.Strike
}

// Owed returns the faults that have yet to strike.
func (n *Nemesis) Owed() []Fault {
	return slices.DeleteFunc(slices.Clone(n.Faults), func(f Fault) bool {
		misses := 0
		for _, s := range n.Strikes {
			if s.Fault == f.Name {
				if s.Missed == "" {
					return true
				}
				misses++
			}
		}
		return misses >= maxMisses
	})
}

// Round strikes with one of the choices, and at times with another fault on top.
// Then it heals, and waits until the cluster is whole.
func (n *Nemesis) Round(ctx context.Context, choices []Fault) error {
	first, err := n.strike(ctx, n.pick(choices))
	blows := []*blow{first}
	stackable := slices.DeleteFunc(slices.Clone(n.Faults), func(f Fault) bool { return !f.Stacks || f.Name == first.record.Fault })
	if err == nil && len(stackable) > 0 && len(n.Cluster.Up()) > 1 && n.Rand.IntN(100) < mixedPercent {
		var second *blow
		second, err = n.strike(ctx, n.pick(stackable))
		second.record.Mixed = true
		blows = append(blows, second)
	}
	if err == nil {
		err = n.heal(ctx, blows)
	}
	for _, b := range blows {
		n.Strikes = append(n.Strikes, b.record)
	}
	first.linger(calm)
	return err
}

func (n *Nemesis) pick(choices []Fault) Fault {
	var lots []Fault
	for _, f := range choices {
		lots = append(lots, slices.Repeat([]Fault{f}, f.Weight)...)
	}
	return lots[n.Rand.IntN(len(lots))]
}

func (n *Nemesis) strike(ctx context.Context, f Fault) (*blow, error) {
	b := &blow{Cluster: n.Cluster, ctx: ctx, rand: n.Rand}
	b.leader, b.term = n.Cluster.Leader()
	b.record = history.Strike{Fault: f.Name, Start: n.Now()}
	if b.leader != nil {
		b.record.OldLeader = b.leader.Name
	}
	if err := f.strike(b); err != nil {
		return b, fmt.Errorf("%s: %w", f.Name, err)
	}
	return b, nil
}

func (n *Nemesis) heal(ctx context.Context, blows []*blow) error {
	for _, b := range slices.Backward(blows) {
		for _, cure := range slices.Backward(b.cures) {
			if err := cure(); err != nil {
				return fmt.Errorf("healing %s: %w", b.record.Fault, err)
			}
		}
		b.record.Healed = n.Now()
	}
	if err := n.Cluster.Await(ctx, checkers.RecoveryLimit, n.Cluster.Whole); err != nil {
		return fmt.Errorf("after healing %s: %w", blows[0].record.Fault, err)
	}
	back := n.Now()
	for _, b := range blows {
		b.record.Healed, b.record.Back = blows[0].record.Healed, back
	}
	if leader, term := n.Cluster.Leader(); term > blows[0].term {
		blows[0].record.NewLeader = leader.Name
	}
	return nil
}
