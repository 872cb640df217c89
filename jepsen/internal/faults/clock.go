package faults

import (
	"fmt"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/build"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "clock", About: "move a minority's clocks either way, by 5 ms to a year", Weight: 3, Stacks: true, NeedsJumping: true, strike: jumpClocks})
}

var jumps = []time.Duration{5 * time.Millisecond, 300 * time.Millisecond, 3 * time.Second, time.Minute, time.Hour, 365 * 24 * time.Hour}

func jumpClocks(b *blow) error {
	for _, n := range b.minority() {
		offset := jumps[b.rand.IntN(len(jumps))] * time.Duration(1-2*b.rand.IntN(2))
		offset += time.Duration(b.serial) // so that it differs from one that is in force
		jumped := n.WatchLog(build.ClockLogLine + offset.String())
		b.onHeal(func() error { return setClock(n, 0) })
		if err := setClock(n, offset); err != nil {
			return err
		}
		err := b.Await(b.ctx, 5*time.Second, func() error {
			if !jumped() {
				return fmt.Errorf("the clock of %s has not jumped", n.Name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	b.linger(400 * time.Millisecond)
	return nil
}

func setClock(n *nodes.Node, offset time.Duration) error {
	return n.WriteFile(n.ClockFile(), offset.String())
}
