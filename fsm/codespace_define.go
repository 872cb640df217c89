package fsm

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
)

const maxListedWords = 2000 // reserved or blocked, in one definition

// CodeSpaceInfo is a code space's definition and how full it is.
type CodeSpaceInfo struct {
	Name                   string
	Format                 CodeFormat
	Reserved, BlockedWords []string
	KeepKeys               int64
	Frozen, Retired        bool
	Capacity               uint64
	Used                   uint64 // of Capacity: issued, in a node's memory, claimed or burned
	Aliases                uint64 // and imported codes and reserved words, of any length
	HorizonInfo
}

// GuessOdds returns the chance that one blind guess hits a used code.
func (i *CodeSpaceInfo) GuessOdds() float64 {
	guesses := float64(i.Capacity)
	// The scramble spreads the codes over all texts, also where those outnumber the capacity.
	if codec, err := i.Format.Codec(); err == nil && i.Format.Scramble {
		guesses, _ = new(big.Float).SetInt(codec.Texts()).Float64()
	}
	return float64(i.Used) / guesses
}

func codeSpaceInfoFields(c *codec.Codec, i *CodeSpaceInfo) {
	c.String(&i.Name)
	i.Format.fields(c)
	codec.Slice(c, &i.Reserved, (*codec.Codec).String)
	codec.Slice(c, &i.BlockedWords, (*codec.Codec).String)
	c.Int(&i.KeepKeys)
	c.Bool(&i.Frozen)
	c.Bool(&i.Retired)
	c.Uint(&i.Capacity)
	c.Uint(&i.Used)
	c.Uint(&i.Aliases)
	i.fields(c) // of HorizonInfo
}

func (s *codeSpace) info(t *txn, name string) CodeSpaceInfo {
	return CodeSpaceInfo{
		Name: name, Format: s.format, Reserved: s.reserved, BlockedWords: s.blockedWords, KeepKeys: s.keys.keep,
		Frozen: s.frozen, Retired: s.retired, Capacity: s.indexes.capacity, Used: s.indexes.used, Aliases: s.claimed,
		HorizonInfo: t.horizonInfo(s),
	}
}

func (s *codeSpace) definition() Command {
	return &PutCodeSpace{
		Name: s.name, Format: s.format, Reserved: s.reserved, BlockedWords: s.blockedWords, SetBlockedWords: true,
		KeepKeys: s.keys.keep, Headroom: int64(s.headroom),
	}
}

// PutCodeSpace creates a code space, confirms or amends its definition, or
// brings it back from retirement.
type PutCodeSpace struct {
	Name            string
	Format          CodeFormat // its key is used only if the space is new
	Reserved        []string
	BlockedWords    []string
	SetBlockedWords bool  // false if they were left out
	KeepKeys        int64 // 0 if left out
	Headroom        int64 // 0 if left out

	Created bool
	Info    CodeSpaceInfo
}

func (p *PutCodeSpace) request(c *codec.Codec) {
	c.String(&p.Name)
	p.Format.fields(c)
	codec.Slice(c, &p.Reserved, (*codec.Codec).String)
	codec.Slice(c, &p.BlockedWords, (*codec.Codec).String)
	c.Bool(&p.SetBlockedWords)
	c.Int(&p.KeepKeys)
	c.Since(byte(sinceArchive), func() { c.Int(&p.Headroom) })
}

func (p *PutCodeSpace) reply(c *codec.Codec) {
	c.Bool(&p.Created)
	codeSpaceInfoFields(c, &p.Info)
}

// define checks the request and returns the empty space that it describes.
func (p *PutCodeSpace) define() (s *codeSpace, err error) {
	s = &codeSpace{format: p.Format}
	s.format.Alphabet = strings.ToLower(s.format.Alphabet)
	s.keys.keep = defaultKeepKeys
	if err := cmp.Or(CheckName(p.Name), checkKeepKeys(p.KeepKeys), checkHeadroom(p.Headroom), s.prepare()); err != nil {
		return nil, err
	}
	if s.reserved, err = wordList("reserved", p.Reserved, s.canonical); err != nil {
		return nil, err
	}
	s.blockedWords, err = wordList("blocked_words", p.BlockedWords, func(word string) (string, error) {
		if !codetext.WellFormed(word) {
			return "", fmt.Errorf("a word is 1 to %d characters out of A-Za-z0-9_-, and %.80q is not", codetext.MaxAliasLength, word)
		}
		return strings.ToLower(word), nil
	})
	return s, err
}

