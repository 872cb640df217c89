package fsm

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
)

// GrowAtScale is the GrowAt of a space that uses each length up before it grows.
const GrowAtScale = 1_000_000

const defaultGrowAt = GrowAtScale / 2

// A codeLength holds the codes of one length.
//
// Ranges and horizons count in positions, which run through all indexes of one length
// and then of the next. They depend on neither max_length nor grow_at, so a
// position is the same code in every backup and record of a space.
type codeLength struct {
	indexSet
	codec *codetext.Codec
	first uint64 // the position of index 0

	// hasWords is set if texts of this length were claimed before the space had the length.
	// To give them their indexes would take as long as there are words, so they stay
	// words, and each claim and pick of this length is looked up among those too.
	hasWords bool
}

func (l *codeLength) end() uint64 { return l.first + l.capacity }

// indexAt returns how many of the length's indexes lie below a position.
func (l *codeLength) indexAt(position uint64) uint64 {
	return min(position-min(position, l.first), l.capacity)
}

// roomBefore returns how many more codes must be used to reach a share of the length, given in millionths.
func (l *codeLength) roomBefore(share int64) uint64 {
	high, low := bits.Mul64(l.capacity, uint64(share))
	threshold, rest := bits.Div64(high, low, GrowAtScale)
	threshold += min(rest, 1)
	return threshold - min(l.used, threshold)
}

// codeLengths are the lengths of one space. Each has its own indexes from the
// moment that max_length allows it, so to grow is only to raise current.
type codeLengths struct {
	all     []*codeLength // from the first on; past last, those in which a restore has burned codes
	current int           // the one that nodes draw from
	last    int           // the last that maxLength allows

	maxLength int64 // 0 if none was given
	growAt    int64 // in millionths; 0 until it is given or needed, and then it never changes

	undisputed *growth // not saved, and nil unless a restore is under way; see disputeGrowth
}

func (ls *codeLengths) fork() codeLengths {
	next := *ls
	next.all = make([]*codeLength, len(ls.all))
	for i, l := range ls.all {
		copied := *l
		copied.indexSet = l.fork()
		next.all[i] = &copied
	}
	return next
}

func (ls *codeLengths) drawn() *codeLength { return ls.all[ls.current] }

// at returns the length that holds a position, or else the longest.
func (ls *codeLengths) at(position uint64) *codeLength {
	if i := slices.IndexFunc(ls.all, func(l *codeLength) bool { return position < l.end() }); i >= 0 {
		return ls.all[i]
	}
	return ls.all[len(ls.all)-1]
}

// find returns the length and the index of a text, or nil if it is no code.
func (ls *codeLengths) find(canonical string) (*codeLength, uint64) {
	if i := len(canonical) - ls.all[0].codec.Width(); i >= 0 && i < len(ls.all) {
		if index, ok := ls.all[i].codec.Index(canonical); ok && index < ls.all[i].capacity {
			return ls.all[i], index
		}
	}
	return nil, 0
}

// room returns how many more codes the space can issue at a length.
func (ls *codeLengths) room(i int) uint64 {
	switch {
	case i < ls.current:
		return 0
	case i == ls.last:
		return ls.all[i].free()
	}
	return ls.all[i].roomBefore(ls.growAt)
}

func (ls *codeLengths) remaining() (count uint64) {
	for i := ls.current; i <= ls.last; i++ {
		count += ls.room(i)
	}
	return count
}

func (ls *codeLengths) used() (count uint64) {
	for _, l := range ls.all[:ls.last+1] {
		count += l.used
	}
	return count
}

// grow moves on from each length that has no room left. What is free there stays free for aliases.
func (ls *codeLengths) grow() {
	for ls.current < ls.last && ls.room(ls.current) == 0 {
		ls.current++
	}
}

// length returns the i-th length, and adds it and those before it if need be. It returns nil if the
// space can never have it: its format allows none so long, or the shorter ones take all positions.
func (s *codeSpace) length(i int) *codeLength {
	ls := &s.lengths
	for len(ls.all) <= i {
		first := ls.all[len(ls.all)-1].end()
		codec, err := s.format.codecAt(s.format.Length + int64(len(ls.all)))
		if err != nil || first == maxPosition {
			return nil
		}
		ls.all = append(ls.all, &codeLength{
			indexSet: newIndexSet(min(codec.Indexes(), maxPosition-first)), codec: codec, first: first,
			hasWords: s.words.countOfLength(codec.Width(), 1) > 0,
		})
	}
	return ls.all[i]
}

// allowGrowth takes a max_length and a grow_at that have been checked. Either may be 0, for "as it is".
func (s *codeSpace) allowGrowth(maxLength, growAt int64) {
	ls := &s.lengths
	ls.maxLength, ls.growAt = max(ls.maxLength, maxLength), cmp.Or(ls.growAt, growAt)
	if extra := int(ls.maxLength - s.format.Length); extra > 0 {
		s.length(extra)
		ls.last, ls.growAt = min(extra, len(ls.all)-1), cmp.Or(ls.growAt, defaultGrowAt)
	}
	ls.grow()
}

// growthFields codes all but the first length, which snapshots of every format have.
func (s *codeSpace) growthFields(c *codec.Codec) {
	ls := &s.lengths
	later, current := uint64(len(ls.all)-1), uint64(ls.current)
	c.Uint(&later)
	for i := 1; uint64(i) <= later && !c.Failed(); i++ {
		l := s.length(i)
		c.Require(l != nil)
		if l != nil {
			c.Bool(&l.hasWords)
			l.fields(c)
		}
	}
	c.Int(&ls.maxLength)
	c.Int(&ls.growAt)
	c.Uint(&current)
	if c.Reading() {
		ls.current, ls.last = int(current), min(int(max(ls.maxLength-s.format.Length, 0)), len(ls.all)-1)
		c.Require(current <= uint64(ls.last) && ls.growAt >= 0 && ls.growAt <= GrowAtScale)
	}
}
