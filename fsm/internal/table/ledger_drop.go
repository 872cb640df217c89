package table

import "encoding/binary"

// Drop deletes the oldest rows of a partition, up to most of them, and returns how many.
// A partition with no rows left is gone. The memory comes back with [Ledger.Sweep].
func (l *Ledger) Drop(partition string, most int) (dropped int) {
	number, known := l.partitionNumber(partition)
	if !known {
		return 0
	}
	c := l.partitions.change(number)
	for ; dropped < most && c.count > 0; dropped++ {
		row := c.first
		c.first, c.count = l.links.get(row).next, c.count-1
		l.dropRow(row)
	}
	if c.count == 0 {
		l.names.remove([]byte(partition))
		l.partitions.remove(number)
	}
	return dropped
}

func (l *Ledger) dropRow(row uint32) {
	r, key, partition := l.decode(row)
	record := l.links.get(row).record
	l.links.remove(row)
	l.signposts.Delete(signpost{first: r.First, partition: partition})
	if len(key) == 0 {
		l.rows.discard(record)
		return
	}
	earliestKey := recordKey(make([]byte, 0, 160), string(key), 0)
	earliest, _ := numberUnder(&l.rows, earliestKey)
	if earliest != row {
		l.rows.remove(recordKey(nil, string(key), partition+1))
		l.reuses.Delete(reuse{earliest, row})
	}
	// The other rows with a key are found through the earliest, whose record therefore outlasts them.
	if !l.links.has(earliest) && !l.isReused(earliest) {
		l.rows.remove(earliestKey)
	}
}

func (l *Ledger) isReused(earliest uint32) (reused bool) {
	l.reuses.AscendGreaterOrEqual(reuse{earliest: earliest}, func(r reuse) bool {
		reused = r.earliest == earliest
		return false
	})
	return reused
}

// Dropped returns how many rows have been dropped in all.
func (l *Ledger) Dropped() int { return int(l.links.end) - l.links.count }

// Sweep frees the memory of dropped rows, in a step of bounded length.
func (l *Ledger) Sweep() {
	l.rows.sweep(func(payload []byte, to address) bool {
		row, _ := binary.Uvarint(payload)
		kept := l.links.has(uint32(row))
		if kept {
			l.links.change(uint32(row)).record = to
		}
		return kept
	})
	l.names.sweep(func(payload []byte, to address) bool {
		number, _ := binary.Uvarint(payload)
		kept := l.partitions.has(uint32(number))
		if kept {
			l.partitions.change(uint32(number)).name = to
		}
		return kept
	})
}
