package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/codetext"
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
}

func (f *CodeFormat) fields(c *codec.Codec) {
	c.String(&f.Alphabet)
	c.String(&f.Characters)
	c.Int(&f.Length)
	c.Bool(&f.Scramble)
	c.Bool(&f.FilterWords)
	c.Fixed(f.Key[:])
}

// Codec returns what turns the format's indexes into codes and back.
func (f *CodeFormat) Codec() (*codetext.Codec, error) {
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
	case f.Scramble:
		return codetext.New(a, int(f.Length), f.Key[:])
	}
	return codetext.New(a, int(f.Length), nil)
}

// terms spells out all of the format but its key.
func (f *CodeFormat) terms() string {
	symbols := "alphabet " + f.Alphabet
	if f.Characters != "" {
		symbols = "characters " + f.Characters
	}
	return fmt.Sprintf("%s, length %d, scramble %t, filter_words %t", symbols, f.Length, f.Scramble, f.FilterWords)
}
