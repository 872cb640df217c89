package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"

	"github.com/ticketd/ticketd/fsm"
)

// A CodeSpaceDefinition defines a code space. What may change stays as it is if it is left out.
type CodeSpaceDefinition struct {
	Attempt
	// The default is `base58`, unless `characters` is given.
	Alphabet     string   `json:"alphabet" enum:"base58,base62,base36,crockford32,digits"`
	Characters   string   `json:"characters"`                // An alphabet of your own: 2 to 64 out of `A-Za-z0-9_-`.
	Length       int64    `json:"length" max:"20"`           // The default is 7.
	MaxLength    int64    `json:"max_length" max:"20"`       // Let codes grow up to this length. It can only be raised.
	GrowAt       Share    `json:"grow_at"`                   // The share of a length that is used before codes grow. The default is 0.5.
	Format       string   `json:"format"`                    // Such as `SAVE-####-####`: a `#` for each character, the check's too.
	Check        bool     `json:"check"`                     // Add a character that catches typos.
	IgnoreCase   bool     `json:"ignore_case"`               // Read codes in either case. The alphabet must not have a letter in both.
	Scramble     *bool    `json:"scramble"`                  // Spread the codes over the whole space. The default is true.
	FilterWords  *bool    `json:"filter_words"`              // Skip codes that contain an offensive word. The default is true.
	BlockedWords []string `json:"blocked_words" max:"2000"`  // More words to skip. An empty list clears them.
	Reserved     []string `json:"reserved" max:"2000"`       // Aliases that count as used. A later PUT may add some.
	KeepKeys     int64    `json:"keep_keys" max:"100000000"` // How many idempotency keys to remember. 100,000 at first.
	Headroom     Headroom `json:"headroom"`                  // How many codes the horizon is kept ahead. At first `auto`, by demand.
}

// A CodeSpace is a definition, and how much of the space is used.
type CodeSpace struct {
	Name          string   `json:"name"`
	Alphabet      string   `json:"alphabet,omitempty"`
	Characters    string   `json:"characters,omitempty"`
	Length        int64    `json:"length"`
	CurrentLength int64    `json:"current_length"` // Of the codes that are drawn now.
	MaxLength     int64    `json:"max_length,omitempty"`
	GrowAt        float64  `json:"grow_at,omitempty"`
	Format        string   `json:"format,omitempty"`
	Check         bool     `json:"check"`
	IgnoreCase    bool     `json:"ignore_case"`
	Scramble      bool     `json:"scramble"`
	FilterWords   bool     `json:"filter_words"`
	BlockedWords  []string `json:"blocked_words"`
	Reserved      []string `json:"reserved"`
	KeepKeys      int64    `json:"keep_keys"`
	Frozen        bool     `json:"frozen"`
	Retired       bool     `json:"retired"`
	Capacity      uint64   `json:"capacity,string"`
	Used          uint64   `json:"used,string"` // Issued, in a node's memory, claimed or burned.
	Remaining     uint64   `json:"remaining,string"`
	SecondsLeft   *float64 `json:"seconds_left,omitempty"`    // How long it lasts at its present rate, if the node knows one.
	Aliases       uint64   `json:"aliases"`                   // Aliases, imported codes and reserved words.
	GuessOdds     float64  `json:"guess_odds"`                // The chance that one blind guess hits a used code.
	Headroom      *uint64  `json:"headroom,omitempty,string"` // As chosen, or else an archive's default at present.
	Horizon       *uint64  `json:"horizon,omitempty,string"`  // How many codes lie within the horizon, if there is an archive.
}

func (s *Service) viewCodeSpace(info fsm.CodeSpaceInfo) CodeSpace {
	f := info.Format
	return CodeSpace{
		Name: info.Name, Alphabet: f.Alphabet, Characters: f.Characters, Length: f.Length, CurrentLength: info.CurrentLength(),
		MaxLength: info.MaxLength, GrowAt: float64(info.GrowAt) / fsm.GrowAtScale, Format: f.Pattern, Check: f.Check,
		IgnoreCase: f.IgnoreCase, Scramble: f.Scramble, FilterWords: f.FilterWords, BlockedWords: info.BlockedWords,
		Reserved: info.Reserved, KeepKeys: info.KeepKeys, Frozen: info.Frozen, Retired: info.Retired,

		Capacity: info.Capacity, Used: info.Used, Remaining: info.Capacity - info.Used, Aliases: info.Aliases, GuessOdds: info.GuessOdds(),
		SecondsLeft: s.secondsLeft(fsm.CodeSpaces, info.Name),
		Headroom:    headroomOf(info.HorizonInfo),
		Horizon:     onlyIf(info.Bounded, info.Horizon),
	}
}

