package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/codeformat"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/internal/memo"
	"github.com/ticketd/ticketd/internal/problem"
)

// CodeFormat decides what a space's codes look like. It never changes.
type CodeFormat struct {
	Alphabet    string // a name; empty if Characters is set
	Characters  string
	Length      int64
	Scramble    bool
	FilterWords bool
	Key         [32]byte // for the scramble; a secret, drawn by the proposer

	Check, IgnoreCase bool
	Pattern           string // the API's format, such as SAVE-####-####
}

func (f *CodeFormat) fields(c *codec.Codec) {
	c.String(&f.Alphabet)
	c.String(&f.Characters)
	c.Int(&f.Length)
	c.Bool(&f.Scramble)
	c.Bool(&f.FilterWords)
	c.Fixed(f.Key[:])
	c.Since(byte(sinceReadableCodes), func() {
		c.Bool(&f.Check)
		c.Bool(&f.IgnoreCase)
		c.String(&f.Pattern)
	})
}

// Codec returns what turns the indexes of the format's first length into codes and back.
func (f *CodeFormat) Codec() (*codetext.Codec, error) { return f.codecAt(f.Length) }

// A codeShape is all that decides a codec, but for the key.
type codeShape struct {
	format CodeFormat
	length int64
}

// plainCodecs lets spaces of one shape share their tables, which would be a fifth of their memory.
var plainCodecs memo.Table[codeShape, *codetext.Codec]

func (f *CodeFormat) codecAt(length int64) (*codetext.Codec, error) {
	shape := codeShape{*f, length}
	shape.format.Key = [32]byte{}
	codec, err := plainCodecs.Get(shape, func() (*codetext.Codec, error) { return f.plainCodecAt(length) })
	if err != nil || !f.Scramble {
		return codec, err
	}
	codec, err = codec.WithKey(f.Key[:])
	if err != nil {
		return nil, problem.New(problem.Invalid, "%v", err)
	}
	return codec, nil
}

// plainCodecAt returns a codec that does not scramble.
func (f *CodeFormat) plainCodecAt(length int64) (*codetext.Codec, error) {
	a, err := alphabet.Named(f.Alphabet)
	if f.Characters != "" {
		a, err = alphabet.New(f.Characters)
	}
	switch {
	case f.Alphabet != "" && f.Characters != "":
		return nil, problem.New(problem.Invalid, "give alphabet or characters, not both")
	case err != nil:
		return nil, problem.New(problem.Invalid, "%v", err)
	case f.Length < 1 || f.Length > codetext.MaxLength:
		return nil, problem.New(problem.Invalid, "length must be from 1 to %d", codetext.MaxLength)
	case length < f.Length || length > codetext.MaxLength:
		return nil, problem.New(problem.Invalid, "max_length must be from the length, %d, to %d", f.Length, codetext.MaxLength)
	}
	codec, err := codetext.New(codeformat.Config{
		Alphabet: a, Length: int(f.Length), MaxLength: int(length), Check: f.Check, IgnoreCase: f.IgnoreCase, Pattern: f.Pattern,
	}, nil)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%v", err)
	}
	return codec, nil
}

// plain reports whether a code is no more than its index, written in the alphabet.
func (f *CodeFormat) plain() bool { return !f.Check && !f.IgnoreCase && f.Pattern == "" }

// terms spells out all of the format but its key.
func (f *CodeFormat) terms() string {
	symbols := "alphabet " + f.Alphabet
	if f.Characters != "" {
		symbols = "characters " + f.Characters
	}
	terms := fmt.Sprintf("%s, length %d, scramble %t, filter_words %t", symbols, f.Length, f.Scramble, f.FilterWords)
	if !f.plain() {
		terms += fmt.Sprintf(", check %t, ignore_case %t, format %q", f.Check, f.IgnoreCase, f.Pattern)
	}
	return terms
}
