package fsm

import (
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// The archive is storage outside the cluster. This file has what the state knows of
// it, horizon.go how it bounds each generator, and record.go what is written to it.

// An ArchiveMode says whether horizons hold.
type ArchiveMode byte

// The modes. A leader that has an archive enables it by itself only if it is unused.
const (
	ArchiveUnused ArchiveMode = iota
	ArchiveEnabled
	ArchiveDisabled
)

// An ArchiveMark is committed to the log, and then written to the archive. A log
// that lacks the archive's last mark has been rolled back. Terms and indexes would
// not show that, because such a log repeats them.
type ArchiveMark struct {
	Number, Random uint64
}

func (m *ArchiveMark) fields(c *codec.Codec) {
	c.Uint(&m.Number)
	c.Uint(&m.Random)
}

// keptMarks bounds the latest marks in the state. It also keeps the mark of the archive's last record.
const keptMarks = 16

// ArchiveState is what the state knows of the archive.
type ArchiveState struct {
	Mode ArchiveMode
	// Generation is this cluster's number in the archive; 0 until it has one.
	Generation uint64
	// Recorded is the number of the last mark whose record is known to be stored.
	Recorded             uint64
	RecordedMS, BackupMS int64
	// Untold means that it was disabled by force, and has had no record since.
	Untold bool

	// Journalled is the index up to which a restore is known to have every entry. It counts only
	// if it has reached JournalSince, the entry at which the cluster last began to keep a journal.
	Journalled, JournalSince uint64
	// Away means that the journal is held up, so what would wait for it is refused.
	Away bool

	// Crashed means that most nodes have crashed, and the generators have yet to jump. Unchecked is then set too.
	Crashed bool

	// Each of these stops all issuing: the first until a record is stored, the others for good.
	Unchecked  bool
	RolledBack bool
	Successor  string // the cluster that has taken the archive over
}

type archiveState struct {
	ArchiveState
	marks []ArchiveMark // oldest first; never changed in place

	// Records under the last mark may hold any entry of the leadership that placed it.
	// reach is the last such entry in this log.
	placedBy, reach uint64

	rest      stamps // of all that is no generator, such as the tokens
	lastStamp uint64 // the highest of all stamps
}

func (a *archiveState) fields(c *codec.Codec) {
	c.Byte((*byte)(&a.Mode))
	c.Uint(&a.Generation)
	c.Uint(&a.Recorded)
	c.Int(&a.RecordedMS)
	c.Int(&a.BackupMS)
	c.Bool(&a.Untold)
	c.Bool(&a.Unchecked)
	c.Bool(&a.RolledBack)
	c.String(&a.Successor)
	codec.Slice(c, &a.marks, func(c *codec.Codec, m *ArchiveMark) { m.fields(c) })
	c.Since(byte(sinceJournal), func() {
		c.Uint(&a.Journalled)
		c.Uint(&a.JournalSince)
		c.Bool(&a.Away)
		c.Uint(&a.placedBy)
		c.Uint(&a.reach)
		a.rest.fields(c)
		c.Uint(&a.lastStamp)
		c.Bool(&a.Crashed)
	})
	c.Require(a.Mode <= ArchiveDisabled)
}

// noteHeader takes what the header of the entry at hand says about the archive.
func (s *contents) noteHeader(h Header) {
	a := &s.archive
	if a.reach > 0 && h.leadership == a.placedBy {
		a.reach = s.index
	}
	if s.journalling() && h.Journalled >= a.JournalSince {
		a.Journalled = max(a.Journalled, h.Journalled)
	}
}

// Mending reports whether the leader is about to store a record that ends a refusal for the archive's sake.
func (a *ArchiveState) Mending() bool { return a.Stopped() == nil && !a.Away }

// Stopped returns why the cluster will never issue again, or nil.
func (a *ArchiveState) Stopped() error {
	switch {
	case a.Successor != "":
		return problem.New(problem.ArchiveBehind, "a restore has handed the archive to the cluster %.40q, so this one issues nothing; use the new one", a.Successor)
	case a.RolledBack:
		return problem.New(problem.ArchiveBehind,
			"the archive has a record that this cluster's log lacks, so its disks were rolled back and it issues nothing; stop every node, and run `ticketd recover --archive` on one")
	}
	return nil
}

// Refusal returns why the cluster issues nothing at present, or nil.
func (a *ArchiveState) Refusal() error {
	if err := a.Stopped(); err != nil || !a.Unchecked {
		return err
	}
	return problem.New(problem.ArchiveBehind, "the cluster has restarted, and issues nothing until its archive has vouched for its disks; `ticketd archive status` says what is in the way")
}

func (a *archiveState) lastMark() ArchiveMark {
	if len(a.marks) == 0 {
		return ArchiveMark{}
	}
	return a.marks[len(a.marks)-1]
}

func (a *archiveState) hasMark(mark ArchiveMark) bool {
	return mark.Number == 0 || len(a.marks) > 0 && mark.Number < a.marks[0].Number || a.remembers(mark)
}

// remembers reports whether the state has a mark, or that of a later try at the same record.
// A leader gives all such tries one random number.
func (a *archiveState) remembers(mark ArchiveMark) bool {
	i := slices.IndexFunc(a.marks, func(kept ArchiveMark) bool { return kept.Number >= mark.Number })
	return i >= 0 && a.marks[i].Random == mark.Random
}

// hasRecord is hasMark for a record whose entries go up to an index. If the mark is not the
// last, the next one came after those entries, or passed this check itself.
func (a *archiveState) hasRecord(mark ArchiveMark, through uint64) bool {
	return a.hasMark(mark) && (mark != a.lastMark() || through <= a.reach)
}

// HasRecord reports whether the log that led to this state had a record's mark, and its entries up to an index.
// Unlike HasMark, it takes no old mark for granted: a log may go on for many marks that the archive never
// stored, while the other disks are put back and their cluster writes records under the same numbers.
func (s *State) HasRecord(mark ArchiveMark, through uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive.remembers(mark) && s.archive.hasRecord(mark, through)
}

// Archive returns what this node's copy of the state knows of the archive.
func (s *State) Archive() ArchiveState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive.ArchiveState
}

