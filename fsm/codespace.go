package fsm

import (
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// CodeSpaces is the kind of generator that issues short random codes.
const CodeSpaces Kind = "codespaces"

// A codeSpace knows of every text whether it is used. A text that the space
// could generate is recorded by its index, and any other as a word; the codecs
// alone tell which, so a draw and a claim always meet in the same place. The one
// exception is a word that is older than its length; see codeLength.hasWords.
type codeSpace struct {
	common
	format       CodeFormat
	reserved     []string // canonical and sorted
	blockedWords []string // sorted

	lengths codeLengths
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
	s.lengths.all[0].fields(c)
	s.words.fields(c)
	c.Uint(&s.claimed)
	c.Uint(&s.recalledAt)
	s.lastImport.fields(c)
	if Format(c.Format()) >= sinceReadableCodes {
		s.growthFields(c)
	}
}

func (s *codeSpace) fork() generator {
	next := *s
	next.lengths, next.words = s.lengths.fork(), s.words.fork()
	return &next
}

func (s *codeSpace) dropTables() {
	for _, l := range s.lengths.all {
		l.scattered, l.passed = newNumberSet(), -l.pastCursor() // which then stays the same
	}
	s.words = wordSet{short: newNumberSet(), dropped: s.words.len()}
}

// prepare makes the empty space of s.format.
func (s *codeSpace) prepare() error {
	codec, err := s.format.Codec()
	if err == nil {
		s.lengths.all = []*codeLength{{indexSet: newIndexSet(codec.Indexes()), codec: codec}}
		s.words = wordSet{short: newNumberSet()}
	}
	return err
}

// distance leaves out the reserved words, which belong to the definition. It
// counts a granted range as a move, since a node then holds the format.
func (s *codeSpace) distance() uint64 {
	var used, ranges uint64
	for _, l := range s.lengths.all {
		used, ranges = used+l.used, ranges+l.cursor
	}
	return max(used+uint64(s.words.len())-uint64(len(s.reserved)), min(ranges, 1))
}

func (s *codeSpace) stock() (used, left uint64) { return s.lengths.used(), s.lengths.remaining() }

func (s *codeSpace) describe(u *Usage, _ int64) {
	used, left := s.stock()
	u.Share = share(used, used+left)
}

// extent counts in whole ranges, because picks scatter over a range.
func (s *codeSpace) extent() extent {
	l := s.lengths.drawn()
	opened := l.start(l.cursor)
	usedInOpened := l.used - uint64(l.pastCursor())
	next := l.first + opened
	return extent{
		next: next, granted: next, lowest: next, unused: min(opened-usedInOpened, s.lengths.room(s.lengths.current)),
		capacity: s.lengths.all[s.lengths.last].end(), least: l.rangeSize, grain: l.rangeSize, lengths: &s.lengths,
	}
}

// canonical returns the one form in which a text is compared and stored.
func (s *codeSpace) canonical(format Format, text string) (string, error) {
	read := s.lengths.all[0].codec.Canonical
	if format >= sinceWideAliases {
		read = s.lengths.all[0].codec.WideCanonical
	}
	canonical, err := read(text)
	if err != nil {
		return "", problem.New(problem.Invalid, "%v", err)
	}
	return canonical, nil
}

func (s *codeSpace) isUsed(canonical string) bool {
	if l, index := s.lengths.find(canonical); l != nil {
		return l.has(index) || l.hasWords && s.words.has(canonical)
	}
	return s.words.has(canonical)
}

// claim marks a text as used, and reports whether it was free.
func (s *codeSpace) claim(t *txn, canonical string) (won bool) {
	if l, index := s.lengths.find(canonical); l == nil {
		won = s.words.add(canonical)
	} else if !l.hasWords || !s.words.has(canonical) {
		won = l.add(index)
		s.lengths.grow()
	}
	if won {
		s.claimed++
		t.totals.aliases++
	}
	return won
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
