package fsm

import (
	"slices"

	"github.com/ticketd/ticketd/internal/problem"
)

// A code space's reserved words only grow. A definition that leaves one out keeps it,
// so an older version of an application can start beside a newer one.

// unreserved returns those of the words that the space has not reserved.
func (s *codeSpace) unreserved(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		_, found := slices.BinarySearch(s.reserved, word)
		return found
	})
}

// conflictWithWords refuses a list of reserved words that the space cannot take on.
func (s *codeSpace) conflictWithWords(t *txn, p *PutCodeSpace, words []string) error {
	if slices.Equal(s.reserved, words) {
		return nil
	}
	// A space that never issued is replaced, and so loses the words that are left out.
	if t.format < sinceAddedWords || replaceable(s) {
		return problem.New(problem.Conflict,
			"the code space %q exists with another list of reserved words, which never changes; "+
				"give the same %d, and claim further words as aliases",
			p.Name, len(s.reserved))
	}
	if p.recalled { // the lost cluster has made the checks below
		return nil
	}
	added := s.unreserved(words)
	if total := len(s.reserved) + len(added); total > maxListedWords {
		return problem.New(problem.Conflict, "the code space %q would have %d reserved words, and may have %d", p.Name, total, maxListedWords)
	}
	for _, word := range added {
		if s.isUsed(word) {
			return problem.New(problem.Conflict,
				"the code space %q cannot reserve %q, which is already used as an alias or a code; leave it out", p.Name, word)
		}
	}
	return t.checkAliasRoom(p.Name, s.claimed, len(added))
}

// reserve adds to the reserved words.
func (s *codeSpace) reserve(t *txn, words []string) {
	added := s.unreserved(words)
	if len(added) == 0 {
		return
	}
	for _, word := range added {
		s.claim(t, word)
	}
	s.reserved = slices.Concat(s.reserved, added) // a view may hold the old list
	slices.Sort(s.reserved)
}
