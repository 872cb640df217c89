package fsm

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// Kind is a kind of generator, spelled as in the API's routes.
type Kind string

// A generator is one sequence, code space or snowflake.
type generator interface {
	base() *common
	// state lists what a snapshot holds beyond common.
	state(*codec.Codec)
	// fork returns a copy that can be changed while a View writes the original. It
	// must copy or fork whatever commands change in place, such as a map or a table.
	fork() generator
	// dropTables forgets what grows with use, to make room for a snapshot.
	dropTables()
	// distance is how far the generator has moved, in the unit of a restore's
	// skip. It is zero only if the generator has never moved.
	distance() uint64
	// stock says how many IDs or codes are used, and how many are left.
	stock() (used, left uint64)
	// extent says where the generator stands, for its horizon.
	extent() extent
	// definition returns the command that would create the generator, with its key and present settings.
	definition() Command
	// describe fills in the fields of u that depend on the kind.
	describe(u *Usage, nowMS int64)
	// skip burns all that the generator may have issued since this state was
	// saved, and says in a sentence what it did.
	skip(Skip) string
}

var kinds = map[Kind]struct {
	noun   string // for messages
	create func() generator
}{
	Sequences:  {"sequence", func() generator { return new(sequence) }},
	CodeSpaces: {"code space", func() generator { return new(codeSpace) }},
	Snowflakes: {"snowflake", func() generator { return new(flake) }},
}

// common is the part that every generator embeds.
type common struct {
	retired       bool
	frozen        bool // each kind that can be frozen saves it
	keys          keyTable
	older, recent Mark
	lastChange    change
	bounds

	kind Kind
	name string

	// Not saved.
	heapIndex int    // in keyHolders
	views     uint64 // if the state's count differs, a view may hold this generator
	pace      pace
}

func (g *common) base() *common { return g }

func (g *common) fields(c *codec.Codec) {
	c.Bool(&g.retired)
	g.keys.fields(c)
	g.older.fields(c)
	g.recent.fields(c)
	if Format(c.Format()) >= sinceRevisions {
		g.lastChange.fields(c)
	}
	if Format(c.Format()) >= sinceArchive {
		g.bounds.fields(c)
	}
}

// A registry holds the generators of one kind. None that has issued is ever forgotten.
type registry struct {
	byName map[string]generator
	sorted []generator // by name
}

// search returns where a name is, or would be, in r.sorted.
func (r *registry) search(name string) (at int, found bool) {
	return slices.BinarySearchFunc(r.sorted, name, func(g generator, name string) int { return strings.Compare(g.base().name, name) })
}

// put adds g, or replaces the generator of its name.
func (r *registry) put(g generator) {
	r.byName[g.base().name] = g
	if at, found := r.search(g.base().name); found {
		r.sorted[at] = g
	} else {
		r.sorted = slices.Insert(r.sorted, at, g)
	}
}

