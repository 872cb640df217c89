package table

import "slices"

// A record cannot be taken out of its chunk, whose bytes a fork may be reading. So a deleted record
// stays there as waste, until sweep puts a copy without it in the chunk's place. No encoding shows
// the waste, so nodes that have swept different chunks still hold equal states.

const (
	// A chunk is worth sweeping once this fraction of it is waste.
	wasteShare = 8
	// chunksPerSweep bounds the copying in one sweep, to some milliseconds.
	chunksPerSweep = 16
)

// remove deletes a record that is in the index.
func (x *indexed) remove(key []byte) {
	s, i, _ := x.find(key)
	slot := s.slots[i]
	s.remove(slot)
	x.discard(address(slot & addressMask))
}

// discard counts a record as waste.
func (x *indexed) discard(at address) {
	number := int(at >> offsetBits)
	record := x.chunks[number][at%chunkSize:]
	_, _, rest := cutRecord(record)
	if x.waste == nil {
		x.waste = map[int]int{}
	}
	x.waste[number] += len(record) - len(rest)
	x.count--
}

// sweep frees waste, and returns the numbers of the chunks that it has replaced. It keeps the records that are in the
// index, and those for which moved reports true. moved is told where each record lies from now on, if it is kept.
func (x *indexed) sweep(moved func(payload []byte, to address) (keep bool)) (swept []int) {
	copied := 0
	for number, waste := range x.waste {
		switch size := len(x.chunks[number]); {
		case waste == size:
			x.chunks[number] = nil
		case waste >= size/wasteShare && copied < chunksPerSweep:
			x.copyChunk(number, moved)
			copied++
		default:
			continue
		}
		delete(x.waste, number)
		swept = append(swept, number)
	}
	return swept
}

func (x *indexed) copyChunk(number int, moved func(payload []byte, to address) bool) {
	old := x.chunks[number]
	kept := make([]byte, 0, len(old)-x.waste[number])
	for offset := 0; offset < len(old); {
		key, payload, rest := cutRecord(old[offset:])
		end, to := len(old)-len(rest), x.address(number, len(kept))
		inIndex := x.readdress(key, x.address(number, offset), to)
		if moved(payload, to) || inIndex {
			kept = append(kept, old[offset:end]...)
		}
		offset = end
	}
	x.chunks[number] = slices.Clip(kept)
}

// readdress points the index at a record's new place, and reports whether the index has the record.
func (x *indexed) readdress(key []byte, from, to address) bool {
	if x.shards == nil {
		return false
	}
	s, tag := x.locate(key)
	for i := s.home(tag); s.slots[i] != 0; i = s.after(i) {
		if s.slots[i] == tag|uint64(from) {
			s.slots[i] = tag | uint64(to)
			return true
		}
	}
	return false
}
