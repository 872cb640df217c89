package partitionfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const (
	maxPartitions = 20_000_000 // what a cluster holds by default
	bucketCount   = 1024
	// mergeBytes is the size at which a bucket first drops its repeats, so that a file of few partitions and many rows takes little memory.
	mergeBytes = 512 << 10
)

// A rowSet keeps the row with the highest ID of each partition.
//
// One map of millions of names takes many times the file's size, and slows down as it outgrows the processor's
// caches. So rows are packed into buckets by a hash of their name, and repeats are found within one bucket at a time.
type rowSet struct {
	buckets  [bucketCount]bucket
	distinct int // as of each bucket's last merge

	// merge reuses these.
	merged []Row
	places map[string]int
}

type bucket struct {
	packed []byte // for each row its line, its ID and the length of its name as varints, and then the name

	mergedBytes, mergedRows int // what its last merge left
}

func (s *rowSet) add(row Row) error {
	b := &s.buckets[crc32.ChecksumIEEE([]byte(row.Partition))%bucketCount]
	b.add(row)
	if len(b.packed) < max(mergeBytes, 2*b.mergedBytes) {
		return nil
	}
	return s.merge(b)
}

// finish drops all the repeats that are left.
func (s *rowSet) finish() error {
	for i := range s.buckets {
		if err := s.merge(&s.buckets[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *rowSet) merge(b *bucket) error {
	if s.places == nil {
		s.places = map[string]int{}
	}
	clear(s.places)
	s.merged = s.merged[:0]
	for row := range b.all {
		if place, repeated := s.places[row.Partition]; !repeated {
			s.places[row.Partition] = len(s.merged)
			s.merged = append(s.merged, row)
		} else if row.LastID > s.merged[place].LastID {
			s.merged[place] = row
		}
	}
	b.packed = b.packed[:0]
	for _, row := range s.merged {
		b.add(row)
	}
	s.distinct += len(s.merged) - b.mergedRows
	b.mergedBytes, b.mergedRows = len(b.packed), len(s.merged)
	if s.distinct > maxPartitions {
		return fmt.Errorf("the file has more than %d partitions: split it", maxPartitions)
	}
	return nil
}

func (s *rowSet) all(yield func(Row) bool) {
	for i := range s.buckets {
		for row := range s.buckets[i].all {
			if !yield(row) {
				return
			}
		}
	}
}

func (b *bucket) add(row Row) {
	b.packed = binary.AppendUvarint(b.packed, uint64(row.Line))
	b.packed = binary.AppendUvarint(b.packed, uint64(row.LastID))
	b.packed = binary.AppendUvarint(b.packed, uint64(len(row.Partition)))
	b.packed = append(b.packed, row.Partition...)
}

// all yields rows whose names share one copy of the bucket.
func (b *bucket) all(yield func(Row) bool) {
	text, at := string(b.packed), 0
	next := func() uint64 {
		value, size := binary.Uvarint(b.packed[at:])
		at += size
		return value
	}
	for at < len(text) {
		line, id, length := int(next()), int64(next()), int(next())
		at += length
		if !yield(Row{line, text[at-length : at], id}) {
			return
		}
	}
}
