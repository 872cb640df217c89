package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
)

// A quota is one of the Limits, beside how much of it the cluster uses.
//
// Its last part is kept for small users, so that one tenant cannot stop all the
// others. There, a user gets more only while it holds less than is still free.
type quota struct {
	flag, things string
	limit, used  int64
	kept         int64
}

const sinceFreedGenerators Format = 3 // a deleted generator that never issued gives up its place

// keptShare is the fraction of a quota that is kept for small users.
const keptShare = 10

func (s *contents) quota(flag, things string, limit, used int64) quota {
	q := quota{flag: flag, things: things, limit: limit, used: used}
	if s.format >= sinceSharedQuotas {
		q.kept = limit / keptShare
	}
	return q
}

func (s *contents) generatorQuota(l Limits) quota {
	return s.quota("--max-generators", "generators", l.Generators, s.totals.generators)
}

func (s *contents) partitionQuota(l Limits) quota {
	return s.quota("--max-partitions", "partitions", l.Partitions, s.totals.partitions)
}

func (s *contents) aliasQuota(l Limits) quota {
	return s.quota("--max-aliases", "aliases and imported codes", l.Aliases, s.totals.aliases)
}

func (s *contents) ledgerQuota(l Limits) quota {
	return s.quota("--max-ledger-rows", "ledger rows", l.LedgerRows, s.totals.ledgerRows)
}

func (q quota) free() int64 { return max(q.limit-q.used, 0) }

// room returns how many more a user may add to those that it holds.
func (q quota) room(held int64) int64 {
	return max(q.free()-q.kept, (q.free()-held+1)/2, 0)
}

// checkShare refuses what would fit into the quota, but not into the user's share of it.
func (q quota) checkShare(kind, name string, held, added int64) error {
	if added <= q.room(held) {
		return nil
	}
	return problem.New(problem.LimitReached,
		"the %s %.140q holds %d of the cluster's limit of %d %s, and may add %d: "+
			"the %d that are left are kept for those who hold fewer; raise %s",
		kind, name, held, q.limit, q.things, q.room(held), q.free(), q.flag)
}

// makeRoomForGenerator refuses a new generator that does not fit, even in the places of those that were
// deleted before they issued anything. Until those places are needed, such a generator can be brought back.
func (t *txn) makeRoomForGenerator(name string) error {
	refusal := t.checkGeneratorRoom(name, nil)
	if refusal == nil || t.format < sinceFreedGenerators {
		return refusal
	}
	var unused []generator
	for g := range t.all() {
		if isDisposable(g) {
			unused = append(unused, g)
		}
	}
	if err := t.checkGeneratorRoom(name, unused); err != nil {
		return err
	}
	for _, g := range unused {
		t.release(g)
		delete(t.generators[g.base().kind].byName, g.base().name)
		delete(t.wants, generatorID{g.base().kind, g.base().name})
		if space, ok := g.(*codeSpace); ok {
			t.totals.aliases -= int64(space.claimed)
		}
		t.totals.generators--
	}
	for _, r := range t.generators {
		r.sorted = slices.DeleteFunc(r.sorted, isDisposable)
	}
	return nil
}

// isDisposable leaves out a sequence with a Redis prefix, which is never freed.
func isDisposable(g generator) bool {
	s, isSequence := g.(*sequence)
	return replaceable(g) && (!isSequence || s.redisPrefix == "")
}

// KeepsKey reports whether a generator has this key in this node's copy of the state, and has issued,
// so that it can never be removed. Any other may be gone already, if this copy is behind.
func (s *State) KeepsKey(kind Kind, name string, key []byte) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	g := s.lookUp(generatorID{kind, name})
	return g != nil && g.distance() > 0 && keyOf(g.definition()) == [32]byte(key)
}

// checkGeneratorRoom refuses a new generator, as if those in freed were gone. Its
// user is its name up to the first separator, as a token's prefix would be.
func (t *txn) checkGeneratorRoom(name string, freed []generator) error {
	q := t.generatorQuota(t.Limits)
	q.used -= int64(len(freed))
	if q.free() == 0 {
		return problem.New(problem.LimitReached, "the cluster holds its limit of %d generators; raise --max-generators", q.limit)
	}
	separator := strings.IndexAny(name, separators)
	if separator < 0 {
		return nil
	}
	prefix := name[:separator+1]
	held := 0
	for _, r := range t.generators {
		from, _ := r.search(prefix)
		to, _ := r.search(prefix + "\xff")
		held += to - from
	}
	for _, g := range freed {
		if strings.HasPrefix(g.base().name, prefix) {
			held--
		}
	}
	return q.checkShare("prefix", prefix, int64(held), 1)
}

// checkNewPartition refuses one more partition of a sequence.
func (t *txn) checkNewPartition(s *sequence) error {
	q := t.partitionQuota(t.Limits)
	if q.free() == 0 {
		return problem.New(problem.LimitReached, "the cluster holds its limit of %d partitions; raise --max-partitions", q.limit)
	}
	return t.checkNewPartitions(s, 1, 1)
}

// checkNewPartitions refuses a command that adds total partitions, of which own are the sequence's.
func (t *txn) checkNewPartitions(s *sequence, own, total int64) error {
	q := t.partitionQuota(t.Limits)
	if total > q.free() {
		return problem.New(problem.LimitReached,
			"%d of these partitions are new, and the cluster's limit of %d leaves room for %d; raise --max-partitions", total, q.limit, q.free())
	}
	q.used += total - own
	return q.checkShare("sequence", s.name, int64(s.partitions.Len()), own)
}

// checkAliasRoom refuses count more aliases in a code space that holds so many.
func (t *txn) checkAliasRoom(name string, held uint64, count int) error {
	q := t.aliasQuota(t.Limits)
	if int64(count) > q.free() {
		return problem.New(problem.LimitReached,
			"the cluster holds %d aliases and imported codes, and %d more would pass its limit of %d; raise --max-aliases", q.used, count, q.limit)
	}
	return q.checkShare("code space", name, int64(held), int64(count))
}

// checkLedgerRoom refuses one more grant in a ledger. A tenant may be a sequence or
// a partition of one, so large partitions are stopped first, and large ledgers later.
func (t *txn) checkLedgerRoom(s *sequence, partition string) error {
	q := t.ledgerQuota(t.Limits)
	if q.free() == 0 {
		return problem.New(problem.LimitReached,
			"the cluster's ledgers hold their limit of %d rows, and drop none; raise --max-ledger-rows", q.limit)
	}
	if s.partitioned && q.free() <= q.kept {
		if err := q.checkShare("partition", partition, int64(s.ledger.rows.Count(partition)), 1); err != nil {
			return err
		}
		q.kept /= 2
	}
	return q.checkShare("sequence", s.name, s.ledgerRows(), 1)
}

// Totals returns how much this node's copy of the state holds of each thing that has a limit.
func (s *State) Totals() Limits {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t := s.totals
	return Limits{Generators: t.generators, Partitions: t.partitions, Aliases: t.aliases, Keys: t.keys, LedgerRows: t.ledgerRows}
}

// QuotaWarnings names each limit that is four fifths used. Idempotency keys have
// no warning, because old ones make way for new ones.
func (s *State) QuotaWarnings(l Limits) (warnings []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, q := range []quota{s.generatorQuota(l), s.partitionQuota(l), s.aliasQuota(l), s.ledgerQuota(l)} {
		if q.used > 0 && q.free() <= q.limit/5 {
			warnings = append(warnings, fmt.Sprintf("the cluster holds %d of its limit of %d %s; raise %s", q.used, q.limit, q.things, q.flag))
		}
	}
	return warnings
}
