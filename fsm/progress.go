package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/codec"
)

// Progress is how far a state has come. In one cluster no part of it ever falls, unless the disks are rolled back.
// The index alone would not always show that, because it goes on rising after a rollback.
type Progress struct {
	Index     uint64
	positions []position // of the generators that have moved
}

type position struct {
	generatorID
	next uint64
}

// Progress returns how far the view has come.
func (v *View) Progress() Progress {
	p := Progress{Index: v.contents.index}
	for g := range v.contents.all() {
		next := g.extent().next
		if next > 0 {
			p.positions = append(p.positions, position{generatorID{g.base().kind, g.base().name}, next})
		}
	}
	return p
}

// Fields codes all but the index.
func (p *Progress) Fields(c *codec.Codec) {
	codec.Slice(c, &p.positions, func(c *codec.Codec, at *position) {
		c.String((*string)(&at.kind))
		c.String(&at.name)
		c.Uint(&at.next)
	})
}

// SnapshotIndex reads the start of a snapshot, as far as its index.
func SnapshotIndex(c *codec.Codec) (index uint64) {
	var format Format
	format.header(c, "snapshot")
	c.Uint(&index)
	return index
}

// Ahead says in what this state has come further than another of its cluster, or returns "" if it has not.
func (p Progress) Ahead(other Progress) string {
	others := make(map[generatorID]uint64, len(other.positions))
	for _, at := range other.positions {
		others[at.generatorID] = at.next
	}
	for _, at := range p.positions {
		if at.next > others[at.generatorID] {
			return fmt.Sprintf("%s/%s stands at %d, against %d", at.kind, at.name, at.next, others[at.generatorID])
		}
	}
	if p.Index > other.Index {
		return fmt.Sprintf("its log stands at %d, against %d", p.Index, other.Index)
	}
	return ""
}
