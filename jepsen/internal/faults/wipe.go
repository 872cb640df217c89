package faults

import (
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "wipe", About: "kill a minority, delete its data, and start it with its first flags", Weight: 2, Piles: true, strike: wipe})
	register(Fault{Name: "wipe-witness", About: "wipe one of a bare majority, and leave it alone with the nodes that lag", Weight: 1, strike: wipeWitness})
}

func wipe(b *blow) error {
	// Nodes that have yet to get over an earlier wipe count towards the minority.
	spare := len(b.Voters()) - (len(b.Nodes)/2 + 1)
	if spare <= 0 {
		b.miss("no more voters can be spared")
		return nil
	}
	victims := b.victims(1 + b.rand.IntN(spare))
	if err := b.kill(victims...); err != nil {
		return err
	}
	return nodes.Each(victims, (*nodes.Node).Wipe)
}

// wipeWitness sets a trap. Grants reach only a bare majority, which then dies.
// One of them returns empty at its old address. If its vote still counted, it
// would elect a node that knows nothing of those grants.
func wipeWitness(b *blow) error {
	line := b.lineUp()
	witnesses, laggards := line[:len(line)/2+1], line[len(line)/2+1:]
	wiped := witnesses[b.rand.IntN(len(witnesses))]
	b.hit(witnesses...)
	if err := b.kill(laggards...); err != nil {
		return err
	}
	b.linger(600 * time.Millisecond)
	if err := b.kill(witnesses...); err != nil {
		return err
	}
	if err := wiped.Wipe(); err != nil {
		return err
	}
	if err := nodes.Each(append(slices.Clone(laggards), wiped), (*nodes.Node).Start); err != nil {
		return err
	}
	b.awaitSuccessor()
	b.linger(300 * time.Millisecond)
	return nil
}
