package fsm

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ticketd/ticketd/id/ff1"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// findDrawable returns a code space that may issue need more codes.
func findDrawable(t *txn, name string, need uint64) (*codeSpace, error) {
	s, err := findActive[*codeSpace](t, CodeSpaces, name)
	if err != nil {
		return nil, err
	}
	if err := s.checkNotFrozen(name); err != nil {
		return nil, err
	}
	switch free := s.indexes.free(); {
	case free == 0:
		return nil, problem.New(problem.Exhausted, "the code space %q has no codes left; create one with a greater length", name)
	case free < need:
		return nil, problem.New(problem.Exhausted, "the code space %q has %d codes left, too few for the request; ask for fewer, or create one with a greater length", name, free)
	}
	return s, t.checkHorizon(s, 0)
}

// GrantRange tells a node where to pick codes. The range is only a hint, which
// keeps the nodes out of each other's way: TakeCodes decides who gets a code.
type GrantRange struct {
	Name, Node string
	Need       uint64 // refuse if the whole space has fewer codes left

	Format       CodeFormat
	BlockedWords []string
	First, Size  uint64          // the range's indexes
	Used         *roaring.Bitmap // as offsets from First; never all of them
	Remaining    uint64          // in the whole space
	At           uint64          // this entry, for State.CodesRecalled
}

func (g *GrantRange) request(c *codec.Codec) {
	c.String(&g.Name)
	c.String(&g.Node)
	c.Uint(&g.Need)
}

func (g *GrantRange) reply(c *codec.Codec) {
	g.Format.fields(c)
	codec.Slice(c, &g.BlockedWords, (*codec.Codec).String)
	c.Uint(&g.First)
	c.Uint(&g.Size)
	bitmapFields(c, &g.Used, g.Size)
	c.Uint(&g.Remaining)
	c.Uint(&g.At)
}

func (g *GrantRange) apply(t *txn) error {
	s, err := findDrawable(t, g.Name, g.Need)
	if err != nil {
		return err
	}
	r := s.indexes.rangeFor(g.Node, t.horizonOf(s))
	if r == nil {
		return t.checkHorizon(s, s.indexes.start(s.indexes.cursor+1))
	}
	r.node, r.activeAt = g.Node, t.index
	g.Format, g.BlockedWords = s.format, s.blockedWords
	g.First, g.Size, g.Used = s.indexes.start(r.number), s.indexes.size(r.number), r.used
	g.Remaining, g.At = s.indexes.free(), t.index
	return nil
}

// ViewRange shows what is used in a granted range now. It costs no log entry,
// so a node that shares a range can look before each pick.
type ViewRange struct {
	Name  string
	First uint64

	Open bool            // false once it is full
	Used *roaring.Bitmap // only if it is open
}

func (v *ViewRange) request(c *codec.Codec) {
	c.String(&v.Name)
	c.Uint(&v.First)
}

func (v *ViewRange) reply(c *codec.Codec) {
	if c.Bool(&v.Open); v.Open {
		bitmapFields(c, &v.Used, ff1.MinDomain) // no range is larger
	}
}

func (v *ViewRange) apply(t *txn) error {
	s, err := find[*codeSpace](t, CodeSpaces, v.Name)
	if err != nil {
		return err
	}
	if r := s.indexes.openRange(v.First / s.indexes.rangeSize); r != nil {
		v.Open, v.Used = true, r.used
	}
	return nil
}

// TakeCodes commits a node's picks from one range, as one test-and-set. The
// node may serve those that are not Lost, and none before the reply. Applied
// again, it loses them all.
type TakeCodes struct {
	Name  string
	First uint64   // of the range
	Picks []uint32 // offsets from First, rising
	Need  uint64   // refuse if the whole space has fewer codes left

	Lost      []uint32 // the picks that were used already, rising
	Remaining uint64
}

func (k *TakeCodes) request(c *codec.Codec) {
	c.String(&k.Name)
	c.Uint(&k.First)
	risingFields(c, &k.Picks)
	c.Uint(&k.Need)
}

func (k *TakeCodes) reply(c *codec.Codec) {
	risingFields(c, &k.Lost)
	c.Uint(&k.Remaining)
}

// Spare returns how many codes a node may hold beyond need, in a space with so many left.
func Spare(remaining uint64) uint64 { return remaining / spareShare }

func (k *TakeCodes) apply(t *txn) error {
	s, err := findDrawable(t, k.Name, k.Need)
	if err != nil {
		return err
	}
	number := k.First / s.indexes.rangeSize
	if !s.indexes.opened(k.First) || s.indexes.start(number) != k.First ||
		len(k.Picks) == 0 || uint64(k.Picks[len(k.Picks)-1]) >= s.indexes.size(number) {
		return problem.New(problem.Invalid, "the picks do not lie in a range that the code space %q has granted", k.Name)
	}
	k.Lost = k.Picks
	if r := s.indexes.openRange(number); r != nil {
		r.activeAt = t.index
		k.Lost = s.indexes.addOffsets(r, k.Picks)
	}
	k.Remaining = s.indexes.free()
	return nil
}

// risingFields codes strictly rising numbers by their gaps, most in one byte.
// Any other list is unreadable.
func risingFields(c *codec.Codec, numbers *[]uint32) {
	var next, gap uint64
	codec.Slice(c, numbers, func(c *codec.Codec, n *uint32) {
		gap = uint64(*n) - next
		c.Uint(&gap)
		c.Require(gap <= math.MaxUint32 && next+gap <= math.MaxUint32)
		if c.Reading() {
			*n = uint32(next + gap)
		}
		next += gap + 1
	})
}
