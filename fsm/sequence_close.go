package fsm

import (
	"strings"
	"unicode/utf8"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const sinceClosing Format = 3 // partitions can be closed and forgotten

// closedBeyondQuota is how far closed prefixes may pass the limit on partitions, towards which they
// count. A full cluster must still be able to close some, since that is the way to free memory.
const closedBeyondQuota = 10_000

// A closure says what has become of the partitions under a prefix. The values are stored.
type closure uint64

const (
	open      closure = iota
	closed            // they grant nothing new
	forgotten         // closed for good, and nobody knows any more how far they had counted
)

// endsPart reports whether a prefix may end just before or just after a byte of a partition.
// Any ASCII character but a letter or a digit will do, except within a hidden tenant, which
// only a colon ends: the prefix "acme" must not reach the tenant "acme-labs".
func (s *sequence) endsPart(partition string, at int) bool {
	b := partition[at]
	if b != ':' && int64(strings.Count(partition[:at], ":")) < s.hiddenParts {
		return false
	}
	isLetter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
	isDigit := '0' <= b && b <= '9'
	return b < utf8.RuneSelf && !isLetter && !isDigit
}

// reaches reports whether a partition lies under a prefix: "2026-1" reaches "2026-1" and "2026-1-31", but not "2026-10".
func (s *sequence) reaches(prefix, partition string) bool {
	if !strings.HasPrefix(partition, prefix) {
		return false
	}
	end := len(prefix)
	return end == 0 || end == len(partition) || s.endsPart(partition, end-1) || s.endsPart(partition, end)
}

// closureOf returns the strictest closure of a partition or a prefix, and the shortest prefix that has it.
func (s *sequence) closureOf(partition string) (strictest closure, by string) {
	if s.closures.Len() == 0 {
		return open, ""
	}
	for end := 1; end <= len(partition); end++ {
		prefix := partition[:end]
		if !s.reaches(prefix, partition) {
			continue
		}
		if stored, _ := s.closures.Get(prefix); closure(stored) > strictest {
			strictest, by = closure(stored), prefix
		}
	}
	return strictest, by
}

// checkClosure refuses a partition whose closure is as strict as the given one, or stricter.
func (s *sequence) checkClosure(partition string, refused closure) error {
	switch found, by := s.closureOf(partition); {
	case found < refused:
		return nil
	case found == closed:
		return problem.New(problem.Closed,
			"the partitions of the sequence %q under %.80q are closed; use a later one, or POST /v1/sequences/%s/reopen", s.name, by, s.name)
	default:
		return problem.New(problem.Closed,
			"the partitions of the sequence %q under %.80q were closed for good and forgotten; use a later one", s.name, by)
	}
}

func (s *sequence) setClosure(t *txn, prefix string, c closure) error {
	_, known := s.closures.Get(prefix)
	if !known && t.totals.partitions-closedBeyondQuota >= t.Limits.Partitions {
		return problem.New(problem.LimitReached,
			"closed prefixes count as partitions, and the cluster is past its limit of %d; forget some, or raise --max-partitions",
			t.Limits.Partitions)
	}
	if s.closures.Set(prefix, uint64(c)) {
		t.totals.partitions++
	}
	return nil
}

func (s *sequence) deleteClosure(t *txn, prefix string) {
	if s.closures.Delete(prefix) {
		t.totals.partitions--
	}
}

// findForPrefix returns the partitioned sequence that a prefix belongs to. It may be retired.
func findForPrefix(t *txn, name, prefix string) (*sequence, error) {
	if len(prefix) < 1 || len(prefix) > maxPartitionLength {
		return nil, problem.New(problem.Invalid, "a prefix has 1 to %d bytes, not %d", maxPartitionLength, len(prefix))
	}
	s, err := find[*sequence](t, Sequences, name)
	if err == nil && !s.partitioned {
		err = problem.New(problem.Invalid, "the sequence %q is not partitioned; freeze it to stop its grants", name)
	}
	return s, err
}

// ClosePartitions stops new grants in the partitions under a prefix, used or not, or undoes that.
type ClosePartitions struct {
	Name, Prefix string
	Closed       bool
}

func (c *ClosePartitions) target() (Kind, string) { return Sequences, c.Name }
func (c *ClosePartitions) intent() Command        { return c }
func (*ClosePartitions) reply(*codec.Codec)       {}

func (c *ClosePartitions) request(w *codec.Codec) {
	w.String(&c.Name)
	w.String(&c.Prefix)
	w.Bool(&c.Closed)
}

func (c *ClosePartitions) apply(t *txn) error {
	s, err := findForPrefix(t, c.Name, c.Prefix)
	if err != nil {
		return err
	}
	found, by := s.closureOf(c.Prefix)
	defer s.noteClosure(c.Closed)
	switch {
	case c.Closed && found == forgotten:
		return nil
	case c.Closed:
		return s.setClosure(t, c.Prefix, closed)
	case found == forgotten:
		return problem.New(problem.Conflict,
			"the partitions of the sequence %q under %.80q were forgotten, so they would count from the start again; they stay closed", c.Name, by)
	case found == closed && by != c.Prefix:
		return problem.New(problem.Conflict, "%.80q lies under the closed prefix %.80q of the sequence %q; reopen that one", c.Prefix, by, c.Name)
	}
	if found == closed {
		s.breakSeal(t.NowMS)
	}
	s.deleteClosure(t, c.Prefix)
	s.closures.Sweep()
	return nil
}
