package fsm

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ticketd/ticketd/id/ff1"
	"github.com/ticketd/ticketd/internal/codec"
)

// Snapshots and the log count in ranges, so these never change.
const (
	maxRangeSize = 1 << 16 // one roaring container
	// A space has this many ranges or more, so that a restore, which burns
	// whole ones, leaves most of it.
	minRanges = 256
	// maxOpenRanges bounds the bitmaps, and how far picks can lie ahead of the
	// count of codes used. If more nodes than this draw, they share.
	maxOpenRanges = 8
)

// An indexSet records which of the indexes below capacity are used, in a size
// that does not grow with the number of codes issued.
//
// Indexes form ranges, which are opened in order. Below the cursor, a range is
// either open and has a bitmap, or full and has nothing. Past it, only claims
// can have used an index. They lie far apart, where roaring would spend a
// container on each, so they wait in a tree until their range opens.
type indexSet struct {
	capacity, rangeSize uint64

	used      uint64
	cursor    uint64       // how many ranges have been opened
	open      []*openRange // by number
	scattered numberSet

	// An import can fill hundreds of ranges in a row. These two, which are not saved,
	// let the cursor pass such a range without a look at its indexes.
	claims map[uint64]uint64 // how many are scattered in a range, if its first index is
	passed int               // how many of scattered lie below the cursor, and no longer count
}

type openRange struct {
	number   uint64
	used     *roaring.Bitmap // offsets from the range's first index
	node     string          // the last one that it was granted to
	activeAt uint64          // the entry that last granted it or took from it
}

func newIndexSet(capacity uint64) indexSet {
	s := indexSet{capacity: capacity, rangeSize: min(capacity/minRanges, maxRangeSize), scattered: newNumberSet(), claims: map[uint64]uint64{}}
	if capacity < ff1.MinDomain {
		// Too small to scramble, but a pick from the whole space needs no scramble.
		s.rangeSize = capacity
	}
	return s
}

func (s *indexSet) fork() indexSet {
	next := *s
	next.open, next.scattered = nil, s.scattered.fork()
	for _, r := range s.open {
		copied := *r
		copied.used = r.used.Clone()
		next.open = append(next.open, &copied)
	}
	return next
}

func (s *indexSet) free() uint64   { return s.capacity - s.used }
func (s *indexSet) ranges() uint64 { return (s.capacity-1)/s.rangeSize + 1 }

// pastCursor returns how many indexes are used in the ranges that are not yet opened.
func (s *indexSet) pastCursor() int { return s.scattered.Len() - s.passed }

// start returns the first index of a range, or the capacity past the last.
func (s *indexSet) start(number uint64) uint64 { return min(number*s.rangeSize, s.capacity) }
func (s *indexSet) size(number uint64) uint64  { return s.start(number+1) - s.start(number) }

// opened reports whether a node may ever have picked this index.
func (s *indexSet) opened(index uint64) bool { return index < s.start(s.cursor) }

// openRange returns nil for a range that is full or not yet opened.
func (s *indexSet) openRange(number uint64) *openRange {
	for _, r := range s.open {
		if r.number == number {
			return r
		}
	}
	return nil
}

func (s *indexSet) has(index uint64) bool {
	if !s.opened(index) {
		return s.scattered.Has(index)
	}
	r := s.openRange(index / s.rangeSize)
	return r == nil || r.used.Contains(uint32(index%s.rangeSize))
}

// add is the test-and-set: it reports whether the index was free.
func (s *indexSet) add(index uint64) bool {
	if s.opened(index) {
		r := s.openRange(index / s.rangeSize)
		return r != nil && len(s.addOffsets(r, []uint32{uint32(index % s.rangeSize)})) == 0
	}
	if !s.scattered.add(index) {
		return false
	}
	s.used++
	if number := index / s.rangeSize; index == s.start(number) {
		s.scattered.AscendRange(index, s.start(number+1), s.countClaim)
	} else {
		s.countClaim(index)
	}
	return true
}

// countClaim keeps s.claims up to date. It returns true, to go on through a tree.
func (s *indexSet) countClaim(index uint64) bool {
	if number := index / s.rangeSize; index == s.start(number) || s.claims[number] > 0 {
		s.claims[number]++
	}
	return true
}

