package fsm

import (
	"math"

	"github.com/google/btree"

	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/internal/codec"
)

// A numberSet holds numbers in order, in about 12 bytes each however far apart they lie.
type numberSet struct {
	*btree.BTreeG[uint64]
}

// noSpareNodes takes the place of each tree's own list of spare nodes, which is many times the size of an empty tree.
var noSpareNodes = btree.NewFreeListG[uint64](0)

func newNumberSet() numberSet { return numberSet{btree.NewWithFreeListG(64, isBelow, noSpareNodes)} }

func isBelow(a, b uint64) bool { return a < b }

// fork shares the tree's nodes until they change.
func (s numberSet) fork() numberSet { return numberSet{s.Clone()} }

// add reports whether n is new.
func (s numberSet) add(n uint64) bool {
	_, had := s.ReplaceOrInsert(n)
	return !had
}

// fields codes the count numbers that lie from next up to end, each as its distance from the one before.
func (s numberSet) fields(c *codec.Codec, count int, next, end uint64) {
	count = c.Len(count)
	if !c.Reading() {
		s.AscendGreaterOrEqual(next, func(n uint64) bool {
			gap := n - next
			c.Uint(&gap)
			next = n + 1
			return !c.Failed()
		})
		return
	}
	for ; count > 0 && !c.Failed(); count-- {
		var gap uint64
		c.Uint(&gap)
		c.Require(gap < end-next)
		s.add(next + gap)
		next += gap + 1
	}
}

// A wordSet holds the used texts that are not codes of their space. Most are
// short enough to be kept as numbers, in a third of the table's memory.
type wordSet struct {
	short   numberSet
	long    table.Table
	dropped int // by dropTables; they still count
}

// wordDigits are all the characters of an alias. Snapshots depend on their order.
var wordDigits, _ = alphabet.New("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz")

const maxPackedLength = 10

// packWord returns a number that no other word has, for one that is short enough.
func packWord(word string) (n uint64, ok bool) {
	if len(word) > maxPackedLength {
		return 0, false
	}
	n, err := wordDigits.Decode(word)
	return 1<<(6*len(word)) | n, err == nil // the high bit keeps leading hyphens
}

func (s *wordSet) fork() wordSet { return wordSet{s.short.fork(), s.long.Fork(), s.dropped} }

func (s *wordSet) len() int { return s.short.Len() + s.long.Len() + s.dropped }

func (s *wordSet) has(word string) bool {
	if n, ok := packWord(word); ok {
		return s.short.Has(n)
	}
	_, ok := s.long.Get(word)
	return ok
}

// countOfLength returns how many words may have a length, and stops counting at limit.
func (s *wordSet) countOfLength(length, limit int) (count int) {
	if length > maxPackedLength {
		return min(s.long.Len(), limit) // they are in no order
	}
	s.short.AscendRange(1<<(6*length), 2<<(6*length), func(uint64) bool {
		count++
		return count < limit
	})
	return count
}

// add reports whether word is new.
func (s *wordSet) add(word string) bool {
	if n, ok := packWord(word); ok {
		return s.short.add(n)
	}
	return s.long.Set(word, 0)
}

func (s *wordSet) fields(c *codec.Codec) {
	s.short.fields(c, s.short.Len(), 0, math.MaxUint64)
	s.long.Fields(c)
}
