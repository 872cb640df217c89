package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

// CodeSpaces is the kind of generator that issues short random codes.
const CodeSpaces Kind = "codespaces"

// A codeSpace knows of every text whether it is used. A text that the space
// could generate is recorded by its index, and any other as a word; the codec
// alone tells which, so a draw and a claim always meet in the same place.
type codeSpace struct {
	common
	format       CodeFormat
	reserved     []string        // canonical and sorted
	blockedWords []string        // sorted
	codec        *codetext.Codec // made from format

	indexes indexSet
	words   wordSet
	claimed uint64 // aliases, imported codes and reserved words, in either place

	// Codes taken up to this entry of the log must leave the nodes' memories.
	recalledAt uint64
	lastImport importReceipt
}

func (s *codeSpace) state(c *codec.Codec) {
	s.format.fields(c)
	codec.Slice(c, &s.reserved, (*codec.Codec).String)
	codec.Slice(c, &s.blockedWords, (*codec.Codec).String)
	c.Bool(&s.frozen)
	if c.Reading() {
		if err := s.prepare(); err != nil {
			c.Fail(codec.ErrMalformed)
			return
		}
	}
	s.indexes.fields(c)
	s.words.fields(c)
	c.Uint(&s.claimed)
	c.Uint(&s.recalledAt)
	s.lastImport.fields(c)
}

func (s *codeSpace) fork() generator {
	next := *s
	next.indexes, next.words = s.indexes.fork(), s.words.fork()
	return &next
}

func (s *codeSpace) dropTables() {
	s.indexes.scattered, s.indexes.passed = newNumberSet(), -s.indexes.pastCursor() // which then stays the same
	s.words = wordSet{short: newNumberSet(), dropped: s.words.len()}
}

// prepare makes the empty space of s.format.
func (s *codeSpace) prepare() (err error) {
	if s.codec, err = s.format.Codec(); err == nil {
		s.indexes, s.words = newIndexSet(s.codec.Indexes()), wordSet{short: newNumberSet()}
	}
	return err
}

// distance leaves out the reserved words, which belong to the definition. It
// counts a granted range as a move, since a node then holds the format.
func (s *codeSpace) distance() uint64 {
	return max(s.indexes.used+uint64(s.words.len())-uint64(len(s.reserved)), min(s.indexes.cursor, 1))
}

func (s *codeSpace) describe(u *Usage, _ int64) { u.Share = share(s.indexes.used, s.indexes.capacity) }

// extent counts in whole ranges, because picks scatter over a range.
func (s *codeSpace) extent() extent {
	opened := s.indexes.start(s.indexes.cursor)
	usedInOpened := s.indexes.used - uint64(s.indexes.pastCursor())
	return extent{next: opened, granted: opened, lowest: opened, unused: opened - usedInOpened, capacity: s.indexes.capacity, least: s.indexes.rangeSize, grain: s.indexes.rangeSize}
}

// skip also freezes the space: no burning can cover the aliases that were
// claimed since the state was saved, so they have to be imported.
func (s *codeSpace) skip(skip Skip) string {
	before := s.indexes.used
	if skip.ToHorizon {
		s.indexes.burnTo(s.horizon)
	}
	if !skip.ToHorizon || skip.Count > 0 {
		s.indexes.burn(skip.Count)
	}
	s.frozen, s.recalledAt = true, 0
	return fmt.Sprintf("skips %d codes, in whole ranges, which leaves %d; it is frozen until you import the newer aliases and resume it",
		s.indexes.used-before, s.indexes.free())
}

// canonical returns the one form in which a text is compared and stored.
func (s *codeSpace) canonical(text string) (string, error) {
	canonical, err := s.codec.Canonical(text)
	if err != nil {
		return "", problem.New(problem.Invalid, "%v", err)
	}
	return canonical, nil
}

func (s *codeSpace) isUsed(canonical string) bool {
	if index, ok := s.codec.Index(canonical); ok {
		return s.indexes.has(index)
	}
	return s.words.has(canonical)
}

// claim marks a text as used, and reports whether it was free.
func (s *codeSpace) claim(t *txn, canonical string) (won bool) {
	if index, ok := s.codec.Index(canonical); ok {
		won = s.indexes.add(index)
	} else {
		won = s.words.add(canonical)
	}
	if won {
		s.claimed++
		t.totals.aliases++
	}
	return won
}

// checkAliasRoom refuses to let the cluster hold count more aliases than its limit allows.
func (t *txn) checkAliasRoom(count int) error {
	if count > 0 && t.totals.aliases+int64(count) > t.Limits.Aliases {
		return problem.New(problem.LimitReached, "the cluster holds %d aliases and imported codes, and %d more would pass its limit of %d; raise --max-aliases",
			t.totals.aliases, count, t.Limits.Aliases)
	}
	return nil
}

func (s *codeSpace) checkNotFrozen(name string) error {
	if s.frozen {
		return problem.New(problem.Frozen,
			"the code space %q is frozen and takes only imports and lookups; once it knows every code in use, POST /v1/codespaces/%s/resume", name, name)
	}
	return nil
}

// CodesRecalled reports whether this node must drop what a code space gave it
// in the log entry takenAt.
func (s *State) CodesRecalled(name string, takenAt uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	space, ok := s.generators[CodeSpaces].byName[name].(*codeSpace)
	return ok && (space.recalledAt >= takenAt || space.retired && s.index >= takenAt)
}