// addOffsets is add for many indexes of one range. It returns those that were not free.
func (s *indexSet) addOffsets(r *openRange, offsets []uint32) (lost []uint32) {
	for _, offset := range offsets {
		if r.used.CheckedAdd(offset) {
			s.used++
		} else {
			lost = append(lost, offset)
		}
	}
	if r.used.GetCardinality() == s.size(r.number) {
		s.open = slices.DeleteFunc(s.open, func(other *openRange) bool { return other == r })
	}
	return lost
}

// rangeFor returns a range with a free index: the node's own, else a new one, else the
// one that has lain idle longest. It returns nil if there is none within the horizon.
func (s *indexSet) rangeFor(node string, horizon uint64) *openRange {
	for _, r := range s.open {
		if r.node == node {
			return r
		}
	}
	for len(s.open) < maxOpenRanges && s.cursor < s.ranges() && s.start(s.cursor+1) <= horizon {
		if r := s.openNext(); r != nil {
			return r
		}
	}
	if len(s.open) == 0 {
		return nil
	}
	return slices.MinFunc(s.open, func(a, b *openRange) int { return cmp.Compare(a.activeAt, b.activeAt) })
}

// openNext moves the cursor past one range, and returns it unless claims have filled it.
func (s *indexSet) openNext() *openRange {
	number, first, claims := s.cursor, s.start(s.cursor), s.claims[s.cursor]
	delete(s.claims, number)
	s.cursor++
	if claims == s.size(number) {
		s.passed += int(claims)
		return nil
	}
	r := &openRange{number: number, used: roaring.New()}
	s.scattered.AscendRange(first, s.start(s.cursor), func(index uint64) bool {
		r.used.Add(uint32(index - first))
		return true
	})
	for _, offset := range r.used.ToArray() {
		s.scattered.Delete(first + uint64(offset))
	}
	s.open = append(s.open, r)
	return r
}

// burn uses up every range that nodes could have picked from while count more
// indexes were used: the open ones, as many new ones as count could fill, and
// as many again as may be open, with a single pick in each.
func (s *indexSet) burn(count uint64) {
	end := addPositions(addPositions(s.start(s.cursor), count), maxOpenRanges*s.rangeSize)
	s.scattered.AscendGreaterOrEqual(s.start(s.cursor), func(index uint64) bool {
		if index >= end {
			return false
		}
		end++ // the picks had to go round it
		return true
	})
	s.burnTo(end)
}

// burnTo uses up the open ranges, and every range that has an index below end.
func (s *indexSet) burnTo(end uint64) {
	s.cursor, s.open, s.passed = max(s.cursor, min((end+s.rangeSize-1)/s.rangeSize, s.ranges())), nil, 0
	for index, ok := s.scattered.Min(); ok && s.opened(index); index, ok = s.scattered.Min() {
		s.scattered.DeleteMin()
	}
	s.used = s.start(s.cursor) + uint64(s.pastCursor())
}

func (s *indexSet) fields(c *codec.Codec) {
	c.Uint(&s.cursor)
	c.Require(s.cursor <= s.ranges())
	var next, unused uint64
	codec.Slice(c, &s.open, func(c *codec.Codec, slot **openRange) {
		if c.Reading() {
			*slot = new(openRange)
		}
		r := *slot
		c.Uint(&r.number)
		c.Require(next <= r.number && r.number < s.cursor)
		bitmapFields(c, &r.used, s.size(r.number))
		c.String(&r.node)
		c.Uint(&r.activeAt)
		next, unused = r.number+1, unused+s.size(r.number)-r.used.GetCardinality()
	})
	s.scattered.fields(c, s.pastCursor(), s.start(s.cursor), s.capacity)
	if c.Reading() {
		s.scattered.Ascend(s.countClaim)
		s.used = s.start(s.cursor) - unused + uint64(s.pastCursor())
	}
}

// bitmapFields codes the used offsets of a range that is not full, in roaring's
// portable format. Offsets are only ever added one at a time, so equal sets
// have equal containers and give equal bytes.
func bitmapFields(c *codec.Codec, bitmap **roaring.Bitmap, size uint64) {
	var data []byte
	if !c.Reading() {
		data, _ = (*bitmap).ToBytes() // it writes to memory
		c.View(&data)
		return
	}
	c.View(&data)
	b := roaring.New()
	if b.UnmarshalBinary(data) != nil || b.Validate() != nil || b.GetCardinality() >= size || !b.IsEmpty() && uint64(b.Maximum()) >= size {
		c.Fail(codec.ErrMalformed)
		b = roaring.New()
	}
	*bitmap = b
}
