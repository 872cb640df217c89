package table

import (
	"encoding/binary"
	"math/bits"

	"github.com/ticketd/ticketd/internal/codec"
)

const valueSize = 8

// Table maps keys to numbers. The zero Table is empty.
//
// A record's payload is its position in the order of insertion. The values, which
// change, lie apart in that order, so a change after a fork copies only a page of them.
type Table struct {
	keys        indexed
	values      column[uint64, uint64]
	encodedSize int
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.values.count }

// Fork returns the table to go on with. From then on t is good only for Len and
// for being written by Fields, which may happen while the new table changes.
func (t *Table) Fork() Table { return Table{t.keys.fork(), t.values.fork(), t.encodedSize} }

// Get returns the value of key.
func (t *Table) Get(key string) (value uint64, ok bool) {
	position, ok := t.position([]byte(key))
	if !ok {
		return 0, false
	}
	return t.values.get(position), true
}

// Set gives key a value and reports whether the key is new.
func (t *Table) Set(key string, value uint64) (added bool) { return t.set([]byte(key), value) }

func (t *Table) set(key []byte, value uint64) (added bool) {
	position, known := t.position(key)
	if known {
		*t.values.change(position) = value
		return false
	}
	position = t.values.end
	var payload [binary.MaxVarintLen64]byte
	t.keys.add(key, binary.AppendUvarint(payload[:0], position))
	t.values.put(position, value)
	t.encodedSize += encodedSize(len(key))
	return true
}

func encodedSize(keyLength int) int { return (bits.Len(uint(keyLength)|1)+6)/7 + keyLength + valueSize }

func (t *Table) position(key []byte) (position uint64, ok bool) {
	payload, ok := t.keys.get(key)
	position, _ = binary.Uvarint(payload)
	return position, ok
}

// Fields writes the table, or reads into an empty one. The encoding is its size in
// bytes, then each key after its length and before its value.
func (t *Table) Fields(c *codec.Codec) {
	size := c.Len(t.encodedSize)
	if c.Reading() {
		t.read(c, size)
		return
	}
	var value [valueSize]byte
	for key, payload := range t.keys.all() {
		position, _ := binary.Uvarint(payload)
		if !t.values.has(position) {
			continue
		}
		binary.LittleEndian.PutUint64(value[:], t.values.get(position))
		c.View(&key)
		c.Fixed(value[:])
		if c.Failed() {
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