// HasMark reports whether the log that led to this state had a mark. It takes that for
// granted of the zero mark, and of one that is older than all those it remembers.
func (s *State) HasMark(mark ArchiveMark) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.archive.hasMark(mark)
}

// ResetArchive readies a restored state, which no node serves yet, to be a generation
// of an archive. With generation 0 it has no archive, and its horizons are lifted.
func (s *State) ResetArchive(generation uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.archive = (archiveState{})
	if generation > 0 {
		s.archive.Mode, s.archive.Generation = ArchiveEnabled, generation
	}
}

// An ArchiveEvent is something that the leader has done with the archive, or found there.
type ArchiveEvent byte

// The events.
const (
	ArchiveCheckDue  ArchiveEvent = iota + 1 // disks may have been rolled back
	ArchiveAbsent                            // the leader has none
	ArchiveTurnedOn                          // horizons are set where the generators stand
	ArchiveTurnedOff                         // and it has a record that says so
	ArchiveForcedOff                         // and it has no such record
	ArchiveBackedUp                          // it has a new backup
	ArchiveTakenOver                         // by Successor
	ArchiveWentAway                          // the journal is held up
	ArchiveCaughtUp                          // it no longer is
	ArchiveJumpDue                           // most nodes have crashed; see Jump
)

// NoteArchive puts an event in the state. Like the other commands for the archive,
// it is for the leader alone to propose, within its own term.
type NoteArchive struct {
	Event     ArchiveEvent
	Successor string
}

func (*NoteArchive) reply(*codec.Codec) {}

func (n *NoteArchive) request(c *codec.Codec) {
	c.Byte((*byte)(&n.Event))
	c.String(&n.Successor)
}

func (n *NoteArchive) apply(t *txn) error {
	a := &t.archive
	if err := a.Stopped(); err != nil && n.Event != ArchiveTakenOver {
		return err
	}
	switch n.Event {
	case ArchiveCheckDue:
		a.Unchecked = a.Mode != ArchiveDisabled
	case ArchiveJumpDue:
		a.Crashed = t.journalling()
		a.Unchecked = a.Unchecked || a.Crashed
	case ArchiveAbsent:
		a.Unchecked = a.Unchecked && a.Mode == ArchiveEnabled
	case ArchiveTurnedOn:
		if a.Mode != ArchiveEnabled {
			a.ArchiveState = ArchiveState{Mode: ArchiveEnabled, Unchecked: a.Unchecked, Untold: a.Untold}
			if t.format >= sinceJournal {
				a.JournalSince = t.index
			}
			t.resetHorizons()
		}
	case ArchiveTurnedOff, ArchiveForcedOff:
		if a.Crashed {
			t.jumpToHorizons() // those that the log knows, which is the best that can be done without the archive
		}
		a.Untold = n.Event == ArchiveForcedOff && (a.Untold || a.Mode == ArchiveEnabled && a.Generation > 0)
		a.Mode, a.Unchecked, a.Away = ArchiveDisabled, false, false
		clear(t.wants)
	case ArchiveBackedUp:
		a.BackupMS = t.NowMS
	case ArchiveTakenOver:
		a.Successor = n.Successor
	case ArchiveWentAway, ArchiveCaughtUp:
		a.Away = n.Event == ArchiveWentAway && t.journalling()
	}
	return nil
}

// PlaceMark checks that the log has the archive's last record, and adds the next mark.
// If it lacks that record's mark or entries, the cluster stops for good.
type PlaceMark struct {
	Generation  uint64
	Last        ArchiveMark // zero if this generation has no record yet
	LastThrough uint64      // the last entry in that record
	Random      uint64

	Mark ArchiveMark // zero if the cluster has stopped
}

func (p *PlaceMark) reply(c *codec.Codec) { p.Mark.fields(c) }

func (p *PlaceMark) request(c *codec.Codec) {
	c.Uint(&p.Generation)
	p.Last.fields(c)
	c.Uint(&p.Random)
	c.Since(byte(sinceJournal), func() { c.Uint(&p.LastThrough) })
}

func (p *PlaceMark) apply(t *txn) error {
	a := &t.archive
	a.RolledBack = a.RolledBack || !a.hasRecord(p.Last, p.LastThrough)
	if a.Stopped() != nil {
		return nil
	}
	previous := a.lastMark()
	p.Mark = ArchiveMark{previous.Number + 1, p.Random}
	a.marks = append(slices.Clone(a.marks[max(len(a.marks)-keptMarks+1, 0):]), p.Mark)
	a.Generation = p.Generation
	if t.format < sinceJournal {
		return nil
	}
	a.placedBy, a.reach = t.leadership, t.index
	if previous.Random == p.Random && previous.Number > p.Last.Number {
		a.marks = slices.Delete(a.marks, len(a.marks)-2, len(a.marks)-1) // the new mark stands for the earlier try too
	}
	// Only marks below the first are taken for granted, so no number that a record may yet have must lie there.
	if a.marks[0].Number > p.Last.Number {
		a.marks = slices.Insert(a.marks, 0, p.Last)
	}
	return nil
}
