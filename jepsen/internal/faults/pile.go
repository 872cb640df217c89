package faults

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

const (
	maxPiled       = 6  // how many faults may be in force at once
	longPercent    = 30 // how many of them are meant to last for longFault, and not shortFault
	needingPercent = 10 // how often a lost majority is regained by ending the oldest fault, and not the newest

	// Each fault lasts for a random part of one of these.
	shortFault = 2 * time.Second
	longFault  = time.Minute
)

// PileUp plays rounds that do not heal, until the run's clock says end. Each adds a fault or
// ends one, and then checks liveness. At last it heals all, and waits until the cluster is whole.
func (n *Nemesis) PileUp(ctx context.Context, end time.Duration) error {
	p := &pile{round: &round{Nemesis: n, ctx: ctx, piled: true}, due: map[*blow]time.Duration{}}
	return p.finish(p.play(end))
}

// A pile is the blows that are in force, and the time at which each is due to end.
type pile struct {
	*round
	due map[*blow]time.Duration
}

func (p *pile) play(end time.Duration) error {
	choices := slices.DeleteFunc(slices.Clone(p.Faults), func(f Fault) bool { return !f.CanPile() })
	for p.Now() < end && p.ctx.Err() == nil && !p.Stalled() {
		var err error
		if b := p.nextToEnd(); b != nil {
			err = p.end(b)
		} else {
			err = p.add(choices[p.Rand.IntN(len(choices))])
		}
		if err = errors.Join(err, p.Cluster.Crashed()); err != nil {
			return err
		}
	}
	if err := p.heal(); err != nil {
		return err
	}
	if err := p.awaitWhole("the faults that had piled up"); err != nil {
		return err
	}
	return p.awaitVoters()
}

// nextToEnd returns the blow that this round should end, or nil if it should add one.
func (p *pile) nextToEnd() *blow {
	open := slices.DeleteFunc(slices.Clone(p.blows), func(b *blow) bool { return len(b.cures) == 0 })
	if len(open) == 0 {
		return nil
	}
	soonest := slices.MinFunc(open, func(a, b *blow) int { return cmp.Compare(p.due[a], p.due[b]) })
	switch lost := p.soundMajority() == nil; {
	case lost && p.Rand.IntN(100) < needingPercent:
		return open[0] // so a node that was long away is needed at once
	case lost:
		return open[len(open)-1]
	case len(open) >= maxPiled || p.due[soonest] <= p.Now():
		return soonest
	}
	return nil
}

func (p *pile) add(f Fault) error {
	if err := p.strike(f); err != nil {
		return err
	}
	b, limit := p.blows[len(p.blows)-1], shortFault
	if p.Rand.IntN(100) < longPercent {
		limit = longFault
	}
	p.due[b] = p.Now() + time.Duration(p.Rand.Int64N(int64(limit)))
	if len(b.cures) == 0 {
		b.record.Healed = p.Now()
	}
	if leader, term := p.Cluster.Leader(); b.record.Leader && term > b.term {
		b.record.NewLeader = leader.Name
	}
	if p.soundMajority() == nil {
		b.linger(time.Second) // long enough for elections to fail
	}
	return nil
}

func (p *pile) end(b *blow) error {
	if err := p.undo(b); err != nil {
		return err
	}
	p.awaitGrant()
	b.linger(calm)
	return nil
}
