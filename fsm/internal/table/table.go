// Package table is a map from short strings to numbers that never deletes.
//
// It is made for tens of millions of entries. Against a Go map it takes a third
// of the memory, holds no pointer for the collector to follow, and keeps its
// entries in the order of insertion, so that its encoding is the same on every
// node and costs one copy.
package table

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/ticketd/ticketd/internal/codec"
)

const (
	valueSize  = 8
	offsetBits = 40 // of a slot; the rest holds the top of the key's hash
	offsetMask = 1<<offsetBits - 1
)

// The seed places entries in slots, which are never encoded or iterated over.
var seed = maphash.MakeSeed()

// Table maps keys to values. The zero Table is empty.
type Table struct {
	records []byte   // each: the key's length as a varint, the key, the value
	slots   []uint64 // open addressing; 0 is free, otherwise a hash tag and a record's offset + 1
	count   int
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.count }

// Get returns the value of key.
func (t *Table) Get(key string) (value uint64, ok bool) {
	if t.count == 0 {
		return 0, false
	}
	if _, stored := t.find(key, maphash.String(seed, key)); stored != nil {
		return binary.LittleEndian.Uint64(stored), true
	}
	return 0, false
}

// Set gives key a value and reports whether the key is new.
func (t *Table) Set(key string, value uint64) (added bool) {
	if t.count >= len(t.slots)/4*3 {
		t.index(max(8, 2*len(t.slots)))
	}
	hash := maphash.String(seed, key)
	slot, stored := t.find(key, hash)
	if stored != nil {
		binary.LittleEndian.PutUint64(stored, value)
		return false
	}
	t.slots[slot] = hash&^offsetMask | uint64(len(t.records)+1)
	t.records = binary.AppendUvarint(t.records, uint64(len(key)))
	t.records = append(t.records, key...)
	t.records = binary.LittleEndian.AppendUint64(t.records, value)
	t.count++
	return true
}

// Fields writes or reads the table.
func (t *Table) Fields(c *codec.Codec) {
	c.Bytes(&t.records)
	if !c.Reading() {
		return
	}
	t.count = 0
	for rest := t.records; len(rest) > 0; t.count++ {
		length, n := binary.Uvarint(rest)
		if n <= 0 || len(rest)-n < valueSize || length > uint64(len(rest)-n-valueSize) {
			*t = Table{}
			c.Fail(codec.ErrMalformed)
			return
		}
		rest = rest[n+int(length)+valueSize:]
	}
	if t.count > 0 {
		size := 8
		for t.count >= size/4*3 {
			size *= 2
		}
		t.index(size)
	}
}

// find returns the stored value of key, or else nil and the slot for it.
func (t *Table) find(key string, hash uint64) (slot int, value []byte) {
	mask := len(t.slots) - 1
	for slot = int(hash) & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if entry := t.slots[slot]; entry&^offsetMask == hash&^offsetMask {
			if k, v, _ := t.record(int(entry&offsetMask) - 1); string(k) == key {
				return slot, v
			}
		}
	}
	return slot, nil
}

func (t *Table) record(offset int) (key, value []byte, next int) {
	length, n := binary.Uvarint(t.records[offset:])
	end := offset + n + int(length)
	return t.records[offset+n : end], t.records[end : end+valueSize], end + valueSize
}

// index builds the slots anew; size is a power of two.
func (t *Table) index(size int) {
	t.slots = make([]uint64, size)
	for offset := 0; offset < len(t.records); {
		key, _, next := t.record(offset)
		hash := maphash.Bytes(seed, key)
		slot := int(hash) & (size - 1)
		for t.slots[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		t.slots[slot] = hash&^offsetMask | uint64(offset+1)
		offset = next
	}
}
