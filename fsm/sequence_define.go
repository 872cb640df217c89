package fsm

import (
	"cmp"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const defaultMaxBlock = 10_000_000

const sinceAutoHeadroom Format = 3 // a chosen headroom can be set back to the default

// SequenceInfo is a sequence's definition and how far it, or one partition, has come.
type SequenceInfo struct {
	Name                 string
	Start, Step, Max     int64
	MaxBlock, KeepKeys   int64
	Partitioned, Retired bool
	Partitions           int64
	// With no partition asked for, these two describe the furthest one.
	Used, Remaining uint64
	Key             [32]byte // for public IDs; a secret
	Frozen          bool
	RedisPrefix     string
	Format          string
	Ledger          bool
	LedgerRows      int64
	HiddenParts     int64
	ClosedPrefixes  int64
	HorizonInfo
}

// Next returns the ID that the next block starts with, if any is left.
func (i *SequenceInfo) Next() (int64, bool) {
	if i.Remaining == 0 {
		return 0, false
	}
	return i.Start + int64(i.Used)*i.Step, true
}

func sequenceInfoFields(c *codec.Codec, i *SequenceInfo) {
	c.String(&i.Name)
	c.Int(&i.Start)
	c.Int(&i.Step)
	c.Int(&i.Max)
	c.Int(&i.MaxBlock)
	c.Int(&i.KeepKeys)
	c.Bool(&i.Partitioned)
	c.Bool(&i.Retired)
	c.Int(&i.Partitions)
	c.Uint(&i.Used)
	c.Uint(&i.Remaining)
	c.Fixed(i.Key[:])
	c.Since(byte(sinceArchive), func() { c.Bool(&i.Frozen) })
	i.HorizonInfo.fields(c) //nolint:staticcheck // the short form would pass for the fields of all of i
	c.Since(byte(sinceRedisPrefixes), func() { c.String(&i.RedisPrefix) })
	c.Since(byte(sinceLedgers), func() {
		c.String(&i.Format)
		c.Bool(&i.Ledger)
		c.Int(&i.LedgerRows)
	})
	c.Since(byte(sinceStandardNumbers), func() { c.Int(&i.HiddenParts) })
	c.Since(byte(sinceClosing), func() { c.Int(&i.ClosedPrefixes) })
}

func (s *sequence) info(t *txn, name, partition string) SequenceInfo {
	position := s.furthest
	if !s.partitioned || partition != "" {
		position = s.position(t, name, partition)
	}
	return SequenceInfo{
		Name: name, Start: s.start, Step: s.step, Max: s.max, MaxBlock: s.maxBlock, KeepKeys: s.keys.keep,
		Partitioned: s.partitioned, Retired: s.retired, Partitions: int64(s.partitions.Len()),
		Used: min(position, s.capacity()), Remaining: s.left(position), Key: s.key,
		Frozen: s.frozen, RedisPrefix: s.redisPrefix, HorizonInfo: t.horizonInfo(s),
		Format: s.format, Ledger: s.ledger != nil, LedgerRows: s.ledgerRows(),
		HiddenParts: s.hiddenParts, ClosedPrefixes: int64(s.closures.Len()),
	}
}

func (s *sequence) definition() Command {
	return &PutSequence{
		Name: s.name, Start: s.start, Step: s.step, Max: s.max, MaxBlock: s.maxBlock, KeepKeys: s.keys.keep,
		Partitioned: s.partitioned, Key: s.key, Headroom: int64(s.headroom), RedisPrefix: s.redisPrefix,
		Format: s.format, Ledger: s.ledger != nil, HiddenParts: s.hiddenParts,
	}
}

// PutSequence creates a sequence, confirms or amends its definition, or resumes it.
type PutSequence struct {
	Name               string
	Start, Step        int64
	Max                int64 // -1 if left out
	MaxBlock, KeepKeys int64 // 0 if left out
	Partitioned        bool
	Key                [32]byte // drawn by the proposer; used only if the sequence is new
	Headroom           int64    // 0 if left out
	AutoHeadroom       bool     // goes back to the default headroom
	RedisPrefix        string   // empty if left out
	Format             string   // empty if left out
	HiddenParts        int64    // counts only with a Format
	Ledger             bool

	Created bool
	Info    SequenceInfo
}

func (p *PutSequence) counter() string { return p.Name }

func (p *PutSequence) request(c *codec.Codec) {
	c.String(&p.Name)
	c.Int(&p.Start)
	c.Int(&p.Step)
	c.Int(&p.Max)
	c.Int(&p.MaxBlock)
	c.Int(&p.KeepKeys)
	c.Bool(&p.Partitioned)
	c.Fixed(p.Key[:])
	c.Since(byte(sinceArchive), func() { c.Int(&p.Headroom) })
	c.Since(byte(sinceRedisPrefixes), func() { c.String(&p.RedisPrefix) })
	c.Since(byte(sinceLedgers), func() {
		c.String(&p.Format)
		c.Bool(&p.Ledger)
	})
	c.Since(byte(sinceAutoHeadroom), func() { c.Bool(&p.AutoHeadroom) })
	c.Since(byte(sinceStandardNumbers), func() { p.standardNumberFields(c) })
}

func (p *PutSequence) reply(c *codec.Codec) {
	c.Bool(&p.Created)
	sequenceInfoFields(c, &p.Info)
}

func (p *PutSequence) check() error {
	switch {
	case p.Start < 0:
		return problem.New(problem.Invalid, "start must be 0 or more")
	case p.Step < 1 || p.Step > maxExact:
		return problem.New(problem.Invalid, "step must be from 1 to %d", maxExact)
	case p.Max != -1 && p.Max < p.Start:
		return problem.New(problem.Invalid, "max must not be below start, which is %d", p.Start)
	case p.MaxBlock < 0 || p.MaxBlock > maxExact:
		return problem.New(problem.Invalid, "max_block must be from 1 to %d", maxExact)
	}
	return cmp.Or(CheckName(p.Name), checkKeepKeys(p.KeepKeys), checkHeadroom(p.Headroom), p.checkRedisPrefix(), p.checkFormat())
}

func (p *PutSequence) apply(t *txn) error {
	if err := p.check(); err != nil {
		return err
	}
	s, _ := find[*sequence](t, Sequences, p.Name)
	if err := cmp.Or(p.checkRedisKeys(t, s), p.checkNewFormat(t, s)); err != nil {
		return err
	}
	redisPrefix := p.RedisPrefix
	if s != nil {
		redisPrefix = cmp.Or(s.redisPrefix, redisPrefix) // it outlasts a replacement
		if err := p.conflictWith(s); err != nil {
			if !replaceable(s) {
				return err
			}
			p.Key, s = s.key, nil // public IDs made with the old key must still decrypt
		}
	}
	p.Created = s == nil
	if p.Created {
		s = &sequence{start: p.Start, step: p.Step, max: maxPrintable(p.Format),
			maxBlock: defaultMaxBlock, partitioned: p.Partitioned, key: p.Key}
		if p.HiddenParts > 0 {
			s.hiddenParts = p.HiddenParts
			s.printer, _ = Printer(p.Format, p.HiddenParts)
		}
		s.keys.keep = defaultKeepKeys
		if p.Ledger {
			s.ledger = newLedger(s, t.NowMS)
		}
		if err := t.install(Sequences, p.Name, s); err != nil {
			return err
		}
	}
	if p.Max != -1 {
		s.max = p.Max
	}
	s.maxBlock = cmp.Or(p.MaxBlock, s.maxBlock)
	s.keys.keep = cmp.Or(p.KeepKeys, s.keys.keep)
	if p.Headroom > 0 || p.AutoHeadroom {
		s.headroom = uint64(p.Headroom)
	}
	t.setRedisPrefix(s, redisPrefix)
	s.setFormat(p.Format)
	s.retired = false
	p.Info = s.info(t, p.Name, "")
	return nil
}

func (p *PutSequence) conflictWith(s *sequence) error {
	if p.Start != s.start || p.Step != s.step || p.Partitioned != s.partitioned {
		return problem.New(problem.Conflict,
			"the sequence %q exists with start %d, step %d and partitioned %t, and these never change; give the same, use advance to move it on, or pick another name",
			p.Name, s.start, s.step, s.partitioned)
	}
	if p.Ledger != (s.ledger != nil) {
		return problem.New(problem.Conflict, "the sequence %q exists with ledger %t, and that never changes; give the same, or pick another name", p.Name, !p.Ledger)
	}
	if err := p.conflictWithFormat(s); err != nil {
		return err
	}
	if p.Max != -1 && p.Max < s.max {
		return problem.New(problem.Conflict, "the sequence %q has max %d, which can only be raised", p.Name, s.max)
	}
	return nil
}

// GetSequence describes a sequence, or one partition of it.
type GetSequence struct {
	Name, Partition string

	Info SequenceInfo
}

func (g *GetSequence) reply(c *codec.Codec) { sequenceInfoFields(c, &g.Info) }

func (g *GetSequence) request(c *codec.Codec) {
	c.String(&g.Name)
	c.String(&g.Partition)
}

func (g *GetSequence) apply(t *txn) error {
	s, err := find[*sequence](t, Sequences, g.Name)
	if err == nil && g.Partition != "" {
		err = s.checkPartition(g.Name, g.Partition)
	}
	if err == nil {
		g.Info = s.info(t, g.Name, g.Partition)
	}
	return err
}

// ListSequences describes a page of sequences.
type ListSequences struct {
	Page Page

	Infos    []SequenceInfo
	NextPage string
}

func (l *ListSequences) request(c *codec.Codec) { l.Page.fields(c) }

func (l *ListSequences) reply(c *codec.Codec) {
	codec.Slice(c, &l.Infos, sequenceInfoFields)
	c.String(&l.NextPage)
}

func (l *ListSequences) apply(t *txn) (err error) {
	l.Infos, l.NextPage, err = list(t, Sequences, l.Page, sequenceInfoFields, func(name string, s *sequence) SequenceInfo {
		return s.info(t, name, "")
	})
	return err
}

// FreezeSequence makes a sequence take only advances and reads, or ends that.
type FreezeSequence struct {
	Name   string
	Frozen bool

	Info SequenceInfo
	Unarchived
}

func (f *FreezeSequence) counter() string      { return f.Name }
func (f *FreezeSequence) reply(c *codec.Codec) { sequenceInfoFields(c, &f.Info) }

func (f *FreezeSequence) request(c *codec.Codec) {
	c.String(&f.Name)
	c.Bool(&f.Frozen)
}

func (f *FreezeSequence) apply(t *txn) error {
	s, err := findActive[*sequence](t, Sequences, f.Name)
	if err == nil {
		s.frozen, s.catchingUp = f.Frozen, s.catchingUp && f.Frozen
		f.Info = s.info(t, f.Name, "")
	}
	return err
}
