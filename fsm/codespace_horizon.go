package fsm

// A space that grows passes over the rest of each length, so it has fewer codes than
// positions. These methods convert between the two. They take a nil receiver for a
// generator that is no code space, which passes over nothing.

// reach returns the horizon that leaves room for about count codes past a position.
func (ls *codeLengths) reach(from, count uint64) uint64 {
	if ls == nil {
		return addPositions(from, count)
	}
	for i := ls.current; ; i++ {
		l := ls.all[i]
		start := l.indexAt(from)
		// The range in which the space will grow is needed whole.
		stop := l.start((l.used + ls.room(i) + l.rangeSize - 1) / l.rangeSize)
		if ahead := stop - min(start, stop); i < ls.last && count > ahead {
			count -= ahead
			continue
		}
		end := min(addPositions(start, count), l.capacity)
		if i > ls.current && l.ranges() == 1 && end < l.capacity {
			return l.first // or a restore would burn a whole length for the sake of a few codes
		}
		return l.first + l.start((end+l.rangeSize-1)/l.rangeSize)
	}
}

// below returns how many codes, used or still to be issued, lie below a position.
func (ls *codeLengths) below(position uint64) (count uint64) {
	if ls == nil {
		return position
	}
	for i, l := range ls.all[:ls.last+1] {
		count += min(l.indexAt(position), l.used+ls.room(i))
	}
	return count
}
