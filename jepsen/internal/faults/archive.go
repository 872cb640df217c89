package faults

import (
	"errors"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/hosts"
)

func init() {
	for _, f := range []Fault{
		{Name: "archive-away", About: "make the archive fail every call, or look empty", Weight: 3, Stacks: true, strike: removeArchive},
		{Name: "archive-slow", About: "make the archive's writes wait, at times for longer than a leader does", Weight: 2, Needs: hosts.Freeze, strike: slowArchive},
	} {
		f.NeedsArchive, f.Needs = true, f.Needs|hosts.SharedFiles
		register(f)
	}
}

// archiveName stands in a strike's record where others name nodes.
const archiveName = "archive"

func removeArchive(b *blow) error {
	b.onHeal(b.Archive.Mend)
	b.spoilsArchive, b.record.Nodes = true, []string{archiveName}
	defer b.linger(1500 * time.Millisecond)
	if b.rand.IntN(2) == 0 {
		return b.Archive.Unmount()
	}
	return b.Archive.Break()
}

// slowArchive is over when it returns, since a node that waits for a frozen disk cannot be killed.
func slowArchive(b *blow) error {
	b.record.Nodes = []string{archiveName}
	spells := []time.Duration{600 * time.Millisecond, 600 * time.Millisecond, 600 * time.Millisecond}
	if b.rand.IntN(3) == 0 {
		spells = []time.Duration{9 * time.Second} // a leader gives a write up after 4 s, and it lands later
	}
	disk := b.Archive.Host.(hosts.Freezer)
	for _, spell := range spells {
		if err := disk.Freeze(); err != nil {
			return err
		}
		b.linger(spell)
		if err := errors.Join(disk.Thaw(), b.ctx.Err()); err != nil {
			return err
		}
		b.linger(30 * time.Millisecond)
	}
	return nil
}
