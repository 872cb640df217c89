package fsm

import (
	"fmt"
	"math"
	"slices"
)

// A restore must cover lengths that the saved state has not reached, and even those past
// its max_length, which the lost cluster may have raised. What it burns there is used like
// any other code: no alias can take it, and it is not issued if max_length is raised again.

// A growth is how far a space has grown, and by what rule.
type growth struct {
	length int   // as codeLengths.current
	growAt int64 // 0 if it has none yet
}

// disputeGrowth notes, for the skip that follows, that the lost cluster may not have grown as this
// state has or is about to. It may have gone on drawing from the length that from returns for a space.
func (s *contents) disputeGrowth(from func(*codeSpace) int) {
	for _, g := range s.generators[CodeSpaces].sorted {
		space := s.own(g).(*codeSpace)
		sure := space.lengths.sureGrowth()
		sure.length = min(sure.length, from(space))
		space.lengths.undisputed = &sure
	}
}

// sureGrowth returns what the lost cluster is known to have shared with this state.
func (ls *codeLengths) sureGrowth() growth {
	if ls.undisputed == nil {
		return growth{ls.current, ls.growAt}
	}
	return *ls.undisputed
}

func (s *codeSpace) currentLength() int { return s.lengths.current }

// lengthAtHorizon returns where a cluster that was restored to the horizon went on, at the earliest.
func (s *codeSpace) lengthAtHorizon() int {
	return slices.Index(s.lengths.all, s.lengths.at(s.horizon))
}

// skip also freezes the space, unless the state is exact: no burning can cover the aliases
// that were claimed since the state was saved, so they have to be imported.
func (s *codeSpace) skip(skip Skip) string {
	ls := &s.lengths
	before, beforePast := ls.used(), s.usedPastMaxLength()
	sure := ls.sureGrowth()
	ls.current, ls.undisputed = sure.length, nil
	if skip.ToHorizon {
		s.burnToHorizon(skip.Exact)
	}
	if !skip.ToHorizon || skip.Count > 0 {
		s.burnInEachLength(skip.Count, sure.growAt)
	}
	ls.grow()
	s.recalledAt = 0
	summary := fmt.Sprintf("skips %d codes, in whole ranges, which leaves %d", ls.used()-before, ls.remaining())
	if !skip.Exact {
		s.frozen = true
		summary += "; it is frozen until you import the newer aliases and resume it"
	}
	if past := s.usedPastMaxLength() - beforePast; past > 0 {
		summary += fmt.Sprintf("; it also skips %d longer codes, in case max_length was raised since", past)
	}
	return summary
}

func (s *codeSpace) usedPastMaxLength() (count uint64) {
	for _, l := range s.lengths.all[s.lengths.last+1:] {
		count += l.used
	}
	return count
}

func (s *codeSpace) burnToHorizon(exact bool) {
	for i := s.lengths.current; s.length(i) != nil; i++ {
		l := s.length(i)
		if !exact || l.ranges() > 1 {
			l.burnTo(l.indexAt(s.horizon))
		}
		if s.horizon <= l.end() {
			return
		}
	}
}

// burnInEachLength burns count codes in every length that so many could have brought the space to.
func (s *codeSpace) burnInEachLength(count uint64, growAt int64) {
	growAt = max(growAt, 1) // if there is none, the lost cluster may have been given the least
	for i := s.lengths.current; s.length(i) != nil; i++ {
		l, moved := s.length(i), count
		if l.hasWords { // picks that met them were lost, and others were made
			moved = addPositions(moved, uint64(s.words.countOfLength(l.codec.Width(), math.MaxInt)))
		}
		// The count may leave out what nodes held in memory. With 32 of them, that is a 32nd of what is free.
		held := min(l.free()/32, maxOpenRanges*l.rangeSize)
		outgrown := addPositions(moved, held) >= l.roomBefore(growAt)
		l.burn(moved)
		if !outgrown {
			return
		}
	}
}

// burnedAhead returns how far restores have burned each length past the current one, and 0 for the
// others. The horizon does not say that, so the archive keeps it with the definition.
func (s *codeSpace) burnedAhead() (ends []uint64) {
	for i, l := range s.lengths.all {
		if i > s.lengths.current && l.cursor > 0 {
			ends = append(append(ends, make([]uint64, i-len(ends))...), l.start(l.cursor))
		}
	}
	return ends
}

// recallBurns burns again what a recorded definition says was burned.
func (s *codeSpace) recallBurns(recorded *PutCodeSpace) {
	for i, end := range recorded.burnedAhead {
		if l := s.length(i); l != nil && end > l.start(l.cursor) {
			l.burnTo(min(end, l.capacity))
		}
	}
}
