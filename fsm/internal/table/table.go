package table

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	valueSize = 8
	pageSize  = 256 // values
)

// Table maps keys to numbers, and never deletes. The zero Table is empty.
//
// A record's payload is its position in the order of insertion. The values, which
// change, lie apart in that order, so a change after a fork copies only a page of them.
type Table struct {
	keys        indexed
	pages       []*page
	forks       uint64
	encodedSize int
}

type page struct {
	values []uint64
	forks  uint64 // if the table's differs, the page is shared with an earlier table
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.keys.count }

// Fork returns the table to go on with. From then on t is good only for Len and
// for being written by Fields, which may happen while the new table changes.
func (t *Table) Fork() Table {
	return Table{keys: t.keys.fork(), pages: slices.Clone(t.pages), forks: t.forks + 1, encodedSize: t.encodedSize}
}

// Get returns the value of key.
func (t *Table) Get(key string) (value uint64, ok bool) {
	position, ok := t.position([]byte(key))
	if !ok {
		return 0, false
	}
	return t.value(position), true
}

// Set gives key a value and reports whether the key is new.
func (t *Table) Set(key string, value uint64) (added bool) { return t.set([]byte(key), value) }

func (t *Table) set(key []byte, value uint64) (added bool) {
	position, known := t.position(key)
	if known {
		t.ownPage(position).values[position%pageSize] = value
		return false
	}
	position = uint64(t.Len())
	var payload [binary.MaxVarintLen64]byte
	t.keys.add(key, binary.AppendUvarint(payload[:0], position))
	if position%pageSize == 0 {
		// The first page starts small, as most tables stay.
		t.pages = append(t.pages, &page{values: make([]uint64, 0, min(position, pageSize)), forks: t.forks})
	}
	last := t.ownPage(position)
	last.values = append(last.values, value)
	t.encodedSize += (bits.Len(uint(len(key))|1)+6)/7 + len(key) + valueSize
	return true
}

func (t *Table) position(key []byte) (position uint64, ok bool) {
	payload, ok := t.keys.get(key)
	position, _ = binary.Uvarint(payload)
	return position, ok
}

func (t *Table) value(position uint64) uint64 {
	return t.pages[position/pageSize].values[position%pageSize]
}

// ownPage returns the page of a position, for changing it.
func (t *Table) ownPage(position uint64) *page {
	p := &t.pages[position/pageSize]
	if (*p).forks != t.forks {
		*p = &page{values: slices.Clone((*p).values), forks: t.forks}
	}
	return *p
}

// Fields writes the table, or reads into an empty one. The encoding is its size in
// bytes, then each key after its length and before its value.
func (t *Table) Fields(c *codec.Codec) {
	size := c.Len(t.encodedSize)
	if c.Reading() {
		t.read(c, size)
		return
	}
	var position uint64
	var value [valueSize]byte
	for key := range t.keys.all() {
		binary.LittleEndian.PutUint64(value[:], t.value(position))
		c.View(&key)
		c.Fixed(value[:])
		if position++; c.Failed() {
			return
		}
	}
}

func (t *Table) read(c *codec.Codec, size int) {
	var key, view []byte
	var value [valueSize]byte
	for t.encodedSize < size && !c.Failed() {
		c.View(&view)
		key = append(key[:0], view...)
		c.Fixed(value[:])
		c.Require(t.set(key, binary.LittleEndian.Uint64(value[:])))
	}
	c.Require(t.encodedSize == size)
}
