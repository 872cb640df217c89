package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A LedgerRow says what became of the IDs from First to Last.
type LedgerRow struct {
	Partition   string
	First, Last int64
	Outcome     Outcome
	Key         string // if they were granted
	TimeMS      int64  // by the leader's clock, or by that of the machine that ran a restore
}

// A LedgerQuery selects a page of a ledger's rows.
type LedgerQuery struct {
	Partition, Key string // empty for any
	ID             int64  // only the rows that hold it; -1 for any
	Cursor         uint64 // 0, or the Next of the page before
	Limit          int64
	Prefix         string // only the partitions under it; see sequence.reaches
	SinceMS        int64  // only rows of this time or later
	UntilMS        int64  // only rows before this time; 0 for any
}

// A LedgerPage has rows in the order of their IDs within each partition. It may be
// short or empty though another follows.
type LedgerPage struct {
	Rows        []LedgerRow
	Next        uint64 // 0 on the last page
	Format      string // the sequence's
	HiddenParts int64  // the sequence's
}

// ListLedger reads a page of a ledger. It looks at MaxPageLimit rows at most.
type ListLedger struct {
	Name string
	LedgerQuery

	Page LedgerPage
}

func (l *ListLedger) request(c *codec.Codec) {
	c.String(&l.Name)
	c.String(&l.Partition)
	c.String(&l.Key)
	c.Int(&l.ID)
	c.Uint(&l.Cursor)
	c.Int(&l.Limit)
	c.Since(byte(sinceClosing), func() {
		c.String(&l.Prefix)
		c.Int(&l.SinceMS)
		c.Int(&l.UntilMS)
	})
}

func (l *ListLedger) reply(c *codec.Codec) {
	codec.Slice(c, &l.Page.Rows, func(c *codec.Codec, r *LedgerRow) {
		c.String(&r.Partition)
		c.Int(&r.First)
		c.Int(&r.Last)
		c.Byte((*byte)(&r.Outcome))
		c.String(&r.Key)
		c.Int(&r.TimeMS)
	})
	c.Uint(&l.Page.Next)
	c.String(&l.Page.Format)
	c.Since(byte(sinceStandardNumbers), func() { c.Int(&l.Page.HiddenParts) })
}

func (l *ListLedger) apply(t *txn) error {
	s, err := find[*sequence](t, Sequences, l.Name)
	switch {
	case err != nil:
		return err
	case s.ledger == nil:
		return problem.New(problem.Invalid, "the sequence %q keeps no ledger; only one that was created with ledger does", l.Name)
	case l.Prefix != "":
		err = l.checkPrefix(s)
	case l.Partition != "":
		err = cmp.Or(s.checkPartition(l.Name, l.Partition), s.ledger.checkExists(l.Name, l.Partition))
	}
	err = cmp.Or(err, checkKey(l.Key), (&Page{Limit: l.Limit}).check())
	if err != nil {
		return err
	}
	l.Page.Format, l.Page.HiddenParts = s.format, s.hiddenParts
	var seen, size int
	for cursor, stored := range l.candidates(s) {
		if seen == MaxPageLimit || int64(len(l.Page.Rows)) == l.Limit || size > maxPageBytes {
			l.Page.Next = cursor
			break
		}
		seen++
		if row, ok := s.showRow(stored); ok && l.selects(s, row) {
			l.Page.Rows, size = append(l.Page.Rows, row), size+len(row.Partition)+len(row.Key)
		}
	}
	return nil
}

func (q *LedgerQuery) selects(s *sequence, row LedgerRow) bool {
	holdsID := q.ID < 0 || row.First <= q.ID && q.ID <= row.Last && (q.ID-row.First)%s.step == 0
	inTime := (q.SinceMS == 0 || row.TimeMS >= q.SinceMS) && (q.UntilMS == 0 || row.TimeMS < q.UntilMS)
	return holdsID && inTime && s.reaches(q.Prefix, row.Partition)
}

func (q *LedgerQuery) checkPrefix(s *sequence) error {
	switch {
	case !s.partitioned:
		return problem.New(problem.Invalid, "the sequence %q is not partitioned: leave out prefix", s.name)
	case q.Partition != "":
		return problem.New(problem.Invalid, "give a partition or a prefix, not both")
	case len(q.Prefix) > maxPartitionLength:
		return problem.New(problem.Invalid, "a prefix has 1 to %d bytes, not %d", maxPartitionLength, len(q.Prefix))
	case q.Key == "" && q.Cursor > 0 && !s.ledger.rows.Has(q.Cursor-1):
		return problem.New(problem.Conflict, "the rows of this page have been forgotten since the page before; start again from the first")
	}
	return s.checkClosure(q.Prefix, forgotten)
}

