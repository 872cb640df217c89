package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/codestock"
)

const (
	defaultAlphabet   = "base58"
	defaultCodeLength = 7
)

// CodeSpaceConfig defines a code space. What is left out takes its default, or
// stays as it is if the space exists.
type CodeSpaceConfig struct {
	Alphabet, Characters   string
	Length, KeepKeys       int64
	Headroom, MaxLength    int64
	GrowAt                 int64 // in millionths
	Format                 string
	Check, IgnoreCase      bool
	Scramble, FilterWords  *bool
	Reserved, BlockedWords []string // an empty list that is not nil clears the blocked words
}

// DefineCodeSpace creates a code space, amends it, or brings it back from retirement.
func (a Admin) DefineCodeSpace(ctx context.Context, attempt Attempt, c CodeSpaceConfig) (info fsm.CodeSpaceInfo, created bool, err error) {
	if c.Characters == "" {
		c.Alphabet = cmp.Or(c.Alphabet, defaultAlphabet)
	}
	put := &fsm.PutCodeSpace{
		Name: a.name, Reserved: c.Reserved, BlockedWords: c.BlockedWords, SetBlockedWords: c.BlockedWords != nil, KeepKeys: c.KeepKeys,
		Headroom: max(c.Headroom, 0), AutoHeadroom: c.Headroom == AutoHeadroom,
		MaxLength: c.MaxLength, GrowAt: c.GrowAt,
		Format: fsm.CodeFormat{
			Alphabet: c.Alphabet, Characters: c.Characters, Length: cmp.Or(c.Length, defaultCodeLength),
			Scramble: valueOr(c.Scramble, true), FilterWords: valueOr(c.FilterWords, true),
			Check: c.Check, IgnoreCase: c.IgnoreCase, Pattern: c.Format,
		},
	}
	rand.Read(put.Format.Key[:])
	if err = a.change(ctx, attempt, put); put.SetBlockedWords {
		err = a.s.awaitPeers(ctx, err)
	}
	return put.Info, put.Created, err
}

// SetFrozen makes a code space take only imports and lookups, or ends that.
func (a Admin) SetFrozen(ctx context.Context, attempt Attempt, frozen bool) (fsm.CodeSpaceInfo, error) {
	freeze := &fsm.Freeze{Name: a.name, Frozen: frozen}
	err := a.s.awaitPeers(ctx, a.change(ctx, attempt, freeze))
	return freeze.Info, err
}

// CodeSpace describes a code space.
func (r Reader) CodeSpace(ctx context.Context) (fsm.CodeSpaceInfo, error) {
	get := &fsm.GetCodeSpace{Name: r.name}
	err := r.s.do(ctx, get)
	get.Info.Forecast = r.s.forecast(fsm.CodeSpaces, r.name)
	return get.Info, err
}

// CodeSpaces describes a page of code spaces.
func (b Browser) CodeSpaces(ctx context.Context, selection Selection) (fsm.Listing[fsm.CodeSpaceInfo], error) {
	byName := func(page fsm.Page) (fsm.Listing[fsm.CodeSpaceInfo], error) {
		list := &fsm.ListCodeSpaces{Page: page}
		err := b.s.do(ctx, list)
		return fsm.Listing[fsm.CodeSpaceInfo]{Infos: list.Infos, Next: list.NextPage}, err
	}
	nameOf := func(info fsm.CodeSpaceInfo) string { return info.Name }
	listing, err := catalogue[fsm.CodeSpaceInfo]{byName, (*fsm.State).FullestCodeSpaces, nameOf}.browse(ctx, b, selection)
	for i, info := range listing.Infos {
		listing.Infos[i].Forecast = b.s.forecast(fsm.CodeSpaces, info.Name)
	}
	return listing, err
}

// Codes appends count codes from this node's memory to codes.
func (i Issuer) Codes(ctx context.Context, count int, codes []string) ([]string, error) {
	if err := i.payer.reserve(int64(count)); err != nil {
		return nil, err
	}
	s := i.s
	entry, ok := s.stocks.Load(i.name)
	if !ok {
		burned := func(count int) { s.CodeSpaces.Burned.Add(uint64(count)) }
		entry, _ = s.stocks.LoadOrStore(i.name, codestock.New(codestock.Config{Node: s.config.Log, NodeName: s.config.NodeName, Patience: patience, Burned: burned}, i.name))
	}
	stock := entry.(*codestock.Stock)
	drawn, err := stock.Take(ctx, count)
	i.payer.settle(int64(count), int64(count), err)
	if err != nil {
		// So that mistyped names take no memory. A second stock of one space is harmless.
		if stock.Held() == 0 {
			s.stocks.CompareAndDelete(i.name, stock)
		}
		return nil, err
	}
	s.CodeSpaces.Issued.Add(uint64(count))
	return drawn.AppendTo(codes), nil
}

func malformedAlias(text string) error {
	return problem.New(problem.Invalid, "%v, and %.80q is not", codetext.ErrAlias, text)
}

// ClaimAlias takes an alias for good. replayed means that an earlier request with the key took it.
func (i Issuer) ClaimAlias(ctx context.Context, alias, key string) (canonical string, replayed bool, err error) {
	if !codetext.WellFormed(alias) { // it may be a megabyte long, and must stay out of the log
		return "", false, malformedAlias(alias)
	}
	claim := &fsm.ClaimAlias{Name: i.name, Alias: alias, Key: key}
	if key == "" { // the node may ask twice, and must not lose to its own first attempt
		claim.Key, claim.RetryKey = i.s.retryKey()
	}
	reserved, err := i.reserveAlias(ctx, alias, key)
	if err != nil {
		return "", false, err
	}
	err = i.s.do(ctx, claim)
	var issued int64
	if replayed = claim.Replayed && key != ""; err == nil && !replayed {
		issued = 1
		i.s.CodeSpaces.Issued.Add(1)
	}
	i.payer.settle(reserved, issued, err)
	return claim.Canonical, replayed, err
}

// LookUpCode tells whether a code or an alias is used, and whether it is a valid code.
func (i Issuer) LookUpCode(ctx context.Context, code string) (*fsm.LookUpCode, error) {
	code = strings.TrimSpace(code) // as it may be after a paste
	lookUp := &fsm.LookUpCode{Name: i.name, Code: code}
	if len(code) > codetext.MaxTypedLength {
		return lookUp, malformedAlias(code)
	}
	// Only the space can tell whether a text with spaces is one of its codes, and a lookup never reaches the log.
	return lookUp, i.s.do(ctx, lookUp)
}
