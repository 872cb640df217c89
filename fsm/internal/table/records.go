// Package table holds the kinds of table that grow to tens of millions of entries: a
// [Table] of numbers, which may be [Ordered], a [Queue] that forgets its oldest
// entries, and a [Ledger].
//
// All pack their entries into chunks of bytes, in the order of insertion. So they
// are small, give the collector no pointers to follow, and are encoded alike on
// every node. They grow in small steps, and can be forked without being copied.
package table

import (
	"encoding/binary"
	"iter"
	"slices"
)

const (
	offsetBits = 16
	chunkSize  = 1 << offsetBits
	chunkMask  = 1<<(addressBits-offsetBits) - 1
	// addressBits allow for a terabyte of records at a time. A queue's addresses wrap around.
	addressBits = 40
)

// An address is a chunk's number and an offset in that chunk.
type address uint64

// records is a list of keys with a payload each. A record is never changed, so
// its bytes can be shared. It is the key and the payload, each after its length.
type records struct {
	chunks     [][]byte // no record spans two
	firstChunk address  // the number of chunks[0]
	oldest     int      // the offset in chunks[0] of the first record that is not dropped
	count      int
}

// fork returns a list to go on with, whose changes do not show in r.
func (r *records) fork() records {
	next := *r
	next.chunks = slices.Clone(r.chunks)
	return next
}

func (r *records) add(key, payload []byte) address {
	most := len(key) + len(payload) + 2*binary.MaxVarintLen32
	if len(r.chunks) == 0 {
		r.chunks = append(r.chunks, nil) // most tables stay small, so the first chunk starts so
	} else if len(r.chunks[len(r.chunks)-1])+most > chunkSize {
		r.chunks = append(r.chunks, make([]byte, 0, chunkSize))
	}
	last := len(r.chunks) - 1
	at := r.address(last, len(r.chunks[last]))
	r.chunks[last] = appendField(appendField(r.chunks[last], key), payload)
	r.count++
	return at
}

func (r *records) address(chunk, offset int) address {
	return (r.firstChunk+address(chunk))&chunkMask<<offsetBits | address(offset)
}

func (r *records) at(a address) (key, payload []byte) {
	key, payload, _ = cutRecord(r.chunks[(a>>offsetBits-r.firstChunk)&chunkMask][a%chunkSize:])
	return key, payload
}

// dropOldest returns the key and address that the record had.
func (r *records) dropOldest() (key []byte, at address) {
	at = r.address(0, r.oldest)
	key, _, rest := cutRecord(r.chunks[0][r.oldest:])
	r.oldest = len(r.chunks[0]) - len(rest)
	r.count--
	if len(rest) == 0 {
		r.chunks[0] = nil
		r.chunks, r.firstChunk, r.oldest = r.chunks[1:], r.firstChunk+1, 0
	}
	return key, at
}

// all yields each record's key and payload, oldest first.
func (r *records) all() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		from := r.oldest
		for _, chunk := range r.chunks {
			for rest := chunk[from:]; len(rest) > 0; {
				var key, payload []byte
				key, payload, rest = cutRecord(rest)
				if !yield(key, payload) {
					return
				}
			}
			from = 0
		}
	}
}

func appendField(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

func cutField(data []byte) (field, rest []byte) {
	length, n := binary.Uvarint(data)
	end := n + int(length)
	return data[n:end:end], data[end:]
}

func cutRecord(data []byte) (key, payload, rest []byte) {
	key, rest = cutField(data)
	payload, rest = cutField(rest)
	return key, payload, rest
}
