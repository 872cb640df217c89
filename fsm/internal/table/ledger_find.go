package table

import "iter"

// These methods return the numbers of rows, for [Ledger.Row].

// Rows yields the rows in the order in which they came, from a row on.
func (l *Ledger) Rows(from uint64) iter.Seq[int] { return asInts(&l.links, from) }

// Has reports whether there is a row with this number.
func (l *Ledger) Has(row uint64) bool { return row < uint64(l.links.end) && l.links.has(uint32(row)) }

// Partitions yields the numbers of the partitions that have rows, from a number on.
func (l *Ledger) Partitions(from uint64) iter.Seq[int] { return asInts(&l.partitions, from) }

func asInts[T link | chain](c *column[uint32, T], from uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for number := range c.numbers(uint32(min(from, uint64(c.end)))) {
			if !yield(int(number)) {
				return
			}
		}
	}
}

// Partition returns the name of a partition. They are numbered from 0, in the order of their first rows.
func (l *Ledger) Partition(number int) string {
	name, _ := l.names.at(l.partitions.get(uint32(number)).name)
	return string(name)
}

// Bounds returns the first and the last row of a partition, if it has any.
func (l *Ledger) Bounds(partition string) (first, last int, ok bool) {
	number, ok := l.partitionNumber(partition)
	if !ok {
		return 0, 0, false
	}
	c := l.partitions.get(number)
	return int(c.first), int(c.last), true
}

// From yields, in order, the rows of a partition that end above a position.
func (l *Ledger) From(partition string, position uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		number, ok := l.partitionNumber(partition)
		if !ok {
			return
		}
		row := l.partitions.get(number).first
		l.signposts.DescendLessOrEqual(signpost{first: position, partition: number}, func(s signpost) bool {
			if s.partition == number {
				row = s.row
			}
			return false
		})
		for {
			link := l.links.get(row)
			if link.end > position && !yield(int(row)) || link.next == 0 {
				return
			}
			row = link.next
		}
	}
}

// Find returns the row of a partition that has a key.
func (l *Ledger) Find(partition, key string) (row int, ok bool) {
	buf := make([]byte, 0, 160)
	found, ok := numberUnder(&l.rows, recordKey(buf, key, 0))
	if !ok {
		return 0, false
	}
	number, ok := l.partitionNumber(partition)
	if ok && (!l.links.has(found) || l.links.get(found).partition != number) {
		found, ok = numberUnder(&l.rows, recordKey(buf, key, number+1))
	}
	return int(found), ok
}

// WithKey yields, in order, the rows of all partitions that have a key, from a row on.
func (l *Ledger) WithKey(key string, from uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		earliest, ok := numberUnder(&l.rows, recordKey(nil, key, 0))
		if !ok || from >= uint64(l.links.end) {
			return
		}
		if uint64(earliest) >= from && l.links.has(earliest) && !yield(int(earliest)) {
			return
		}
		l.reuses.AscendGreaterOrEqual(reuse{earliest, uint32(from)}, func(r reuse) bool {
			return r.earliest == earliest && yield(int(r.row))
		})
	}
}

// Count returns how many rows a partition has.
func (l *Ledger) Count(partition string) int {
	number, known := l.partitionNumber(partition)
	if !known {
		return 0
	}
	return int(l.partitions.get(number).count)
}

// Chain yields a row, and then the later rows of its partition.
func (l *Ledger) Chain(row int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for row := uint32(row); yield(int(row)); {
			row = l.links.get(row).next
			if row == 0 {
				return
			}
		}
	}
}
