package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

// Recall adds what records know, oldest first, to a state that no node serves yet: the
// generators that it lacks, later settings, and each generator's highest horizon. The
// newest record need not have that, because a deposed leader may wake and write.
func (s *State) Recall(records []*Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.format = NewestFormat
	entries, recordedSince := map[generatorID][]recordEntry{}, map[generatorID]bool{}
	generation, index := s.archive.Generation, s.index
	if slices.ContainsFunc(records, func(r *Record) bool { return generation > 0 && r.Generation > generation }) {
		// Aliases can make a space grow past its horizon, and the later cluster may have lacked them.
		s.disputeGrowth((*codeSpace).lengthAtHorizon)
	}
	for _, r := range records {
		isLater := r.Generation >= generation && r.index >= index || generation > 0 && r.Generation > generation
		s.index = max(s.index, r.index) // so that revisions go on rising
		isEarlier := generation > 0 && r.Generation == generation && r.index < index
		for _, e := range r.entries {
			// The state has since deleted and removed it. It comes back all the same, since the state's last entries may never
			// have been committed, and it may then have issued. But it stays deleted.
			if isEarlier && s.lookUp(e.generatorID) == nil {
				e.retired = true
			}
			entries[e.generatorID] = append(entries[e.generatorID], e)
			recordedSince[e.generatorID] = isLater
		}
	}
	if err := s.dropCoveredSequences(entries); err != nil {
		return err
	}
	for id, history := range entries {
		if err := s.recall(history, recordedSince[id]); err != nil {
			return fmt.Errorf("%s/%s: %w", id.kind, id.name, err)
		}
	}
	return s.indexRedisPrefixes()
}

// dropCoveredSequences takes out of the state and the entries each sequence whose name a Redis prefix now covers.
// No prefix is given over a sequence, so that one was removed before it had issued anything, and can never come back.
func (s *contents) dropCoveredSequences(entries map[generatorID][]recordEntry) error {
	prefixes := slices.DeleteFunc(slices.Clone(s.redisPrefixes), func(p redisPrefix) bool {
		return s.doubted > 0 && s.lookUp(generatorID{Sequences, p.sequence}).base().lastChange.revision == s.doubted
	})
	for id, history := range entries {
		d, err := decode(history[len(history)-1].definition)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", id.kind, id.name, err)
		}
		if put, ok := d.cmd.(*PutSequence); ok && put.RedisPrefix != "" {
			prefixes = append(prefixes, redisPrefix{put.RedisPrefix, put.Name})
		}
	}
	slices.SortFunc(prefixes, func(a, b redisPrefix) int { return cmp.Compare(a.text, b.text) })
	isCovered := func(name string) bool {
		prefix, found := prefixes.of(name)
		return found && prefix.sequence != name
	}
	maps.DeleteFunc(entries, func(id generatorID, _ []recordEntry) bool { return id.kind == Sequences && isCovered(id.name) })

	t, r := &txn{contents: s}, s.generators[Sequences]
	isRemoved := func(g generator) bool { return isCovered(g.base().name) && untouched(g) }
	for _, g := range r.sorted {
		if isRemoved(g) {
			t.release(g)
			delete(r.byName, g.base().name)
			s.totals.generators--
		}
	}
	r.sorted = slices.DeleteFunc(r.sorted, isRemoved)
	return nil
}