// checkExists refuses a partition that has never been used, since its name is most likely mistyped.
// But once a restore has moved every partition, any name may be that of one which the backup lacked.
func (l *ledger) checkExists(name, partition string) error {
	_, _, used := l.rows.Bounds(partition)
	restored := slices.ContainsFunc(l.opening, func(r table.Row) bool { return Outcome(r.Kind) != SkippedByStart })
	if used || restored {
		return nil
	}
	return problem.New(problem.NotFound, "the sequence %q has no partition %.80q; `ticketd sequence partitions` lists them", name, partition)
}

// showRow turns positions into IDs. It leaves out those past max, up to which a skip need not stop.
func (s *sequence) showRow(r table.Row) (row LedgerRow, hasIDs bool) {
	row = LedgerRow{Partition: r.Partition, Outcome: Outcome(r.Kind), Key: r.Key, TimeMS: r.TimeMS}
	if row.Outcome == SkippedByStart {
		row.First, row.Last = (s.start-1)%s.step+1, s.start-s.step
		return row, true
	}
	end := min(r.End, s.capacity())
	if r.First >= end {
		return row, false
	}
	row.First, row.Last = s.idAt(r.First), s.idAt(end-1)
	return row, true
}

// cursorRows yields rows, each with the cursor of a page that would start with it.
type cursorRows = iter.Seq2[uint64, table.Row]

// candidates returns the rows that the query may select, by the index that suits it best.
func (q *LedgerQuery) candidates(s *sequence) cursorRows {
	l, onePartition := s.ledger, q.Partition != "" || !s.partitioned
	switch {
	case onePartition && q.Key != "":
		return l.numbered(func(yield func(int) bool) {
			if row, ok := l.rows.Find(q.Partition, q.Key); ok {
				yield(row)
			}
		})
	case onePartition && q.ID >= 0:
		return func(yield func(uint64, table.Row) bool) { yield(0, s.rowAround(q.Partition, q.ID)) }
	case onePartition:
		return l.ofPartition(q.Partition, q.Cursor)
	case q.Key != "":
		return l.numbered(l.rows.WithKey(q.Key, q.Cursor))
	case q.Prefix != "":
		return q.underPrefix(s)
	case q.ID >= 0:
		return func(yield func(uint64, table.Row) bool) {
			for number := range l.rows.Partitions(q.Cursor) {
				if !yield(uint64(number), s.rowAround(l.rows.Partition(number), q.ID)) {
					return
				}
			}
		}
	default:
		return l.numbered(l.rows.Rows(q.Cursor))
	}
}

// underPrefix goes through partitions in the order of their names. Its cursors are rows' numbers, plus one.
func (q *LedgerQuery) underPrefix(s *sequence) cursorRows {
	rows := &s.ledger.rows
	return func(yield func(uint64, table.Row) bool) {
		var resumed string
		if q.Cursor > 0 {
			resumed = rows.Row(int(q.Cursor - 1)).Partition
		}
		for partition := range s.partitions.Keys().Page(q.Prefix, resumed) {
			first, _, hasRows := rows.Bounds(partition)
			if partition == resumed {
				first = int(q.Cursor - 1)
			}
			if hasRows && !q.yieldPartition(s, partition, first, yield) {
				return
			}
		}
	}
}

// yieldPartition yields what the query may select of a partition, from a row on, and reports whether to go on.
func (q *LedgerQuery) yieldPartition(s *sequence, partition string, first int, yield func(uint64, table.Row) bool) bool {
	switch {
	case !s.reaches(q.Prefix, partition):
		return yield(uint64(first)+1, table.Row{}) // it counts towards the work of a page
	case q.ID >= 0:
		return yield(uint64(first)+1, s.rowAround(partition, q.ID))
	}
	for row := range s.ledger.rows.Chain(first) {
		if !yield(uint64(row)+1, s.ledger.rows.Row(row)) {
			return false
		}
	}
	return true
}

func (l *ledger) numbered(rows iter.Seq[int]) cursorRows {
	return func(yield func(uint64, table.Row) bool) {
		for row := range rows {
			if !yield(uint64(row), l.rows.Row(row)) {
				return
			}
		}
	}
}

// ofPartition counts cursors in positions, plus one. The cursor 0 adds the row for the start.
func (l *ledger) ofPartition(partition string, cursor uint64) cursorRows {
	position := max(cursor, 1) - 1
	return func(yield func(uint64, table.Row) bool) {
		_, _, used := l.rows.Bounds(partition)
		for _, r := range l.opening {
			r.Partition = partition
			wanted := cursor == 0 && Outcome(r.Kind) == SkippedByStart || !used && r.End > position
			if wanted && !yield(r.First+1, r) {
				return
			}
		}
		for row := range l.rows.From(partition, position) {
			if r := l.rows.Row(row); !yield(r.First+1, r) {
				return
			}
		}
	}
}

// rowAround returns the one row of a partition that could hold an ID, or else a row with no IDs.
func (s *sequence) rowAround(partition string, id int64) table.Row {
	for _, row := range s.ledger.ofPartition(partition, s.positionAfter(id)) {
		return row
	}
	return table.Row{}
}
