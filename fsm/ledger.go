package fsm

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/madeupkey"
	"github.com/ticketd/ticketd/internal/problem"
)

// MaxLedgerRows is the highest limit on rows. A ledger numbers them in 32 bits, and skips may pass the limit.
const MaxLedgerRows = 1_000_000_000

// A ledger accounts for every ID of a sequence: the rows of a partition cover all its
// positions so far, each once. Whatever moves such a sequence must therefore add a row.
// It grants only under a caller's key, so no node's memory and no leader's reservation
// ever holds its IDs. The rows are also its idempotency keys, and none is dropped
// until its partition is forgotten.
type ledger struct {
	rows table.Ledger
	// opening is how a partition that has no rows got to where it stands: by the
	// sequence's start, and by restores, which move unused partitions too.
	opening []table.Row
}

// An Outcome is what became of the IDs in a row of a ledger.
type Outcome byte

// The outcomes. All but the first mean that no caller is known to have the IDs.
const (
	Granted          Outcome = iota
	SkippedByStart           // they lie below the sequence's start, so the row covers no position
	SkippedByAdvance         // of one partition or many
	SkippedByRestore         // the cluster that was lost may have granted them
)

func newLedger(s *sequence, nowMS int64) *ledger {
	l := new(ledger)
	if s.start > s.step {
		l.opening = []table.Row{{Kind: byte(SkippedByStart), TimeMS: nowMS}}
	}
	return l
}

// ledgerFields codes a ledger, or that there is none.
func ledgerFields(c *codec.Codec, l **ledger) {
	kept := *l != nil
	c.Bool(&kept)
	if !kept {
		return
	}
	if c.Reading() {
		*l = new(ledger)
	}
	codec.Slice(c, &(*l).opening, func(c *codec.Codec, r *table.Row) {
		c.Uint(&r.First)
		c.Uint(&r.End)
		c.Int(&r.TimeMS)
		c.Byte(&r.Kind)
	})
	(*l).rows.Fields(c)
}

func (l *ledger) fork() *ledger { return &ledger{l.rows.Fork(), slices.Clone(l.opening)} }

func (s *sequence) ledgerRows() int64 {
	if s.ledger == nil {
		return 0
	}
	return int64(s.ledger.rows.Len())
}

func (s *contents) countLedgerRows() {
	s.totals.ledgerRows = 0
	for _, g := range s.generators[Sequences].sorted {
		s.totals.ledgerRows += g.(*sequence).ledgerRows()
	}
}

// add appends a row, after the opening if it is its partition's first.
func (l *ledger) add(t *txn, row table.Row) {
	before := l.rows.Len()
	if len(l.opening) > 0 {
		if _, _, known := l.rows.Bounds(row.Partition); !known {
			for _, r := range l.opening {
				r.Partition = row.Partition
				l.rows.Add(r)
			}
		}
	}
	row.TimeMS = t.NowMS
	l.rows.Add(row)
	t.totals.ledgerRows += int64(l.rows.Len() - before)
}

func (t *txn) ledgersAreFull() bool { return t.totals.ledgerRows >= t.Limits.LedgerRows }

// checkLedgerKey refuses a grant that a ledger could not put down to anyone.
func (g *Grant) checkLedgerKey(s *sequence) error {
	switch {
	case s.ledger == nil:
	case g.Key == "" || g.RetryKey || strings.HasPrefix(g.Key, madeupkey.Prefix):
		return problem.New(problem.Invalid,
			"the sequence %q keeps a ledger, so each grant needs an idempotency key that says what it is for; ask for a block, with an Idempotency-Key header or --idempotency-key", g.Name)
	case !utf8.ValidString(g.Key):
		return problem.New(problem.Invalid, "a ledger shows its keys as text, and the Idempotency-Key %+q is not UTF-8", g.Key)
	}
	return nil
}

// replayFromLedger sets the reply to the block that the grant's key has, if it has one.
func (g *Grant) replayFromLedger(t *txn, s *sequence) (replayed bool, err error) {
	number, ok := s.ledger.rows.Find(g.Partition, g.Key)
	if !ok {
		return false, nil
	}
	row := s.ledger.rows.Row(number)
	// A grant from before sinceSingleInvoices that gave no size has the default of that time in its row.
	olderDefault := g.Size == 0 && !s.partitioned && row.Asked == defaultBlockSize
	if row.Asked != uint64(g.asked(t.format, s)) && !olderDefault {
		return false, keyMismatch(g.Key)
	}
	g.Block = Block{First: s.idAt(row.First), Step: s.step, Size: int64(row.End - row.First)}
	return true, nil
}

// grantInLedger applies a grant of a sequence that has a ledger.
func (g *Grant) grantInLedger(t *txn, s *sequence) (replayed bool, err error) {
	if replayed, err := g.replayFromLedger(t, s); replayed || err != nil {
		return replayed, err
	}
	if err := cmp.Or(s.checkClosure(g.Partition, closed), t.checkLedgerRoom(s, g.Partition)); err != nil {
		return false, err
	}
	first, end, err := g.take(t, s)
	if err != nil {
		return false, err
	}
	row := table.Row{Partition: g.Partition, First: first, End: end, Key: g.Key, Asked: uint64(g.asked(t.format, s))}
	if t.inDoubt { // another leader may have granted the same IDs under another key
		row.Kind, row.Key = byte(SkippedByRestore), ""
	}
	s.ledger.add(t, row)
	return false, nil
}

// accountForAdvance never refuses, since an advance is how an operator prevents duplicates.
// Once the ledgers are full, advances that follow each other share a row, which bounds them.
func (s *sequence) accountForAdvance(t *txn, partition string, first, end uint64) {
	if s.ledger == nil {
		return
	}
	if found, _ := s.closureOf(partition); found != open {
		s.breakSeal(t.NowMS)
	}
	rows := &s.ledger.rows
	if _, last, ok := rows.Bounds(partition); ok && t.ledgersAreFull() && Outcome(rows.Row(last).Kind) == s.advanceOutcome() {
		rows.Extend(last, end)
		return
	}
	s.ledger.add(t, table.Row{Partition: partition, First: first, End: end, Kind: byte(s.advanceOutcome())})
}

// accountForRestore adds a row for each partition that a restore has just moved, whatever the limit.
func (s *sequence) accountForRestore(nowMS int64) {
	l := s.ledger
	if l == nil {
		return
	}
	s.breakSeal(nowMS)
	skipped := func(partition string, first uint64) (table.Row, bool) {
		end := s.ceiling
		if s.partitioned {
			end = s.partitionPosition(partition)
		}
		return table.Row{Partition: partition, First: first, End: end, TimeMS: nowMS, Kind: byte(SkippedByRestore)}, end > first
	}
	for i := range l.rows.Partitions(0) {
		partition := l.rows.Partition(i)
		_, last, _ := l.rows.Bounds(partition)
		if row, moved := skipped(partition, l.rows.Row(last).End); moved {
			l.rows.Add(row)
		}
	}
	var opened uint64
	if len(l.opening) > 0 {
		opened = l.opening[len(l.opening)-1].End
		// The archive's records do not say when a sequence was created.
		l.opening[0].TimeMS = cmp.Or(l.opening[0].TimeMS, nowMS)
	}
	if row, moved := skipped("", opened); moved { // no partition has this name, so it stands for an unused one
		l.opening = append(l.opening, row)
	}
}