// all yields every generator, by kind and name.
func (s *contents) all() iter.Seq[generator] {
	return func(yield func(generator) bool) {
		for _, kind := range slices.Sorted(maps.Keys(s.generators)) {
			for _, g := range s.generators[kind].sorted {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// visitsAtOnce is how many generators visit reads before it lets entries be applied.
const visitsAtOnce = 1000

// visit calls read for every generator, by kind and name, with the state locked.
func (s *State) visit(read func(generator)) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		s.visitKind(kind, "", read)
	}
}

// VisitUsages is Usages for a caller that keeps only a few. The state is locked while read runs.
func (s *State) VisitUsages(nowMS int64, read func(Usage)) {
	s.visit(func(g generator) { read(s.usageOf(g, nowMS)) })
}

// visitKind is visit for the generators of one kind whose names start with prefix.
func (s *State) visitKind(kind Kind, prefix string, read func(generator)) {
	for after, more := "", true; more; {
		s.mu.RLock()
		r := s.generators[kind]
		from, _ := r.search(max(prefix, after+"\x00"))
		more = from+visitsAtOnce < len(r.sorted)
		for _, g := range r.sorted[from:min(from+visitsAtOnce, len(r.sorted))] {
			after = g.base().name
			if !strings.HasPrefix(after, prefix) {
				more = false
				break
			}
			read(g)
		}
		s.mu.RUnlock()
	}
}

const maxNameLength = 128

// CheckName refuses a name that no generator can have.
func CheckName(name string) error {
	ok := len(name) >= 1 && len(name) <= maxNameLength
	for i := 0; ok && i < len(name); i++ {
		b := name[i]
		ok = 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' ||
			i > 0 && (b == '.' || b == '_' || b == ':' || b == '-')
	}
	if !ok {
		return problem.New(problem.Invalid,
			"%.140q is not a valid name: use 1 to %d letters, digits and . _ : -, starting with a letter or digit", name, maxNameLength)
	}
	return nil
}

// find returns a generator, retired or not. Unless t is a query, it may be changed.
func find[G generator](t *txn, kind Kind, name string) (G, error) {
	g, ok := t.generators[kind].byName[name].(G)
	if !ok {
		return g, notFound(kind, name)
	}
	if t.leader == nil {
		g = t.own(g).(G)
	}
	t.see(g)
	return g, nil
}

func notFound(kind Kind, name string) error {
	return problem.New(problem.NotFound, "there is no %s named %q; check the name, or create it with PUT /v1/%s/%s", kinds[kind].noun, name, kind, name)
}

// findActive returns a generator that may issue.
func findActive[G generator](t *txn, kind Kind, name string) (G, error) {
	g, err := find[G](t, kind, name)
	if err != nil {
		return g, err
	}
	if g.base().retired {
		return g, problem.New(problem.Retired, "the %s %q is retired; a PUT of its definition resumes it", kinds[kind].noun, name)
	}
	if t.leader == nil {
		markProgress(g, t.NowMS)
		samplePace(g, t.NowMS)
	}
	return g, nil
}

// replaceable reports whether g may give way to another definition.
func replaceable(g generator) bool { return g.base().retired && untouched(g) }

// untouched reports whether g holds nothing but its definition.
func untouched(g generator) bool {
	s, isSequence := g.(*sequence)
	return g.distance() == 0 && (!isSequence || s.closures.Len() == 0)
}

// release lets go of the idempotency keys of a generator that gives way.
func (t *txn) release(g generator) {
	t.totals.keys -= g.base().keys.count()
	t.keyHolders.remove(g.base())
}

// install stores a new generator, in place of a replaceable one if there is one.
func (t *txn) install(kind Kind, name string, g generator) error {
	r := t.generators[kind]
	if old := r.byName[name]; old != nil {
		t.release(old)
	} else {
		if err := CheckName(name); err != nil {
			return err
		}
		if err := t.makeRoomForGenerator(name); err != nil {
			return err
		}
		t.totals.generators++
	}
	b, now := g.base(), Mark{AtMS: t.NowMS}
	b.kind, b.name, b.views, b.older, b.recent = kind, name, t.views, now, now
	if t.format >= sinceArchive {
		b.born = t.index
	}
	r.put(g)
	t.keyHolders.add(b)
	t.seen = append(t.seen[:0], sighting{generator: g})
	return nil
}

// Retire stops a generator from issuing. Its state is kept.
type Retire struct {
	Kind Kind
	Name string

	Unarchived
}

func (*Retire) reply(*codec.Codec) {}

func (r *Retire) request(c *codec.Codec) {
	c.String((*string)(&r.Kind))
	c.String(&r.Name)
}

func (r *Retire) apply(t *txn) error {
	if t.generators[r.Kind] == nil {
		return problem.New(problem.Invalid, "%q is not a kind of generator", r.Kind)
	}
	g, err := find[generator](t, r.Kind, r.Name)
	if err == nil {
		g.base().retired = true
	}
	return err
}