func (d CodeSpaceDefinition) command(name string) *fsm.PutCodeSpace {
	if d.Characters == "" {
		d.Alphabet = cmp.Or(d.Alphabet, "base58")
	}
	put := &fsm.PutCodeSpace{
		Name: name, Reserved: d.Reserved, BlockedWords: d.BlockedWords, SetBlockedWords: d.BlockedWords != nil, KeepKeys: d.KeepKeys,
		Headroom: d.Headroom.Size, AutoHeadroom: d.Headroom.Auto,
		MaxLength: d.MaxLength, GrowAt: int64(math.Round(float64(d.GrowAt) * fsm.GrowAtScale)),
		Format: fsm.CodeFormat{
			Alphabet: d.Alphabet, Characters: d.Characters, Length: cmp.Or(d.Length, 7),
			Scramble: valueOr(d.Scramble, true), FilterWords: valueOr(d.FilterWords, true),
			Check: d.Check, IgnoreCase: d.IgnoreCase, Pattern: d.Format,
		},
	}
	rand.Read(put.Format.Key[:])
	return put
}

// DefineCodeSpace creates a code space, amends it, or brings it back from retirement.
func (a Admin) DefineCodeSpace(ctx context.Context, d CodeSpaceDefinition) (_ CodeSpace, created bool, err error) {
	put := d.command(a.name)
	err = a.change(ctx, d.Attempt, put)
	if put.SetBlockedWords || len(d.Reserved) > 0 && !put.Created { // a node may hold such a word in memory
		err = a.s.awaitPeers(ctx, err)
	}
	return a.s.viewCodeSpace(put.Info), put.Created, err
}

// FreezeCodeSpace makes a code space take only imports and lookups.
func (a Admin) FreezeCodeSpace(ctx context.Context, attempt Attempt) (CodeSpace, error) {
	return a.setCodeSpaceFrozen(ctx, attempt, true)
}

// ResumeCodeSpace ends a freeze.
func (a Admin) ResumeCodeSpace(ctx context.Context, attempt Attempt) (CodeSpace, error) {
	return a.setCodeSpaceFrozen(ctx, attempt, false)
}

func (a Admin) setCodeSpaceFrozen(ctx context.Context, attempt Attempt, frozen bool) (CodeSpace, error) {
	freeze := &fsm.Freeze{Name: a.name, Frozen: frozen}
	err := a.s.awaitPeers(ctx, a.change(ctx, attempt, freeze))
	attempt.tell(freeze.Unarchived)
	return a.s.viewCodeSpace(freeze.Info), err
}

// CodeSpace describes a code space.
func (r Reader) CodeSpace(ctx context.Context) (CodeSpace, error) {
	get := &fsm.GetCodeSpace{Name: r.name}
	err := r.s.do(ctx, get)
	return r.s.viewCodeSpace(get.Info), err
}

// A CodeSpacePage is one page of a list of code spaces.
type CodeSpacePage struct {
	CodeSpaces []CodeSpace `json:"codespaces"`
	More
}

// CodeSpaces describes a page of code spaces.
func (b Browser) CodeSpaces(ctx context.Context, selection Selection) (CodeSpacePage, error) {
	byName := func(page fsm.Page) ([]fsm.CodeSpaceInfo, string, error) {
		list := &fsm.ListCodeSpaces{Page: page}
		err := b.s.do(ctx, list)
		return list.Infos, list.NextPage, err
	}
	nameOf := func(info fsm.CodeSpaceInfo) string { return info.Name }
	all := catalogue[fsm.CodeSpaceInfo]{fsm.CodeSpaces, byName, (*fsm.State).FullestCodeSpaces, nameOf}
	infos, more, err := all.browse(ctx, b, selection)
	return CodeSpacePage{viewAll(infos, b.s.viewCodeSpace), more}, err
}
