package fsm

import (
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ticketd/ticketd/id/ff1"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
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
	switch free := s.lengths.remaining(); {
	case free == 0:
		return nil, problem.New(problem.Exhausted, "the code space %q has no codes left; give it a greater max_length", name)
	case free < need:
		return nil, problem.New(problem.Exhausted, "the code space %q has %d codes left, too few for the request; ask for fewer, or give it a greater max_length", name, free)
	}
	return s, t.checkHorizon(s, 0)
}

// maxPicksAmongWords bounds the picks that one TakeCodes spells and looks up among
// the words. Other requests wait meanwhile, about as long as for a batch of an import.
const maxPicksAmongWords = 4096

// PickLimits tells a node how much it may pick from its range. It is zero in a space that does not grow.
type PickLimits struct {
	MaxPicks uint64 // in its next TakeCodes
	Unused   uint64 // codes of the range's length, which bound what a node should hold
}

func (p *PickLimits) fields(c *codec.Codec) {
	c.Since(byte(sinceReadableCodes), func() {
		c.Uint(&p.MaxPicks)
		c.Uint(&p.Unused)
	})
}

func (ls *codeLengths) pickLimits() PickLimits {
	if ls.last == 0 {
		return PickLimits{}
	}
	limits := PickLimits{MaxPicks: maxPosition, Unused: ls.drawn().free()}
	if ls.current < ls.last {
		limits.MaxPicks = ls.room(ls.current)
	}
	if ls.drawn().hasWords {
		limits.MaxPicks = min(limits.MaxPicks, maxPicksAmongWords)
	}
	return limits
}

// GrantRange tells a node where to pick codes. The range is only a hint, which
// keeps the nodes out of each other's way: TakeCodes decides who gets a code.
type GrantRange struct {
	Name, Node string
	Need       uint64 // refuse if the whole space has fewer codes left
	sentIn     Format // which is that of the reply too

	Format       CodeFormat
	BlockedWords []string
	First, Size  uint64          // the range's positions
	Used         *roaring.Bitmap // as offsets from First; never all of them
	Remaining    uint64          // in the whole space
	At           uint64          // this entry, for State.CodesRecalled
	Limits       PickLimits
	grown        int64  // by how many characters the range's codes are longer than the first
	lengthFirst  uint64 // the position of that length's index 0
}

// Codec returns what spells the range's codes, and the index that it has for the first of them.
func (g *GrantRange) Codec() (codec *codetext.Codec, firstIndex uint64, err error) {
	codec, err = g.Format.codecAt(g.Format.Length + g.grown)
	return codec, g.First - g.lengthFirst, err
}

func (g *GrantRange) request(c *codec.Codec) {
	c.String(&g.Name)
	c.String(&g.Node)
	c.Uint(&g.Need)
	if c.Reading() {
		g.sentIn = Format(c.Format())
	}
}

func (g *GrantRange) reply(c *codec.Codec) {
	g.Format.fields(c)
	codec.Slice(c, &g.BlockedWords, (*codec.Codec).String)
	c.Uint(&g.First)
	c.Uint(&g.Size)
	bitmapFields(c, &g.Used, g.Size)
	c.Uint(&g.Remaining)
	c.Uint(&g.At)
	g.Limits.fields(c)
	c.Since(byte(sinceReadableCodes), func() {
		c.Int(&g.grown)
		c.Uint(&g.lengthFirst)
	})
}

func (g *GrantRange) apply(t *txn) error {
	s, err := findDrawable(t, g.Name, g.Need)
	if err != nil {
		return err
	}
	if g.sentIn < sinceReadableCodes && (!s.format.plain() || s.lengths.last > 0) {
		// The reply would lack a part of the format, and the node would spell other codes than it takes.
		return problem.New(problem.Overloaded, "this node has yet to learn that the cluster's upgrade is finished; try again shortly, or at another node")
	}
	l := s.lengths.drawn()
	r := l.rangeFor(g.Node, l.indexAt(t.horizonOf(s)))
	if r == nil {
		return t.checkHorizon(s, l.first+l.start(l.cursor+1))
	}
	r.node, r.activeAt = g.Node, t.index
	g.Format, g.BlockedWords = s.format, s.blockedWords
	g.First, g.Size, g.Used = l.first+l.start(r.number), l.size(r.number), r.used
	g.Remaining, g.At = s.lengths.remaining(), t.index
	g.Limits, g.grown, g.lengthFirst = s.lengths.pickLimits(), int64(s.lengths.current), l.first
	return nil
}

// ViewRange shows what is used in a granted range now. It costs no log entry,
// so a node that shares a range can look before each pick.
type ViewRange struct {
	Name  string
	First uint64

	Open bool            // false once it is full, or the space has grown
	Used *roaring.Bitmap // only if it is open
}

func (v *ViewRange) request(c *codec.Codec) {
	c.String(&v.Name)
	c.Uint(&v.First)
}

func (v *ViewRange) reply(c *codec.Codec) {
	c.Bool(&v.Open)
	if v.Open {
		bitmapFields(c, &v.Used, ff1.MinDomain) // no range is larger
	}
}

func (v *ViewRange) apply(t *txn) error {
	s, err := find[*codeSpace](t, CodeSpaces, v.Name)
	if err != nil {
		return err
	}
	l := s.lengths.drawn()
	if r := l.openRange(l.indexAt(v.First) / l.rangeSize); r != nil && v.First >= l.first {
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
	Limits    PickLimits
	// Regrant tells the node to ask for a range again: the space has grown, or
	// the picks were more than its limit allows now, and are all lost.
	Regrant bool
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
	k.Limits.fields(c)
	c.Since(byte(sinceReadableCodes), func() { c.Bool(&k.Regrant) })
}

// Spare returns how many codes a node may hold beyond need, in a space with so many left.
func Spare(remaining uint64) uint64 { return remaining / spareShare }

func (k *TakeCodes) apply(t *txn) error {
	s, err := findDrawable(t, k.Name, k.Need)
	if err != nil {
		return err
	}
	l := s.lengths.at(k.First)
	first := k.First - l.first
	number := first / l.rangeSize
	if !l.opened(first) || l.start(number) != first || len(k.Picks) == 0 || uint64(k.Picks[len(k.Picks)-1]) >= l.size(number) {
		return problem.New(problem.Invalid, "the picks do not lie in a range that the code space %q has granted", k.Name)
	}
	// A restore burns nothing of a length that the space has left, so no pick may succeed there.
	refused := l != s.lengths.drawn() || s.lengths.last > 0 && uint64(len(k.Picks)) > s.lengths.pickLimits().MaxPicks
	k.Lost = k.Picks
	if r := l.openRange(number); r != nil && !refused {
		r.activeAt = t.index
		k.Lost = l.addOffsets(r, k.Picks)
		if l.hasWords {
			k.loseWords(&s.words, l.codec, first)
		}
		s.lengths.grow()
	}
	k.Remaining, k.Limits, k.Regrant = s.lengths.remaining(), s.lengths.pickLimits(), refused || l != s.lengths.drawn()
	return nil
}

// loseWords adds the picks to Lost whose codes were claimed as words.
func (k *TakeCodes) loseWords(words *wordSet, codec *codetext.Codec, firstIndex uint64) {
	var code []byte
	for _, pick := range k.Picks {
		code = codec.Append(code[:0], firstIndex+uint64(pick))
		if words.has(string(code)) {
			k.Lost = append(k.Lost, pick)
		}
	}
	slices.Sort(k.Lost)
	k.Lost = slices.Compact(k.Lost)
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
