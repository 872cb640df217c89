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
	Capacity               uint64 // Used, and what the space can still issue
	Used                   uint64 // of Capacity: issued, in a node's memory, claimed or burned
	Aliases                uint64 // and imported codes and reserved words, of any length
	HorizonInfo

	// These are zero in a space that has no MaxLength.
	MaxLength    int64
	GrowAt       int64    // in millionths
	UsedByLength []uint64 // from the first length to the current one
}

// CurrentLength returns the length of the codes that nodes draw now.
func (i *CodeSpaceInfo) CurrentLength() int64 {
	return i.Format.Length + int64(max(len(i.UsedByLength)-1, 0))
}

// GuessOdds returns the chance that one blind guess hits a used code, at the length where that is greatest.
func (i *CodeSpaceInfo) GuessOdds() (odds float64) {
	usedByLength := i.UsedByLength
	if len(usedByLength) == 0 {
		usedByLength = []uint64{i.Used}
	}
	for extra, used := range usedByLength {
		codec, err := i.Format.codecAt(i.Format.Length + int64(extra))
		if err != nil {
			break
		}
		guesses := float64(codec.Indexes())
		// The scramble spreads the codes over all texts, also where those outnumber the indexes.
		if i.Format.Scramble {
			guesses, _ = new(big.Float).SetInt(codec.Texts()).Float64()
		}
		odds = max(odds, float64(used)/guesses)
	}
	return odds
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
	c.Since(byte(sinceReadableCodes), func() {
		c.Int(&i.MaxLength)
		c.Int(&i.GrowAt)
		codec.Slice(c, &i.UsedByLength, (*codec.Codec).Uint)
	})
}

func (s *codeSpace) info(t *txn, name string) CodeSpaceInfo {
	used := s.lengths.used()
	info := CodeSpaceInfo{
		Name: name, Format: s.format, Reserved: s.reserved, BlockedWords: s.blockedWords, KeepKeys: s.keys.keep,
		Frozen: s.frozen, Retired: s.retired, Capacity: used + s.lengths.remaining(), Used: used, Aliases: s.claimed,
		HorizonInfo: t.horizonInfo(s), MaxLength: s.lengths.maxLength, GrowAt: s.lengths.growAt,
	}
	if info.MaxLength > 0 {
		for _, l := range s.lengths.all[:s.lengths.current+1] {
			info.UsedByLength = append(info.UsedByLength, l.used)
		}
	}
	return info
}

