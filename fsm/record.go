package fsm

import (
	"cmp"
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
)

// raisesAtOnce bounds the generators in one command that raises horizons.
const raisesAtOnce = 1000

// A Record is what the leader writes to the archive: the definitions, keys and
// horizons of some generators, or of all.
type Record struct {
	Format     Format
	Generation uint64
	Mark       ArchiveMark
	// Previous is the number of the record before, back to which a restore must find
	// every one. It is 0 in a full record, which has every generator.
	Previous uint64
	NowMS    int64
	// Disabled says that the cluster is about to lift its horizons.
	Disabled bool
	Journal

	index   uint64
	entries []recordEntry
}

type recordEntry struct {
	generatorID
	born, revision, horizon uint64
	retired, frozen         bool
	definition              []byte // the request that creates the generator
}

func recordEntryFields(c *codec.Codec, e *recordEntry) {
	c.String((*string)(&e.kind))
	c.String(&e.name)
	c.Uint(&e.born)
	c.Uint(&e.revision)
	c.Uint(&e.horizon)
	c.Bool(&e.retired)
	c.Bool(&e.frozen)
	c.Bytes(&e.definition)
}

func (r *Record) fields(c *codec.Codec) {
	r.Format = max(r.Format, sinceArchive)
	r.Format.header(c, "record")
	c.Uint(&r.Generation)
	r.Mark.fields(c)
	c.Uint(&r.Previous)
	c.Int(&r.NowMS)
	c.Bool(&r.Disabled)
	c.Uint(&r.index)
	codec.Slice(c, &r.entries, recordEntryFields)
	c.Since(byte(sinceJournal), func() { r.Journal.fields(c) })
}

// MarshalBinary never fails.
func (r *Record) MarshalBinary() ([]byte, error) { return codec.Append(nil, r.fields), nil }

// UnmarshalBinary is the reverse of MarshalBinary.
func (r *Record) UnmarshalBinary(data []byte) error { return codec.Read(data, r.fields) }

// Generators returns how many the record holds.
func (r *Record) Generators() int { return len(r.entries) }

// Raises returns the commands that make a record count. Propose them only once it is
// stored, and the archive has then been seen to have no later generation.
func (r *Record) Raises() []Command {
	raise := &raiseHorizons{mark: r.Mark, atMS: r.NowMS}
	raises := []Command{raise}
	for _, e := range r.entries {
		if len(raise.entries) == raisesAtOnce {
			raise = &raiseHorizons{mark: r.Mark, atMS: r.NowMS}
			raises = append(raises, raise)
		}
		e.definition = nil
		raise.entries = append(raise.entries, e)
	}
	return raises
}

// A RecordScope says which generators a record holds.
type RecordScope byte

// The scopes, each of which includes those before.
const (
	RecordWanted RecordScope = iota // those for which a request waits
	RecordDue                       // those that have changed, or are near their horizons
	RecordAll
)

// NewEmptyRecord returns a record of no generator.
func (s *State) NewEmptyRecord(nowMS int64) *Record {
	return &Record{Format: s.Format(), NowMS: nowMS}
}

// NewRecord returns a record of generators with their next horizons.
func (s *State) NewRecord(scope RecordScope, nowMS int64) *Record {
	r := s.NewEmptyRecord(nowMS)
	add := func(g generator) {
		if horizon, due := s.nextHorizon(g, nowMS); due || scope == RecordAll {
			b := g.base()
			r.entries = append(r.entries, recordEntry{generatorID{b.kind, b.name}, b.born, b.lastChange.revision, horizon, b.retired, b.frozen, Encode(g.definition())})
		}
	}
	if scope > RecordWanted {
		s.visit(add)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	r.index = s.index
	if scope == RecordWanted {
		for id := range s.wants {
			add(s.lookUp(id))
		}
		slices.SortFunc(r.entries, func(a, b recordEntry) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) })
	}
	return r
}