// recall takes one generator's entries. recordedSince says that the last is newer than the state.
func (s *contents) recall(history []recordEntry, recordedSince bool) error {
	newest := history[len(history)-1]
	d, err := decode(newest.definition)
	if err != nil {
		return err
	}
	t := &txn{contents: s, Header: Header{Limits: Limits{Generators: math.MaxInt64, Aliases: math.MaxInt64}}}
	if put, ok := d.cmd.(*PutSnowflake); ok {
		t.NowMS = put.Definition.EpochMS // at which any layout is valid
	}
	putSpace, isSpace := d.cmd.(*PutCodeSpace)
	if isSpace {
		putSpace.recalled = true
	}
	g := s.lookUp(newest.generatorID)
	// One that has not moved may have been replaced, key and all, by the state or by the archive.
	unmoved := g != nil && untouched(g)
	changedSince := unmoved && !recordedSince && g.base().lastChange.revision > newest.revision
	replacedSince := changedSince && g.base().born != newest.born
	switch {
	case replacedSince && g.base().born == s.doubted:
		// If that entry was never committed, the old definition may have issued. If it was, the operator wants the new one.
		newest.frozen = newest.kind != Snowflakes
		err = t.recreate(newest, d.cmd)
	case replacedSince:
		return nil // the archive never knew the new one, so it has issued nothing
	case changedSince, unmoved && newest.describes(g): // the state's settings hold, and the record's horizon
	case g == nil || unmoved:
		err = t.recreate(newest, d.cmd)
	case recordedSince && (g.base().born != newest.born || keyOf(g.definition()) != keyOf(d.cmd)):
		// Its entry was never committed, or a later cluster never knew it. What was issued came from the archive's.
		err = t.recreate(newest, d.cmd)
	case g.base().born == newest.born && g.base().lastChange.revision < newest.revision,
		recordedSince && g.base().lastChange.revision == newest.revision: // an entry in doubt may have had that index too
		reconcile(s.own(g), d.cmd)
		err = d.cmd.apply(t)
		newest.copyTo(s.own(s.lookUp(newest.generatorID)).base())
	}
	if err != nil {
		return err
	}
	b := s.own(s.lookUp(newest.generatorID)).base()
	if space, ok := s.lookUp(newest.generatorID).(*codeSpace); ok && isSpace {
		space.recallBurns(putSpace)
	}
	history = slices.DeleteFunc(history, func(e recordEntry) bool { return e.born != b.born && e.born != newest.born })
	b.horizon = max(b.horizon, slices.MaxFunc(history, func(x, y recordEntry) int { return cmp.Compare(x.horizon, y.horizon) }).horizon)
	return nil
}

// reconcile lets a recorded definition apply to a generator that has taken a change which the recording
// cluster never took. What is set only once is the record's, and what only rises is the higher of the two.
// A record with no headroom has the default, whereas a request with none would keep the generator's.
func reconcile(g generator, recorded Command) {
	switch put := recorded.(type) {
	case *PutSequence:
		put.AutoHeadroom = put.Headroom == 0
		if s, ok := g.(*sequence); ok {
			s.format, s.redisPrefix, put.Max = cmp.Or(put.Format, s.format), cmp.Or(put.RedisPrefix, s.redisPrefix), max(put.Max, s.max)
		}
	case *PutSnowflake:
		if f, ok := g.(*flake); ok { // both ranges hold the one from which they were widened
			first := min(put.Workers.First, f.workers.First)
			put.Workers = WorkerRange{first, max(put.Workers.end(), f.workers.end()) - first}
		}
	case *PutCodeSpace:
		put.AutoHeadroom = put.Headroom == 0
		if s, ok := g.(*codeSpace); ok {
			s.lengths.growAt, put.MaxLength = cmp.Or(put.GrowAt, s.lengths.growAt), max(put.MaxLength, s.lengths.maxLength)
		}
	}
}

// keyOf returns the random key in a generator's definition.
func keyOf(definition Command) (key [32]byte) {
	switch put := definition.(type) {
	case *PutSequence:
		key = put.Key
	case *PutCodeSpace:
		key = put.Format.Key
	case *PutSnowflake:
		key = put.Key
	}
	return key
}

// recreate makes a generator from its definition, in place of any of its name.
func (t *txn) recreate(e recordEntry, put Command) error {
	empty := &txn{contents: new(emptyContents()), Header: t.Header}
	if err := put.apply(empty); err != nil {
		return err
	}
	g := empty.lookUp(e.generatorID)
	if g == nil {
		return codec.ErrMalformed
	}
	switch old := t.lookUp(e.generatorID).(type) {
	case *codeSpace:
		t.totals.aliases -= int64(old.claimed)
	case *sequence:
		t.totals.partitions -= int64(old.partitions.Len() + old.closures.Len())
	}
	t.totals.aliases += empty.totals.aliases
	err := t.install(e.kind, e.name, g)
	e.copyTo(g.base())
	return err
}

// describes reports whether an entry says nothing new of a generator but its horizon.
func (e recordEntry) describes(g generator) bool {
	b := g.base()
	return e.born == b.born && e.revision == b.lastChange.revision && e.retired == b.retired && e.frozen == b.frozen &&
		bytes.Equal(e.definition, Encode(g.definition()))
}

// copyTo gives a generator what an entry holds beside its definition and horizon.
func (e recordEntry) copyTo(b *common) {
	b.born, b.retired, b.frozen, b.lastChange = e.born, e.retired, e.frozen, change{revision: e.revision}
}