func (s *codeSpace) definition() Command {
	return &PutCodeSpace{
		Name: s.name, Format: s.format, Reserved: s.reserved, BlockedWords: s.blockedWords, SetBlockedWords: true,
		KeepKeys: s.keys.keep, Headroom: int64(s.headroom),
		MaxLength: s.lengths.maxLength, GrowAt: s.lengths.growAt, burnedAhead: s.burnedAhead(),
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
	AutoHeadroom    bool  // goes back to the default headroom
	MaxLength       int64 // 0 if left out
	GrowAt          int64 // in millionths; 0 if left out

	burnedAhead []uint64 // only in the archive's records; see codeSpace.burnedAhead
	recalled    bool     // from such a record, by a restore; it is never sent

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
	c.Since(byte(sinceReadableCodes), func() {
		c.Int(&p.MaxLength)
		c.Int(&p.GrowAt)
		codec.Slice(c, &p.burnedAhead, (*codec.Codec).Uint)
	})
	c.Since(byte(sinceAutoHeadroom), func() { c.Bool(&p.AutoHeadroom) })
}

func (p *PutCodeSpace) reply(c *codec.Codec) {
	c.Bool(&p.Created)
	codeSpaceInfoFields(c, &p.Info)
}

// define checks the request and returns the empty space that it describes.
func (p *PutCodeSpace) define(format Format) (s *codeSpace, err error) {
	s = &codeSpace{format: p.Format}
	s.format.Alphabet = strings.ToLower(s.format.Alphabet)
	s.keys.keep = defaultKeepKeys
	if err := cmp.Or(CheckName(p.Name), checkKeepKeys(p.KeepKeys), checkHeadroom(p.Headroom), s.prepare(), p.checkGrowth()); err != nil {
		return nil, err
	}
	if p.recalled { // the lost cluster has taken these words, whatever the format of the state at hand
		format = NewestFormat
	}
	s.reserved, err = wordList("reserved", p.Reserved, func(word string) (string, error) { return s.canonical(format, word) })
	if err != nil {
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

func (p *PutCodeSpace) checkGrowth() (err error) {
	switch {
	case p.GrowAt < 0 || p.GrowAt > GrowAtScale:
		return problem.New(problem.Invalid, "grow_at must be above 0, and at most 1")
	case p.GrowAt > 0 && p.MaxLength == 0:
		return problem.New(problem.Invalid, "grow_at needs max_length, the length up to which the space may grow")
	case p.MaxLength != 0:
		_, err = p.Format.codecAt(p.MaxLength)
	}
	return err
}

// wordList returns words in their normal form, sorted and with no repeats.
func wordList(parameter string, words []string, normalize func(string) (string, error)) ([]string, error) {
	if len(words) > maxListedWords {
		return nil, problem.New(problem.Invalid, "%s has %d words, and may have %d", parameter, len(words), maxListedWords)
	}
	set := make([]string, len(words))
	for i, word := range words {
		var err error
		set[i], err = normalize(word)
		if err != nil {
			return nil, problem.New(problem.Invalid, "%s: %v", parameter, err)
		}
	}
	slices.Sort(set)
	return slices.Compact(set), nil
}

func (p *PutCodeSpace) apply(t *txn) error {
	wanted, err := p.define(t.format)
	if err != nil {
		return err
	}
	s, _ := find[*codeSpace](t, CodeSpaces, p.Name)
	released := 0 // the reserved words of a space that gives way
	if s != nil {
		if err := cmp.Or(s.conflictWith(p.Name, wanted), s.conflictWithWords(t, p, wanted.reserved), s.conflictWithGrowth(p)); err != nil {
			if !replaceable(s) {
				return err
			}
			released, s = len(s.reserved), nil
		}
	}
	p.Created = s == nil
	if p.Created {
		s = wanted
		if err := t.checkAliasRoom(p.Name, 0, len(s.reserved)-released); err != nil {
			return err
		}
		if err := t.install(CodeSpaces, p.Name, s); err != nil {
			return err
		}
		t.totals.aliases -= int64(released)
	}
	saved := s.lengths.current
	s.allowGrowth(p.MaxLength, p.GrowAt)
	if p.Created {
		for _, word := range s.reserved {
			s.claim(t, word)
		}
	} else {
		s.reserve(t, wanted.reserved)
	}
	if p.recalled {
		// The lost cluster may have drawn more at that length before it was given this max_length.
		// The skip that follows burns from the current length on, and then lets the space grow.
		s.lengths.current = saved
	}
	p.amend(t, s, wanted.blockedWords)
	p.Info = s.info(t, p.Name)
	return nil
}

// amend sets what a later definition may change freely.
func (p *PutCodeSpace) amend(t *txn, s *codeSpace, blockedWords []string) {
	if p.SetBlockedWords && !slices.Equal(s.blockedWords, blockedWords) {
		s.blockedWords, s.recalledAt = blockedWords, t.index
	}
	s.keys.keep = cmp.Or(p.KeepKeys, s.keys.keep)
	if p.Headroom > 0 || p.AutoHeadroom {
		s.headroom = uint64(p.Headroom)
	}
	s.retired = false
}

func (s *codeSpace) conflictWith(name string, wanted *codeSpace) error {
	if s.format.terms() != wanted.format.terms() {
		return problem.New(problem.Conflict, "the code space %q exists with %s, and these never change; give the same, or pick another name", name, s.format.terms())
	}
	return nil
}

func (s *codeSpace) conflictWithGrowth(p *PutCodeSpace) error {
	switch ls := &s.lengths; {
	case p.MaxLength != 0 && p.MaxLength < ls.maxLength:
		return problem.New(problem.Conflict, "the code space %q has max_length %d, which can only be raised", p.Name, ls.maxLength)
	case p.GrowAt != 0 && ls.growAt != 0 && p.GrowAt != ls.growAt:
		// A restore counts on it, to tell which lengths a lost cluster may have reached.
		return problem.New(problem.Conflict, "the code space %q has grow_at %g, which never changes; give the same, or leave it out", p.Name, float64(ls.growAt)/GrowAtScale)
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
	Unarchived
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
	s.frozen = f.Frozen
	if s.frozen {
		s.recalledAt = t.index
	}
	f.Info = s.info(t, f.Name)
	return nil
}
