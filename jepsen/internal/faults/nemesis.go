package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

const (
	mixedPercent = 15 // how often a fault comes on top of another, and how often one upsets the recovery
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
	// Succeed founds the generation that follows a disaster, and returns its cluster once that is whole.
	Succeed func(Sequel) (*nodes.Cluster, error)
	// Strikes and Majorities are the record so far.
	Strikes    []history.Strike
	Majorities []history.Majority
}

// Owed returns the faults that have yet to have their turns.
func (n *Nemesis) Owed() []Fault {
	return slices.DeleteFunc(slices.Clone(n.Faults), func(f Fault) bool {
		hits, misses := n.score(f)
		return hits >= max(1, f.Turns) || misses >= maxMisses
	})
}

// score counts a fault's strikes. A miss on top of another fault is not held against it.
func (n *Nemesis) score(f Fault) (hits, misses int) {
	for _, s := range n.Strikes {
		switch {
		case s.Fault != f.Name:
		case s.Missed == "":
			hits++
		case !s.Mixed:
			misses++
		}
	}
	return hits, misses
}

// Round strikes with one of the choices, heals, and waits until the cluster is
// whole. At times another fault comes on top, or in the middle of the recovery:
// during an election, a catching up or a change of members.
func (n *Nemesis) Round(ctx context.Context, choices []Fault) error {
	r := &round{Nemesis: n, ctx: ctx}
	err := r.finish(r.play(n.pick(choices)))
	r.blows[0].linger(calm)
	return err
}

func (n *Nemesis) pick(choices []Fault) Fault {
	var lots []Fault
	for _, f := range choices {
		lots = append(lots, slices.Repeat([]Fault{f}, f.Weight)...)
	}
	return lots[n.Rand.IntN(len(lots))]
}

// A round is the blows between one whole cluster and the next.
type round struct {
	*Nemesis
	ctx   context.Context
	blows []*blow
	piled bool // it is part of a pile
}

// finish cleans up and records the blows, however the round has ended.
func (r *round) finish(err error) error {
	for _, b := range r.blows {
		for _, cleanup := range b.cleanups {
			if failure := cleanup(); failure != nil && !errors.Is(err, failure) {
				err = errors.Join(err, failure)
			}
		}
		r.Strikes = append(r.Strikes, b.record)
	}
	return err
}

func (r *round) play(f Fault) error {
	if f.Disaster {
		return r.playDisaster(f)
	}
	if err := r.strike(f); err != nil {
		return err
	}
	first := r.blows[0]
	if r.Rand.IntN(100) < mixedPercent {
		if err := r.stack(); err != nil {
			return err
		}
	}
	if err := r.heal(); err != nil {
		return err
	}
	if r.Rand.IntN(100) < mixedPercent {
		first.linger(time.Duration(10+r.Rand.IntN(400)) * time.Millisecond)
		if err := errors.Join(r.stack(), r.heal()); err != nil {
			return err
		}
	}

	healed := r.Now()
	if err := r.awaitWhole(f.Name); err != nil {
		return err
	}
	for _, b := range r.blows {
		b.record.Healed, b.record.Back = healed, r.Now()
	}
	if leader, term := r.Cluster.Leader(); term > first.term {
		first.record.NewLeader = leader.Name
	}
	return r.awaitVoters()
}

func (r *round) awaitWhole(healed string) error {
	if err := r.Cluster.Await(r.ctx, checkers.RecoveryLimit, r.Cluster.Whole); err != nil {
		return fmt.Errorf("after healing %s: %w", healed, err)
	}
	return nil
}

// awaitVoters checks the liveness of a whole cluster, until each node that was wiped is known to be a committed voter.
func (r *round) awaitVoters() error {
	return r.Cluster.Await(r.ctx, checkers.RecoveryLimit, func() error {
		r.awaitGrant()
		if doubtful := r.Cluster.Others(r.Cluster.Voters()...); len(doubtful) > 0 && !r.Stalled() {
			return fmt.Errorf("%s is not a committed voter", doubtful[0].Name)
		}
		return nil
	})
}

// stack strikes with a fault that this round has not had, if there is one that stacks.
func (r *round) stack() error {
	choices := slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool {
		return !f.Stacks || slices.ContainsFunc(r.blows, func(b *blow) bool { return b.record.Fault == f.Name })
	})
	if len(choices) == 0 || len(r.Cluster.Up()) < 2 {
		return nil
	}
	return r.strike(r.pick(choices))
}

func (r *round) strike(f Fault) error {
	b := &blow{Cluster: r.Cluster, ctx: r.ctx, rand: r.Rand, serial: len(r.blows)}
	b.leader, b.term = r.Cluster.Leader()
	b.turn, _ = r.score(f)
	b.record = history.Strike{Fault: f.Name, Start: r.Now(), Mixed: r.piled || len(r.blows) > 0, Piled: r.piled}
	if b.leader != nil {
		b.record.OldLeader = b.leader.Name
	}
	r.blows = append(r.blows, b)
	if err := f.strike(b); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	if !b.hasty && !f.Disaster {
		r.awaitGrant()
	}
	return nil
}

// heal undoes the blows, the last one first.
func (r *round) heal() error {
	for _, b := range slices.Backward(r.blows) {
		if err := r.undo(b); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) undo(b *blow) error {
	for _, cure := range slices.Backward(b.cures) {
		if err := cure(); err != nil {
			return fmt.Errorf("healing %s: %w", b.record.Fault, err)
		}
		b.record.Healed = r.Now()
	}
	b.cures, b.cut, b.spoilsArchive = nil, nil, false
	return nil
}
