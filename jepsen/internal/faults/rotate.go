package faults

import (
	"errors"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
)

func init() {
	register(Fault{Name: "rotate-key", About: "change the cluster key by three rolling restarts", Weight: 1, NeedsSecure: true, strike: rotateKey})
}

// rotateKey has every node accept the new key, then use it, then forget the old.
func rotateKey(b *blow) error {
	fresh, err := b.NewSecret()
	if err != nil {
		return err
	}
	b.hit(b.Nodes...)
	for _, keys := range [][]string{{b.Key, fresh}, {fresh, b.Key}, {fresh}} {
		for _, n := range b.shuffled(b.Up()) {
			if err := errors.Join(n.SetKeys(keys...), n.Stop(), n.Start()); err != nil {
				return err
			}
			if err := b.Await(b.ctx, checkers.RecoveryLimit, b.Whole); err != nil {
				return err
			}
		}
	}
	b.Key = fresh
	return nil
}
