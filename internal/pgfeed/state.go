package pgfeed

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// A State says whether a sequence is safe to write to, and if not, why.
type State string

const (
	// Fed means that it counts in a block of its own.
	Fed State = "ok"
	// LeftAlone means that it cannot be adopted.
	LeftAlone State = "left_alone"
	// NotAdopted means that it could be adopted, and counts as if there were no other shard.
	NotAdopted State = "not_adopted"
	// Capped means that an adoption has capped it, and has not yet given it a block.
	Capped State = "capped"
	// Copy means that its block belongs to the database that it was dumped, cloned or promoted from.
	Copy State = "copy"
	// Shared means that another database holds its block too, or has keys in it.
	Shared State = "shared"
	// Altered means that someone has changed its bounds or its increment, or made it cycle.
	Altered State = "altered"
	// UsedUp means that it has reached the end of its block, so inserts fail.
	UsedUp State = "used_up"
	// Releasing means that a release has begun and not ended.
	Releasing State = "releasing"
)

// problems says, for each state that needs attention, what is wrong and what to do.
var problems = map[State]string{
	NotAdopted: "it is not adopted, so other shards may issue the same keys; run 'ticketd postgres adopt' with every shard",
	Capped:     "its adoption was not finished; run 'ticketd postgres adopt' again, with every shard",
	Copy:       "it has a copy of another database's block; run 'ticketd postgres feed --once' before it takes a write",
	Shared:     "another database has keys in its block; run 'ticketd postgres feed --once' with every shard",
	Altered:    "its bounds no longer match its block; run 'ticketd postgres feed --once'",
	UsedUp:     "its block is used up, so inserts fail; run 'ticketd postgres feed'",
	Releasing:  "its release was not finished; run 'ticketd postgres release' again",
}

// mustLeave reports whether the sequence needs a fresh block, however much is left of the one it has.
func (state State) mustLeave() bool { return state == Copy || state == Shared || state == Altered }

// hasOwnBlock reports whether the sequence is in a block that nobody else may use.
func (state State) hasOwnBlock() bool { return state == Fed || state == UsedUp }

// whyLeftAlone returns why a sequence cannot be adopted, or "".
func (s *sequence) whyLeftAlone() string {
	switch {
	case s.record != nil:
		return ""
	case s.InExtension:
		return "it belongs to an extension"
	case s.Cycle:
		return "it cycles"
	case s.Increment < 0:
		return "it counts down"
	case s.widest()/s.Increment < leastToShare:
		return "its column or type is too small to share out"
	case s.Min <= 1 && s.limit()/s.Increment < leastToShare: // with a higher MINVALUE, it may be a block that has lost its record
		return "its MAXVALUE is too small to share out"
	default:
		return ""
	}
}

// A fleet has the latest view of each shard, or nil for one that could not be read.
type fleet []*view

// readAll reads the databases side by side. With an error, it still returns those that answered.
func readAll(ctx context.Context, databases []*Database) (fleet, error) {
	views, errs := make(fleet, len(databases)), make([]error, len(databases))
	var readers sync.WaitGroup
	for i, db := range databases {
		readers.Go(func() { views[i], errs[i] = db.read(ctx) })
	}
	readers.Wait()
	return views, errors.Join(errs...)
}

// sequences lists those of every database, once even if two URLs lead to it.
func (f fleet) sequences() []*sequence {
	var all []*sequence
	for i, v := range f {
		if v != nil && !slices.ContainsFunc(f[:i], func(earlier *view) bool { return earlier != nil && earlier.sameDatabase(v) }) {
			all = append(all, v.Sequences...)
		}
	}
	return all
}

// holders lists the sequences that take from one of ticketd's.
func (f fleet) holders(name string) []*sequence {
	var all []*sequence
	for _, v := range f {
		if v != nil {
			all = append(all, v.holders[name]...)
		}
	}
	return all
}

// highestHeld returns the end of the highest block or cap that any shard has under a name.
func (f fleet) highestHeld(name string) int64 {
	var highest int64
	for _, s := range f.holders(name) {
		highest = max(highest, s.record.Last)
	}
	return highest
}

// highestOwned is highestHeld without caps and copies, which this cluster may never have granted.
func (f fleet) highestOwned(name string) int64 {
	var highest int64
	for _, s := range f.holders(name) {
		if s.record.hasBlock() && s.record.Owner == s.owner() {
			highest = max(highest, s.record.Last)
		}
	}
	return highest
}

func (f fleet) state(s *sequence) State {
	r := s.record
	if r == nil && s.whyLeftAlone() != "" {
		return LeftAlone
	}
	if r == nil {
		return NotAdopted
	}
	lowest, highest := s.bounds(r.First, r.Last)
	switch {
	case !r.hasBlock():
		return Capped
	case r.Owner != s.owner():
		return Copy
	case r.FreezeAt != 0:
		return Releasing
	case slices.ContainsFunc(f.holders(r.Name), s.collidesWith):
		return Shared
	case s.Cycle || s.Min != lowest || s.Max != highest:
		return Altered
	case s.located && s.shareLeft(s.position) == 0:
		return UsedUp
	default:
		return Fed
	}
}

// collidesWith reports whether s, which owns its block as far as it knows, must leave it on account of other.
func (s *sequence) collidesWith(other *sequence) bool {
	ours, theirs := s.record, other.record
	switch {
	case s.view.sameDatabase(other.view) && s.OID == other.OID:
		return false
	case ours.First <= theirs.Vacate:
		return true
	case theirs.Owner == ours.Owner && theirs.Owner != other.owner():
		return false // other is known to be a copy of s, and only it has to leave
	default:
		return ours.overlaps(theirs)
	}
}
