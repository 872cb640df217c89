package table

import (
	"bytes"
	"container/heap"
	"iter"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/ticketd/ticketd/internal/codec"
)

// Ordered is a [Table] whose keys can be listed in order, and deleted. The zero Ordered is empty.
//
// Each full chunk of keys is sorted once, which takes two bytes a key. A list merges the chunks.
type Ordered struct {
	table Table
	runs  [][]uint16 // for each chunk but the last, the offsets of its records in the order of their keys

	paused *atomic.Pointer[merge] // where the latest page ended; nil until a chunk is full
}

// Len returns the number of keys.
func (o *Ordered) Len() int { return o.table.Len() }

// Fork is [Table.Fork].
func (o *Ordered) Fork() Ordered { return Ordered{o.table.Fork(), o.runs, o.paused} }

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
		if o.paused == nil {
			o.paused = new(atomic.Pointer[merge])
		}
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
			o.paused.Store(nil) // it would keep the old chunk alive
		}
	}
}

// Keys are those that a table had at one moment, and perhaps some that had been deleted
// before. They can be read while the table changes.
type Keys struct {
	chunks [][]byte
	runs   [][]uint16
	paused *atomic.Pointer[merge]
}

// Keys returns the table's present keys. It copies two slice headers for each chunk, and no key.
func (o *Ordered) Keys() Keys {
	return Keys{slices.Clone(o.table.keys.chunks), slices.Clone(o.runs), o.paused}
}

// From yields, in order, the keys that start with prefix and are not below start.
func (k Keys) From(prefix, start string) iter.Seq[string] {
	return func(yield func(string) bool) {
		m := &merge{prefix: []byte(prefix)}
		m.extend(k, max(prefix, start))
		m.run(yield)
	}
}

// Page is From for one page of a list. To start a merge takes a search in every chunk, so a list of a large
// table would take quadratic time. A page therefore goes on with the merge of the page before, if that fits.
func (k Keys) Page(prefix, start string) iter.Seq[string] {
	if k.paused == nil {
		return k.From(prefix, start)
	}
	return func(yield func(string) bool) {
		start := max(prefix, start)
		m := k.paused.Swap(nil)
		if m == nil || !m.leadsTo(prefix, start) || m.full > len(k.runs) {
			m = &merge{prefix: []byte(prefix)}
		}
		m.extend(k, start)
		m.run(yield)
		if len(m.cursors) > 0 {
			k.paused.Store(m)
		}
	}
}

// A merge goes through the keys with a prefix, in order.
type merge struct {
	prefix  []byte
	from    string // it has passed over no key from this one on
	full    int    // how many chunks were full when it last looked
	cursors cursors
}

// leadsTo reports whether the next key of a merge that has not ended is the first from start on.
func (m *merge) leadsTo(prefix, start string) bool {
	return prefix == string(m.prefix) && m.from <= start && start <= string(m.cursors[0].key)
}

// extend takes in the chunks that are new to the merge or may have grown, from start on.
func (m *merge) extend(k Keys, start string) {
	if growing := slices.IndexFunc(m.cursors, func(c cursor) bool { return c.growing }); growing >= 0 {
		heap.Remove(&m.cursors, growing)
	}
	from := []byte(start)
	for i := m.full; i < len(k.chunks); i++ {
		c := cursor{chunk: k.chunks[i], growing: i >= len(k.runs)}
		if c.growing {
			c.run = sortedRun(c.chunk, m.prefix)
		} else {
			c.run = k.runs[i]
		}
		at := sort.Search(len(c.run), func(j int) bool { return bytes.Compare(keyAt(c.chunk, c.run[j]), from) >= 0 })
		if c.moveTo(at, m.prefix) {
			m.cursors = append(m.cursors, c)
			heap.Fix(&m.cursors, len(m.cursors)-1)
		}
	}
	m.from, m.full = start, len(k.runs)
}

// run yields keys until one is declined, which then stays the next.
func (m *merge) run(yield func(string) bool) {
	var last []byte
	for len(m.cursors) > 0 {
		first := &m.cursors[0]
		repeated := last != nil && bytes.Equal(first.key, last) // it was deleted, and set again
		if !repeated && !yield(string(first.key)) {
			break
		}
		last = first.key
		if first.moveTo(1, m.prefix) {
			heap.Fix(&m.cursors, 0)
		} else {
			heap.Pop(&m.cursors)
		}
	}
	if last != nil {
		m.from = string(last) + "\x00"
	}
}

// A cursor is the part of a chunk's run that has yet to be merged.
type cursor struct {
	chunk   []byte
	run     []uint16
	key     []byte // the first of run
	growing bool   // its chunk was not yet full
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

// cursors is a heap.Interface, with the lowest key first.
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
