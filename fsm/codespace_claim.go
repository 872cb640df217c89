package fsm

import (
	"cmp"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const sinceWideAliases Format = 3 // an alias may have dots, tildes and the letters of any script

// MaxImportBatch is the most codes in one ImportCodes. Other requests wait
// while it is applied, which takes a millisecond or two.
const MaxImportBatch = 2000

// ClaimAlias takes one text for good, if it is free.
type ClaimAlias struct {
	Name, Alias string
	// Key is an idempotency key. Without one, a claim that is applied twice
	// finds the alias taken, by itself.
	Key string
	// RetryKey marks Key as made up by a node, for its own retries alone.
	RetryKey bool

	Canonical string
	Replayed  bool
}

func (a *ClaimAlias) request(c *codec.Codec) {
	c.String(&a.Name)
	c.String(&a.Alias)
	c.String(&a.Key)
	c.Since(byte(sinceRetryKeys), func() { c.Bool(&a.RetryKey) })
}

func (a *ClaimAlias) reply(c *codec.Codec) {
	c.String(&a.Canonical)
	c.Bool(&a.Replayed)
}

func (a *ClaimAlias) apply(t *txn) error {
	s, err := findActive[*codeSpace](t, CodeSpaces, a.Name)
	if err != nil {
		return err
	}
	a.Canonical, err = s.canonical(t.format, a.Alias)
	if err := cmp.Or(err, checkKey(a.Key)); err != nil {
		return err
	}
	a.Replayed, err = t.once(&s.common, keyedRequest{key: a.Key, retryKey: a.RetryKey, parameters: a.Canonical}, func(*codec.Codec) {}, func() error {
		if err := s.checkNotFrozen(a.Name); err != nil {
			return err
		}
		if s.isUsed(a.Canonical) {
			return problem.New(problem.AliasTaken, "%q is taken in the code space %q; choose another alias", a.Alias, a.Name)
		}
		if err := cmp.Or(t.checkAliasRoom(s.name, s.claimed, 1), t.checkHorizon(s, 0)); err != nil {
			return err
		}
		s.claim(t, a.Canonical)
		return nil
	})
	return err
}

// ImportCodes claims those of a batch of texts that are free.
type ImportCodes struct {
	Name  string
	Batch string // unique to this batch, so that a repeat gets the first reply
	Codes []string

	AlreadyUsed []uint32 // positions in Codes, rising
}

// An importReceipt is the reply to a space's latest batch. Keeping one is
// enough for one import at a time; with more, a repeat may at worst report its
// own codes as already used.
type importReceipt struct {
	batch       string
	alreadyUsed []uint32
}

func (r *importReceipt) fields(c *codec.Codec) {
	c.String(&r.batch)
	risingFields(c, &r.alreadyUsed)
}

func (i *ImportCodes) reply(c *codec.Codec) { risingFields(c, &i.AlreadyUsed) }

func (i *ImportCodes) request(c *codec.Codec) {
	c.String(&i.Name)
	c.String(&i.Batch)
	codec.Slice(c, &i.Codes, (*codec.Codec).String)
}

func (i *ImportCodes) apply(t *txn) error {
	s, err := findActive[*codeSpace](t, CodeSpaces, i.Name)
	if err != nil {
		return err
	}
	if i.Batch != "" && i.Batch == s.lastImport.batch {
		i.AlreadyUsed = s.lastImport.alreadyUsed
		return nil
	}
	codes, err := i.check(t, s)
	if err := cmp.Or(err, t.archive.Refusal()); err != nil {
		return err
	}
	defer t.beginLeap(s)()
	for position, code := range codes {
		if s.claim(t, code) {
			continue
		}
		i.AlreadyUsed = append(i.AlreadyUsed, uint32(position))
		// The code may wait in a node's memory, and must not be issued now.
		if l, index := s.lengths.find(code); l != nil && l.opened(index) {
			s.recalledAt = t.index
		}
	}
	s.lastImport = importReceipt{i.Batch, i.AlreadyUsed}
	return nil
}

// check returns the batch in canonical form, if all of it can be applied.
func (i *ImportCodes) check(t *txn, s *codeSpace) (codes []string, err error) {
	if len(i.Codes) > MaxImportBatch || len(i.Batch) > maxKeyLength {
		return nil, problem.New(problem.Invalid, "a batch has at most %d codes, and a name of at most %d bytes", MaxImportBatch, maxKeyLength)
	}
	codes = make([]string, len(i.Codes))
	for position, text := range i.Codes {
		codes[position], err = s.canonical(t.format, text)
		if err != nil {
			return nil, err
		}
	}
	if t.checkAliasRoom(s.name, s.claimed, len(codes)) == nil {
		return codes, nil
	}
	// Near the limit, only the new codes count.
	fresh := map[string]bool{}
	for _, code := range codes {
		if !s.isUsed(code) {
			fresh[code] = true
		}
	}
	return codes, t.checkAliasRoom(s.name, s.claimed, len(fresh))
}

// LookUpCode tells whether a code or an alias is used.
type LookUpCode struct {
	Name, Code string

	Canonical string
	Used      bool
	// Valid says whether the text has the shape of the space's codes, and the right check
	// character. It is nil in the first format.
	Valid *bool
}

func (l *LookUpCode) request(c *codec.Codec) {
	c.String(&l.Name)
	c.String(&l.Code)
}

func (l *LookUpCode) reply(c *codec.Codec) {
	c.String(&l.Canonical)
	c.Bool(&l.Used)
	if Format(c.Format()) >= sinceReadableCodes {
		l.Valid = cmp.Or(l.Valid, new(bool))
		c.Bool(l.Valid)
	}
}

func (l *LookUpCode) apply(t *txn) error {
	s, err := find[*codeSpace](t, CodeSpaces, l.Name)
	if err != nil {
		return err
	}
	l.Canonical, err = s.canonical(t.format, l.Code)
	if err == nil {
		l.Used, l.Valid = s.isUsed(l.Canonical), new(s.lengths.all[s.lengths.last].codec.Valid(l.Canonical))
	}
	return err
}
