package fsm

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
)

// A Trial shows what definitions would do, one after another, and changes nothing. It runs the real
// commands on a model of the state, so it has no rules of its own about conflicts and quotas.
//
// The model has every generator's name, but the definitions only of those that are tried, and nothing that they have issued.
type Trial struct {
	state  *State
	model  *txn
	issuer bool
}

// Trial starts a trial on this node's copy of the state. Unless it is for an issuer, who may
// look codes up anyway, it takes every word for unused: a refusal would tell which coupons exist.
func (s *State) Trial(nowMS int64, limits Limits, issuer bool) *Trial {
	model := &txn{contents: new(emptyContents()), Header: Header{NowMS: nowMS, Limits: limits}}
	s.visit(func(g generator) {
		b := g.base()
		model.place(&sequence{common: common{kind: b.kind, name: b.name, retired: isDisposable(g)}}) // it only holds the place
	})
	s.mu.RLock()
	defer s.mu.RUnlock()
	model.format, model.totals = s.format, s.totals
	model.redisPrefixes, model.tokens = slices.Clone(s.redisPrefixes), s.tokens.clone()
	return &Trial{s, model, issuer}
}

// place puts a generator into a model, whatever the quotas say.
func (t *txn) place(g generator) {
	b := g.base()
	if old := t.lookUp(generatorID{b.kind, b.name}); old != nil {
		t.keyHolders.remove(old.base())
	}
	t.generators[b.kind].put(g)
	t.keyHolders.add(b)
}

// Define tries a PutSequence, PutCodeSpace or PutSnowflake, and returns the definition that it would leave.
// It refuses to bring a retired generator back. Try each generator once at most.
func (tr *Trial) Define(put Change) (Command, error) {
	if err := Validate(put); err != nil {
		return nil, err
	}
	if _, err := tr.model.format.Encode(put); err != nil {
		return nil, err
	}
	if err := tr.copyTarget(put); err != nil {
		return nil, err
	}
	if err := put.apply(tr.model); err != nil {
		return nil, err
	}
	kind, name := put.target()
	return tr.model.lookUp(generatorID{kind, name}).definition(), nil
}

// copyTarget puts an empty copy of the generator that put names into the model, if there is one.
func (tr *Trial) copyTarget(put Change) error {
	tr.state.mu.RLock()
	defer tr.state.mu.RUnlock()
	kind, name := put.target()
	g := tr.state.lookUp(generatorID{kind, name})
	if g == nil {
		return nil
	}
	if g.base().retired {
		return problem.New(problem.Retired,
			"the %s %q was deleted, and a file never brings one back; leave it out, or first create it again by hand", kinds[kind].noun, name)
	}
	empty, err := emptyCopy(g)
	if err != nil {
		return err
	}
	tr.model.place(empty)

	// Only the real code space knows which words are in use.
	space, isSpace := g.(*codeSpace)
	if !isSpace {
		return nil
	}
	p := put.(*PutCodeSpace)
	wanted, err := p.define(tr.model.format)
	if err != nil {
		return err
	}
	if err := space.conflictWith(name, wanted); err != nil {
		return err
	}
	if !tr.issuer {
		return nil
	}
	return space.conflictWithWords(tr.model, p, wanted.reserved)
}

// emptyCopy makes a generator anew from its definition, in a state where nothing stands in its way.
func emptyCopy(g generator) (generator, error) {
	t := &txn{contents: new(emptyContents())} // in the first format, which refuses nothing that a later one has kept
	t.Limits = Limits{Generators: 1, Aliases: math.MaxInt32}
	put := g.definition()
	switch put := put.(type) {
	case *PutCodeSpace:
		put.recalled = true
	case *PutSnowflake:
		t.NowMS = put.Definition.EpochMS // its layout may have run out since
	}
	if err := put.apply(t); err != nil {
		return nil, err
	}
	return t.lookUp(generatorID{g.base().kind, g.base().name}), nil
}

// DeclareToken tries a token, and returns it as it would be left.
func (tr *Trial) DeclareToken(token Token) (Token, error) {
	declare := &DeclareToken{Token: token, Revision: tr.model.tokens.revision}
	err := declare.apply(tr.model)
	return declare.Token, err
}

// A Definition is what a generator was defined with, as it now stands.
type Definition struct {
	Kind     Kind
	Name     string
	Put      Command // a PutSequence, PutCodeSpace or PutSnowflake; it holds the generator's secret key
	Revision uint64  // see IfUnchanged
}

// Definitions yields, from this node's copy of the state, those of a kind that a token's prefix reaches and that
// are not retired. It starts above the name after, and holds the lock for one generator at a time.
func (s *State) Definitions(kind Kind, prefix, after string) iter.Seq[Definition] {
	return func(yield func(Definition) bool) {
		d, found := s.definitionAfter(kind, prefix, after)
		for found && (d.Put == nil || yield(d)) {
			d, found = s.definitionAfter(kind, prefix, d.Name)
		}
	}
}

// definitionAfter finds the next name that starts with prefix. It leaves out the Put of one that is not to be listed.
func (s *State) definitionAfter(kind Kind, prefix, after string) (d Definition, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	r := s.generators[kind]
	at, _ := r.search(max(prefix, after+"\x00"))
	if at == len(r.sorted) {
		return d, false
	}
	b := r.sorted[at].base()
	d = Definition{Kind: kind, Name: b.name, Revision: b.lastChange.revision}
	if !b.retired && Reaches(prefix, b.name) {
		d.Put = r.sorted[at].definition()
	}
	return d, strings.HasPrefix(b.name, prefix)
}

// The settings that a definition has unless it says otherwise, beside those that are zero.
const (
	DefaultMaxBlock = defaultMaxBlock
	DefaultKeepKeys = defaultKeepKeys
	DefaultGrowAt   = defaultGrowAt
)

// DefaultMax returns the max of a sequence that was given none.
func DefaultMax(format string) int64 { return maxPrintable(format) }
