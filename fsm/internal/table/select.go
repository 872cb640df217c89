package table

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
)

// Keys are those that a table had at one moment. They can be read while it changes.
type Keys struct {
	chunks [][]byte
}

// Keys returns the table's present keys. It copies a slice header for each chunk, and no key.
func (t *Table) Keys() Keys { return Keys{slices.Clone(t.keys.chunks)} }

// Lowest returns, in order, the lowest count keys that start with prefix and lie
// above after. It reads every key once, and holds twice count of them at most.
func (k Keys) Lowest(prefix, after string, count int) []string {
	var found [][]byte
	var cutOff []byte // count keys are known to be at or below it
	start, above := []byte(prefix), []byte(after)
	for rest := range k.scattered() {
		for len(rest) > 0 {
			var key []byte
			key, _, rest = cutRecord(rest)
			if cutOff != nil && bytes.Compare(key, cutOff) > 0 || bytes.Compare(key, above) <= 0 || !bytes.HasPrefix(key, start) {
				continue
			}
			if found = append(found, key); len(found) == 2*count {
				slices.SortFunc(found, bytes.Compare)
				found, cutOff = found[:count], found[count-1]
			}
		}
	}
	slices.SortFunc(found, bytes.Compare)
	keys := make([]string, min(count, len(found)))
	for i := range keys {
		keys[i] = string(found[i])
	}
	return keys
}

// scattered yields each chunk once: the first, the middle one, those at the quarters, and
// so on. Read from first to last, keys that came in falling order would all have to be sorted.
func (k Keys) scattered() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		width := bits.Len(uint(len(k.chunks)))
		for i := range uint(1) << width {
			if at := int(bits.Reverse(i) >> (bits.UintSize - width)); at < len(k.chunks) && !yield(k.chunks[at]) {
				return
			}
		}
	}
}
