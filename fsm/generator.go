package fsm

import (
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
	// distance is how far the generator has moved, in the unit of a restore's
	// skip. It is zero only if the generator has never moved.
	distance() uint64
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
	keys          keyTable
	older, recent Mark
	lastChange    change

	// For keyHolders; not saved.
	path      string // kind/name
	heapIndex int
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
}

// A registry holds the generators of one kind. None is ever forgotten.
type registry struct {
	byName map[string]generator
	names  []string // sorted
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

// find returns a generator, retired or not.
func find[G generator](s *contents, kind Kind, name string) (G, error) {
	g, ok := s.generators[kind].byName[name].(G)
	if !ok {
		return g, problem.New(problem.NotFound, "there is no %s named %q; check the name, or create it with PUT /v1/%s/%s",
			kinds[kind].noun, name, kind, name)
	}
	return g, nil
}

// findActive returns a generator that may issue.
func findActive[G generator](t *txn, kind Kind, name string) (G, error) {
	g, err := find[G](t.contents, kind, name)
	if err != nil {
		return g, err
	}
	if g.base().retired {
		return g, problem.New(problem.Retired, "the %s %q is retired; a PUT of its definition resumes it", kinds[kind].noun, name)
	}
	if t.leader == nil {
		markProgress(g, t.NowMS)
	}
	return g, nil
}

// replaceable reports whether g may give way to another definition.
func replaceable(g generator) bool { return g.base().retired && g.distance() == 0 }

// install stores a new generator, in place of a replaceable one if there is one.
func (t *txn) install(kind Kind, name string, g generator) error {
	r := t.generators[kind]
	if old := r.byName[name]; old != nil {
		t.totals.keys -= int64(len(old.base().keys.byScope))
		t.keyHolders.remove(old.base())
	} else {
		if err := CheckName(name); err != nil {
			return err
		}
		if t.totals.generators >= t.Limits.Generators {
			return problem.New(problem.LimitReached, "the cluster holds its limit of %d generators; raise --max-generators", t.Limits.Generators)
		}
		at, _ := slices.BinarySearch(r.names, name)
		r.names = slices.Insert(r.names, at, name)
		t.totals.generators++
	}
	born := Mark{AtMS: t.NowMS}
	g.base().older, g.base().recent = born, born
	r.byName[name] = g
	t.keyHolders.add(kind, name, g.base())
	return nil
}

// Retire stops a generator from issuing. Its state is kept.
type Retire struct {
	Kind Kind
	Name string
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
	g, err := find[generator](t.contents, r.Kind, r.Name)
	if err == nil {
		g.base().retired = true
	}
	return err
}

// MaxPageLimit is the most generators that one page lists.
const MaxPageLimit = 1000

// Page selects generators of one kind, by name.
type Page struct {
	Prefix string // only names that start with it
	After  string // only names above it
	Limit  int64
}

func (p *Page) fields(c *codec.Codec) {
	c.String(&p.Prefix)
	c.String(&p.After)
	c.Int(&p.Limit)
}

// list describes the generators on a page. next is the After of the following
// page, or empty on the last.
func list[G generator, I any](t *txn, kind Kind, p Page, describe func(name string, g G) I) (infos []I, next string, err error) {
	if p.Limit < 1 || p.Limit > MaxPageLimit {
		return nil, "", problem.New(problem.Invalid, "limit must be from 1 to %d", MaxPageLimit)
	}
	r := t.generators[kind]
	from, _ := slices.BinarySearch(r.names, max(p.Prefix, p.After+"\x00"))
	for i, name := range r.names[from:] {
		if !strings.HasPrefix(name, p.Prefix) {
			break
		}
		if int64(i) == p.Limit {
			return infos, r.names[from+i-1], nil
		}
		infos = append(infos, describe(name, r.byName[name].(G)))
	}
	return infos, "", nil
}
