package faults

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
	"github.com/ticketd/ticketd/jepsen/internal/nodes"
)

func init() {
	register(Fault{Name: "power", About: "cut the power of a minority or of every node: unsynced writes vanish", Weight: 4, Piles: true, Needs: hosts.Power, strike: cutPower})
	register(Fault{Name: "disk-full", About: "fill a node's disk", Weight: 1, Needs: hosts.SmallDisk, strike: fillDisk})
	register(Fault{Name: "disk-hang", About: "make every write to a node's disk wait", Weight: 2, Stacks: true, Needs: hosts.Freeze, strike: hangDisk})
}

func cutPower(b *blow) error {
	var victims []*nodes.Node
	if b.rand.IntN(2) == 0 {
		victims = b.victims(len(b.Nodes))
	} else {
		victims = b.minority()
	}
	if err := b.kill(victims...); err != nil {
		return err
	}
	return nodes.Each(victims, func(n *nodes.Node) error { return n.Host.(hosts.PowerCutter).CutPower() })
}

// hangDisk lasts until the others have granted a block, since the check of liveness follows it.
func hangDisk(b *blow) error {
	victim := b.victim()
	b.cleanups = append(b.cleanups, victim.ThawDisk)
	b.onHeal(victim.Start) // it gives up if the hang is long
	b.onHeal(victim.ThawDisk)
	defer b.linger(400 * time.Millisecond)
	return victim.HangDisk()
}

// fillDisk lasts until a write fails. The node may go on for good in the free
// pages of its database, but its next snapshot needs a new file.
func fillDisk(b *blow) error {
	victim := b.victim()
	filler := hosts.Quote(path.Join(victim.Place.Disk, "filler"))
	victim.AllowExit()
	complained := victim.WatchLog("no space left on device")
	b.onHeal(func() error {
		// A node that is still up may be on its way out.
		return errors.Join(victim.Kill(), victim.Run("rm "+filler), victim.Start())
	})
	// fallocate takes the bulk at once, and cat what is left.
	err := victim.Run(fmt.Sprintf(`fallocate -l $(($(df --output=avail -B1 %[1]s | tail -1) * 9 / 10)) %[2]s
		LC_ALL=C cat /dev/zero 2>&1 >> %[2]s | grep -q 'No space left'`, hosts.Quote(victim.Place.Disk), filler))
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(6 * time.Second); time.Now().Before(deadline) && b.ctx.Err() == nil; b.lengthenLog(victim) {
		if !victim.Up() || complained() {
			b.linger(300 * time.Millisecond)
			return nil
		}
	}
	b.miss("no write failed")
	return nil
}
