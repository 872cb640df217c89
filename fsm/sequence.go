package fsm

import (
	"fmt"
	"unicode/utf8"

	"github.com/ticketd/ticketd/fsm/internal/table"
	"github.com/ticketd/ticketd/id/serial"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// Sequences is the kind of generator that counts.
const Sequences Kind = "sequences"

const (
	maxExact           = 1<<53 - 1 // the largest number that every JSON reader keeps exact
	maxPosition        = 1 << 63   // past the end of any sequence
	maxPartitionLength = 256
)

// A sequence is start, start+step, ... up to max.
//
// It counts in positions: position p stands for the ID start + p*step. They stay
// at or below 2^63, so sums of two never overflow, and one is turned into an ID
// only once it is known to be below the capacity.
type sequence struct {
	common
	start, step, max int64
	maxBlock         int64
	partitioned      bool
	key              [32]byte // for public IDs
	redisPrefix      string
	format           string
	ledger           *ledger // nil if it keeps none
	catchingUp       bool    // a restore has frozen it below IDs that may be in use, and it has not been resumed since
	hiddenParts      int64
	printer          *serial.Format // nil unless it hides parts; not saved

	next     uint64 // the first position that the log has not granted
	ceiling  uint64 // positions from next up to here are reserved for holder
	holder   Holder
	openAt   uint64 // the entry in which holder last said how far it had come; not saved
	advanced uint64 // positions below it must leave the nodes' memories

	closures   table.Ordered // the closure of each prefix that is not open
	partitions table.Ordered // each partition's next position, less shift
	shift      uint64        // what restores have skipped in every partition, seen or not
	floor      uint64        // where a restore from the archive has put every partition, at the least
	furthest   uint64        // the highest next position of any partition

	seal    int64         // changes whenever a closed partition may gain a ledger row; see breakSeal
	fullest openPartition // not saved
}

func (s *sequence) state(c *codec.Codec) {
	c.Int(&s.start)
	c.Int(&s.step)
	c.Int(&s.max)
	c.Int(&s.maxBlock)
	c.Bool(&s.partitioned)
	c.Fixed(s.key[:])
	c.Uint(&s.next)
	c.Uint(&s.ceiling)
	s.holder.fields(c)
	c.Uint(&s.advanced)
	s.partitions.Fields(c)
	c.Uint(&s.shift)
	c.Uint(&s.furthest)
	if Format(c.Format()) >= sinceArchive {
		c.Uint(&s.floor)
		c.Bool(&s.frozen)
	}
	c.Since(byte(sinceRedisPrefixes), func() { c.String(&s.redisPrefix) })
	c.Since(byte(sinceLedgers), func() {
		c.String(&s.format)
		ledgerFields(c, &s.ledger)
	})
	c.Since(byte(sinceCatchingUp), func() { c.Bool(&s.catchingUp) })
	c.Since(byte(sinceStandardNumbers), func() { c.Int(&s.hiddenParts) })
	if Format(c.Format()) >= sinceClosing {
		s.closures.Fields(c)
		c.Int(&s.seal)
	}
	if c.Reading() && s.hiddenParts > 0 {
		s.printer, _ = Printer(s.format, s.hiddenParts)
	}
	c.Require(s.start >= 0 && s.step >= 1 && s.max >= s.start && s.next <= s.ceiling && s.distance() <= maxPosition && max(s.shift, s.floor) <= s.furthest)
	if c.Reading() {
		s.findFullest()
	}
}

func (s *sequence) fork() generator {
	next := *s
	next.partitions, next.closures = s.partitions.Fork(), s.closures.Fork()
	if s.ledger != nil {
		next.ledger = s.ledger.fork()
	}
	return &next
}

func (s *sequence) dropTables() {
	s.partitions, s.closures = table.Ordered{}, table.Ordered{}
	if s.ledger != nil {
		s.ledger = new(ledger)
	}
}

func (s *sequence) capacity() uint64 { return uint64((s.max-s.start)/s.step) + 1 }

// left returns how many IDs lie at or past a position.
func (s *sequence) left(position uint64) uint64 { return s.capacity() - min(position, s.capacity()) }

func (s *sequence) idAt(position uint64) int64 { return s.start + int64(position)*s.step }

// positionAfter returns the first position whose ID lies above id.
func (s *sequence) positionAfter(id int64) uint64 {
	if id < s.start {
		return 0
	}
	return uint64((id-s.start)/s.step) + 1
}

func (s *sequence) distance() uint64 { return max(s.ceiling, s.furthest) }

func (s *sequence) stock() (used, left uint64) { return s.distance(), s.left(s.distance()) }

// partitionHeadroom is the least default headroom of a partitioned sequence. Its numbers
// are often read by people, and each partition jumps to the horizon at a restore.
const partitionHeadroom = 10_000

func (s *sequence) extent() extent {
	e := extent{next: max(s.next, s.furthest), granted: s.distance(), lowest: s.ceiling, capacity: s.capacity(), least: uint64(s.maxBlock), grain: 1}
	if s.partitioned {
		e.least, e.lowest = partitionHeadroom, max(s.shift, s.floor)
	}
	return e
}

// position returns where the next block of a partition starts ("" if the
// sequence has none). Any reserved position may have been served, so the next
// block lies above them all, unless their holder itself says otherwise.
func (s *sequence) position(t *txn, name, partition string) uint64 {
	switch {
	case s.partitioned:
		return s.partitionPosition(partition)
	case t.leader != nil && t.leader.holder == s.holder:
		return max(s.next, t.leader.cursor(name))
	case t.leader == nil && s.openAt == t.index:
		return s.next
	default:
		return s.ceiling
	}
}

func (s *sequence) partitionPosition(partition string) uint64 {
	stored, _ := s.partitions.Get(partition)
	return max(addPositions(stored, s.shift), s.floor)
}

// moveTo raises the position of a partition.
func (s *sequence) moveTo(t *txn, partition string, position uint64) error {
	if err := t.checkHorizon(s, position); err != nil {
		return err
	}
	if !s.partitioned {
		s.next, s.ceiling = position, max(s.ceiling, position)
		return nil
	}
	if q := t.partitionQuota(t.Limits); q.free() <= q.kept { // otherwise there is room, and no need to look
		if _, known := s.partitions.Get(partition); !known {
			if err := t.checkNewPartition(s); err != nil {
				return err
			}
		}
	}
	s.setPartition(t, partition, position)
	return nil
}

// setPartition is moveTo without its checks.
func (s *sequence) setPartition(t *txn, partition string, position uint64) {
	if s.partitions.Set(partition, position-s.shift) {
		t.totals.partitions++
	}
	s.furthest = max(s.furthest, position)
	s.noteMove(partition, position)
}

func (s *sequence) checkPartition(name, partition string) error {
	switch {
	case s.partitioned && partition == "":
		return problem.New(problem.Invalid, "the sequence %q is partitioned: ask for a block and give a partition", name)
	case !s.partitioned && partition != "":
		return problem.New(problem.Invalid, "the sequence %q is not partitioned: leave out partition", name)
	case len(partition) > maxPartitionLength:
		return problem.New(problem.Invalid, "a partition has 1 to %d bytes, not %d", maxPartitionLength, len(partition))
	case (s.format != "" || s.ledger != nil) && !utf8.ValidString(partition): // JSON would give two of them the same text
		return problem.New(problem.Invalid, "the sequence %q shows its partitions as text, and %+.60q is not UTF-8", name, partition)
	}
	return s.checkKnowable(partition)
}

// checkKnowable refuses a partition that can never have a number, or whose numbers are forgotten.
func (s *sequence) checkKnowable(partition string) error {
	if err := s.checkTenant(partition); err != nil {
		return err
	}
	return s.checkClosure(partition, forgotten)
}

func (s *sequence) describe(u *Usage, _ int64) { u.Share = share(s.openDistance(), s.capacity()) }

// skip does not stop at max, which may have been raised since the state was saved.
func (s *sequence) skip(skip Skip) string {
	defer s.accountForRestore(skip.NowMS)
	end, moves := s.distance(), fmt.Sprintf("skips %d IDs", skip.Count)
	if skip.ToHorizon {
		end, moves = max(end, s.horizon), "skips to its horizon"+andFurther(skip.Count)
	}
	end = addPositions(end, skip.Count)
	switch {
	case !s.partitioned:
		s.next, s.ceiling, s.holder = end, end, Holder{}
	case skip.ToHorizon:
		s.floor, s.furthest, moves = end, end, moves+" in every partition"
	default:
		s.shift, s.floor, s.furthest = addPositions(s.shift, skip.Count), addPositions(s.floor, skip.Count), end
		return fmt.Sprintf("%s in each of %d partitions, and in any new one", moves, s.partitions.Len())
	}
	if s.left(end) == 0 {
		return moves + ", which leaves none"
	}
	return fmt.Sprintf("%s; the next is %d", moves, s.idAt(end))
}

func andFurther(count uint64) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d IDs further", count)
}

func addPositions(a, b uint64) uint64 {
	a = min(a, maxPosition)
	return a + min(b, maxPosition-a)
}

// SequenceFloor returns the ID below which this node must drop what it holds of
// a sequence in memory, and whether it must drop it all.
func (s *State) SequenceFloor(name string) (floor int64, dropAll bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	seq, ok := s.generators[Sequences].byName[name].(*sequence)
	switch {
	case !ok:
		return 0, false
	case seq.retired || seq.frozen || seq.left(seq.advanced) == 0:
		return 0, true
	case seq.advanced == 0:
		return 0, false
	}
	return seq.idAt(seq.advanced), false
}