// wordList returns words in their normal form, sorted and with no repeats.
func wordList(parameter string, words []string, normalize func(string) (string, error)) ([]string, error) {
	if len(words) > maxListedWords {
		return nil, problem.New(problem.Invalid, "%s has %d words, and may have %d", parameter, len(words), maxListedWords)
	}
	set := make([]string, len(words))
	for i, word := range words {
		var err error
		if set[i], err = normalize(word); err != nil {
			return nil, problem.New(problem.Invalid, "%s: %v", parameter, err)
		}
	}
	slices.Sort(set)
	return slices.Compact(set), nil
}

func (p *PutCodeSpace) apply(t *txn) error {
	wanted, err := p.define()
	if err != nil {
		return err
	}
	s, _ := find[*codeSpace](t, CodeSpaces, p.Name)
	released := 0 // the reserved words of a space that gives way
	if s != nil {
		if err := s.conflictWith(p.Name, wanted); err != nil {
			if !replaceable(s) {
				return err
			}
			released, s = len(s.reserved), nil
		}
	}
	if p.Created = s == nil; p.Created {
		s = wanted
		if err := t.checkAliasRoom(len(s.reserved) - released); err != nil {
			return err
		}
		if err := t.install(CodeSpaces, p.Name, s); err != nil {
			return err
		}
		t.totals.aliases -= int64(released)
		for _, word := range s.reserved {
			s.claim(t, word)
		}
	}
	if p.SetBlockedWords && !slices.Equal(s.blockedWords, wanted.blockedWords) {
		s.blockedWords, s.recalledAt = wanted.blockedWords, t.index
	}
	s.keys.keep = cmp.Or(p.KeepKeys, s.keys.keep)
	s.headroom = cmp.Or(uint64(p.Headroom), s.headroom)
	s.retired = false
	p.Info = s.info(t, p.Name)
	return nil
}

func (s *codeSpace) conflictWith(name string, wanted *codeSpace) error {
	if s.format.terms() != wanted.format.terms() {
		return problem.New(problem.Conflict, "the code space %q exists with %s, and these never change; give the same, or pick another name", name, s.format.terms())
	}
	if !slices.Equal(s.reserved, wanted.reserved) {
		return problem.New(problem.Conflict,
			"the code space %q exists with another list of reserved words, which never changes; give the same %d, and claim further words as aliases", name, len(s.reserved))
	}
	return nil
}

// GetCodeSpace describes a code space.
type GetCodeSpace struct {
	Name string

	Info CodeSpaceInfo
}

func (g *GetCodeSpace) request(c *codec.Codec) { c.String(&g.Name) }
func (g *GetCodeSpace) reply(c *codec.Codec)   { codeSpaceInfoFields(c, &g.Info) }

func (g *GetCodeSpace) apply(t *txn) error {
	s, err := find[*codeSpace](t, CodeSpaces, g.Name)
	if err == nil {
		g.Info = s.info(t, g.Name)
	}
	return err
}

// ListCodeSpaces describes a page of code spaces.
type ListCodeSpaces struct {
	Page Page

	Infos    []CodeSpaceInfo
	NextPage string
}

func (l *ListCodeSpaces) request(c *codec.Codec) { l.Page.fields(c) }

func (l *ListCodeSpaces) reply(c *codec.Codec) {
	codec.Slice(c, &l.Infos, codeSpaceInfoFields)
	c.String(&l.NextPage)
}

func (l *ListCodeSpaces) apply(t *txn) (err error) {
	l.Infos, l.NextPage, err = list(t, CodeSpaces, l.Page, codeSpaceInfoFields, func(name string, s *codeSpace) CodeSpaceInfo { return s.info(t, name) })
	return err
}

// Freeze makes a code space take only imports and lookups, or ends that.
type Freeze struct {
	Name   string
	Frozen bool

	Info CodeSpaceInfo
}

func (f *Freeze) reply(c *codec.Codec) { codeSpaceInfoFields(c, &f.Info) }

func (f *Freeze) request(c *codec.Codec) {
	c.String(&f.Name)
	c.Bool(&f.Frozen)
}

func (f *Freeze) apply(t *txn) error {
	s, err := findActive[*codeSpace](t, CodeSpaces, f.Name)
	if err != nil {
		return err
	}
	if s.frozen = f.Frozen; s.frozen {
		s.recalledAt = t.index
	}
	f.Info = s.info(t, f.Name)
	return nil
}
