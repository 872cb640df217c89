package fsm

import (
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// Other requests wait while a Forget is applied, so each takes a step of some milliseconds.
	namesPerForget = 2000
	rowsPerForget  = 4000
	// maxForgottenRows leaves room for MaxLedgerRows, and for skips, among a ledger's 32-bit numbers.
	maxForgottenRows = 2_000_000_000
)

// Forget frees the partitions under a closed prefix, with their ledger's rows. Each Forget takes
// one step: send it again, with From set to the reply's Next, for as long as the reply says More.
//
// A forgotten partition would count from the start again. So the first step closes the prefix for
// good, before anything is freed. And the sequence still knows how far its furthest partition came,
// so a restore of an older state, in which the prefix is open, skips past all that it issued.
type Forget struct {
	Name, Prefix string
	From         string // the partition to go on with
	DryRun       bool   // only check that the prefix is closed
	IfSeal       int64  // the Seal of a dry run from before the rows were saved, or 0 to forget them whatever they are

	Seal             int64 // of a dry run; never 0
	Partitions, Rows int64 // that this step has freed
	More             bool
	Next             string
}

func (f *Forget) request(c *codec.Codec) {
	c.String(&f.Name)
	c.String(&f.Prefix)
	c.String(&f.From)
	c.Bool(&f.DryRun)
	c.Int(&f.IfSeal)
}

func (f *Forget) reply(c *codec.Codec) {
	c.Int(&f.Seal)
	c.Int(&f.Partitions)
	c.Int(&f.Rows)
	c.Bool(&f.More)
	c.String(&f.Next)
}

func (f *Forget) apply(t *txn) error {
	s, err := findForPrefix(t, f.Name, f.Prefix)
	if err != nil {
		return err
	}
	found, _ := s.closureOf(f.Prefix)
	seal := s.seal + 1
	switch {
	case found == open:
		return problem.New(problem.Conflict,
			"the partitions of the sequence %q under %.80q are not closed; first POST /v1/sequences/%s/close", f.Name, f.Prefix, f.Name)
	case s.ledger != nil && s.ledger.rows.Dropped() >= maxForgottenRows:
		return problem.New(problem.LimitReached,
			"the ledger of %q has forgotten its limit of %d rows; number later periods in a new sequence", f.Name, maxForgottenRows)
	case found == closed && f.IfSeal != 0 && f.IfSeal != seal:
		return problem.New(problem.Conflict,
			"the ledger of %q may have gained rows under %.80q since the dry run, by an advance, a reopening or a restore; "+
				"nothing was forgotten, so save the rows again", f.Name, f.Prefix)
	case f.DryRun:
		f.Seal = seal
		return nil
	case found == closed:
		if err := s.setClosure(t, f.Prefix, forgotten); err != nil {
			return err
		}
	}
	f.Next = f.From
	f.More = f.dropPartitions(t, s) || f.dropNarrowerPrefixes(t, s) || s.dropForgottenKeys(t)
	s.partitions.Sweep()
	s.closures.Sweep()
	if s.ledger != nil {
		s.ledger.rows.Sweep()
	}
	return nil
}

// dropPartitions reports whether it has left some for the next step.
func (f *Forget) dropPartitions(t *txn, s *sequence) (more bool) {
	seen := 0
	for partition := range s.partitions.Keys().From(f.Prefix, f.From) {
		if _, live := s.partitions.Get(partition); !live {
			continue // which of these are still listed differs between nodes, so they must not count
		}
		f.Next = partition
		seen++
		if seen > namesPerForget {
			return true
		}
		if !s.reaches(f.Prefix, partition) {
			continue
		}
		if s.ledger != nil {
			dropped := int64(s.ledger.rows.Drop(partition, int(rowsPerForget-f.Rows)))
			f.Rows += dropped
			t.totals.ledgerRows -= dropped
			if s.ledger.rows.Count(partition) > 0 {
				return true
			}
		}
		s.partitions.Delete(partition)
		t.totals.partitions--
		f.Partitions++
	}
	return false
}

// dropNarrowerPrefixes frees the closed prefixes that this one covers, as a year covers its months.
func (f *Forget) dropNarrowerPrefixes(t *txn, s *sequence) (more bool) {
	dropped := 0
	for prefix := range s.closures.Keys().From(f.Prefix, f.Prefix+"\x00") {
		if _, live := s.closures.Get(prefix); !live || !s.reaches(f.Prefix, prefix) {
			continue
		}
		if dropped == namesPerForget {
			return true
		}
		s.deleteClosure(t, prefix)
		dropped++
	}
	return false
}

// dropForgottenKeys frees idempotency keys in the order in which they came, for as long as their
// partitions are forgotten. A key behind one that is still in use goes later, and is never answered.
func (s *sequence) dropForgottenKeys(t *txn) (more bool) {
	defer t.keyHolders.update(&s.common)
	for range namesPerForget {
		if s.keys.count() == 0 {
			return false
		}
		if found, _ := s.closureOf(partitionInScope(s.keys.Oldest())); found != forgotten {
			return false
		}
		s.keys.DropOldest()
		t.totals.keys--
	}
	return true
}

// breakSeal notes that a copy of the ledger's closed rows may now lack some: after a reopening, an advance in a
// closed partition, or a restore. It goes by the clock, since a restored count could come back to an earlier value.
func (s *sequence) breakSeal(nowMS int64) {
	if s.ledger != nil {
		s.seal = max(s.seal+1, nowMS)
	}
}
