// Package tally keeps count of a load test in little memory, however long it runs.
// Its types are ready for use as zero values, by one goroutine at a time.
package tally

import (
	"cmp"
	"slices"
)

// IDs finds duplicates. It merges runs that touch, so its size follows the
// number of gaps and not the number of IDs.
type IDs struct {
	runs       []run
	merged     int // len(runs) after the last merge
	duplicates int64
}

type run struct{ first, last int64 }

// Add records the IDs from first to last, none of them negative.
func (s *IDs) Add(first, last int64) {
	s.runs = append(s.runs, run{first, last})
	if len(s.runs) > 2*s.merged+1024 {
		s.merge()
	}
}

// Duplicates returns how often an ID was added that had been added before.
func (s *IDs) Duplicates() int64 {
	s.merge()
	return s.duplicates
}

func (s *IDs) merge() {
	slices.SortFunc(s.runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	kept := s.runs[:0]
	for _, r := range s.runs {
		if len(kept) == 0 || r.first-1 > kept[len(kept)-1].last {
			kept = append(kept, r)
			continue
		}
		previous := &kept[len(kept)-1]
		s.duplicates += min(previous.last, r.last) - r.first + 1
		previous.last = max(previous.last, r.last)
	}
	s.runs, s.merged = kept, len(kept)
}
