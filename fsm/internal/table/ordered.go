package table

import (
	"bytes"
	"container/heap"
	"iter"
	"slices"
	"sort"

	"github.com/ticketd/ticketd/internal/codec"
)

// Ordered is a [Table] whose keys can be listed in order, and deleted. The zero Ordered is empty.
//
// Each full chunk of keys is sorted once, which takes two bytes a key. A list merges the chunks.
type Ordered struct {
	table Table
	runs  [][]uint16 // for each chunk but the last, the offsets of its records in the order of their keys
}

// Len returns the number of keys.
func (o *Ordered) Len() int { return o.table.Len() }

// Fork is [Table.Fork].
func (o *Ordered) Fork() Ordered { return Ordered{o.table.Fork(), o.runs} }

// Get returns the value of key.
func (o *Ordered) Get(key string) (value uint64, ok bool) { return o.table.Get(key) }

// Set gives key a value and reports whether the key is new.
func (o *Ordered) Set(key string, value uint64) (added bool) {
	added = o.table.Set(key, value)
	o.sortFullChunks()
	return added
}

// Fields is [Table.Fields].
func (o *Ordered) Fields(c *codec.Codec) {
	o.table.Fields(c)
	if c.Reading() {
		o.sortFullChunks()
	}
}

func (o *Ordered) sortFullChunks() {
	for chunks := o.table.keys.chunks; len(o.runs) < len(chunks)-1; {
		o.runs = append(o.runs, sortedRun(chunks[len(o.runs)], nil))
	}
}

// sortedRun returns the offsets of a chunk's records whose keys start with prefix.
func sortedRun(chunk, prefix []byte) []uint16 {
	var run []uint16
	for rest := chunk; len(rest) > 0; {
		offset := len(chunk) - len(rest)
		var key []byte
		key, _, rest = cutRecord(rest)
		if bytes.HasPrefix(key, prefix) {
			run = append(run, uint16(offset))
		}
	}
	slices.SortFunc(run, func(a, b uint16) int { return bytes.Compare(keyAt(chunk, a), keyAt(chunk, b)) })
	return slices.Clone(run) // without the spare capacity
}

func keyAt(chunk []byte, offset uint16) []byte {
	key, _ := cutField(chunk[offset:])
	return key
}

// Delete removes a key, and reports whether it was there. Its memory comes back with [Ordered.Sweep].
func (o *Ordered) Delete(key string) bool {
	t := &o.table
	position, known := t.position([]byte(key))
	if known {
		t.keys.remove([]byte(key))
		t.values.remove(position)
		t.encodedSize -= encodedSize(len(key))
	}
	return known
}

// Sweep frees the memory of deleted keys, in a step of bounded length.
func (o *Ordered) Sweep() {
	for _, swept := range o.table.keys.sweep(func([]byte, address) bool { return false }) {
		if swept < len(o.runs) {
			o.runs[swept] = sortedRun(o.table.keys.chunks[swept], nil)
		}
	}
}

// Keys are those that a table had at one moment, and perhaps some that had been deleted
// before. They can be read while the table changes.
type Keys struct {
	chunks [][]byte
	runs   [][]uint16
}

// Keys returns the table's present keys. It copies two slice headers for each chunk, and no key.
func (o *Ordered) Keys() Keys { return Keys{slices.Clone(o.table.keys.chunks), slices.Clone(o.runs)} }

// From yields, in order, the keys that start with prefix and are not below start.
func (k Keys) From(prefix, start string) iter.Seq[string] {
	return func(yield func(string) bool) {
		within := []byte(prefix)
		merge := k.cursors(within, []byte(max(prefix, start)))
		var last []byte
		for len(merge) > 0 {
			first := &merge[0]
			repeated := last != nil && bytes.Equal(first.key, last) // it was deleted, and set again
			if !repeated && !yield(string(first.key)) {
				return
			}
			last = first.key
			if !first.moveTo(1, within) {
				merge[0] = merge[len(merge)-1]
				merge = merge[:len(merge)-1]
			}
			if len(merge) > 0 {
				heap.Fix(&merge, 0)
			}
		}
	}
}

// cursors returns a cursor for each chunk that has a key with the prefix, at or above start.
func (k Keys) cursors(prefix, start []byte) (merge cursors) {
	for i, chunk := range k.chunks {
		c := cursor{chunk: chunk}
		if i < len(k.runs) {
			c.run = k.runs[i]
		} else {
			c.run = sortedRun(chunk, prefix)
		}
		at := sort.Search(len(c.run), func(j int) bool { return bytes.Compare(keyAt(chunk, c.run[j]), start) >= 0 })
		if c.moveTo(at, prefix) {
			merge = append(merge, c)
		}
	}
	heap.Init(&merge)
	return merge
}

// A cursor is the part of a chunk's run that has yet to be merged.
type cursor struct {
	chunk []byte
	run   []uint16
	key   []byte // the first of run
}

// moveTo passes over so many keys, and reports whether the next has the prefix.
func (c *cursor) moveTo(count int, prefix []byte) bool {
	c.run = c.run[count:]
	if len(c.run) == 0 {
		return false
	}
	c.key = keyAt(c.chunk, c.run[0])
	return bytes.HasPrefix(c.key, prefix)
}

// cursors is a heap.Interface, with the lowest key first. Only Init and Fix are used on it.
type cursors []cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return bytes.Compare(h[i].key, h[j].key) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
