package faults

import (
	"time"
)

func init() {
	register(Fault{Name: "kill", About: "kill -9 a minority, with requests in flight", Weight: 40, Stacks: true, strike: kill})
	register(Fault{Name: "kill-all", About: "kill -9 every node at once", Weight: 2, Piles: true, strike: killAll})
	register(Fault{Name: "pause", About: "freeze a node until another leads", Weight: 5, Stacks: true, strike: pause})
	register(Fault{Name: "restart", About: "stop a node gracefully and start it again", Weight: 10, strike: restart})
}

func kill(b *blow) error {
	if err := b.kill(b.minority()...); err != nil {
		return err
	}
	// At times the old leader is back before the election is over.
	if b.hasty = !b.record.Piled && b.rand.IntN(4) == 0; b.hasty {
		return nil
	}
	defer b.linger(60 * time.Millisecond)
	return b.awaitService()
}

func killAll(b *blow) error { return b.kill(b.victims(len(b.Nodes))...) }

func pause(b *blow) error {
	victim := b.victim()
	b.onHeal(victim.Resume)
	if err := victim.Pause(); err != nil {
		return err
	}
	defer b.linger(400 * time.Millisecond)
	return b.awaitService()
}

func restart(b *blow) error {
	victim := b.victim()
	b.onHeal(victim.Start)
	return victim.Stop()
}
