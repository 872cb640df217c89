// Package alphabet writes integers as short text and reads them back.
//
// Reading is strict: a character outside the alphabet is an error, and so is a
// value past 2^64-1. The only latitude is what an alphabet itself defines, such
// as the letter case that [Base36] and [Crockford32] ignore.
package alphabet

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// ErrOverflow is wrapped by the error for text whose value does not fit a uint64.
var ErrOverflow = errors.New("the value is past 2^64-1")

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

	// Marks in Alphabet.values, above every digit's value.
	foreign = 0xff
	ignored = 0xfe
)

// The named alphabets.
var (
	// Base58 is in Bitcoin's order. It leaves out 0, O, I and l, which look alike.
	Base58 = build("base58", "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", "", "", "")
	// Base62 is 0-9, a-z, A-Z.
	Base62 = build("base62", digits+lower+upper, "", "", "")
	// Base36 is 0-9, a-z, read in either case.
	Base36 = build("base36", digits+lower, upper, lower, "")
	// Crockford32 is written in upper case and read in either. It reads I and L
	// as 1 and O as 0, and skips hyphens.
	Crockford32 = build("crockford32", "0123456789ABCDEFGHJKMNPQRSTVWXYZ", lower+"ILOilo", upper+"110110", "-")
	// Digits is 0-9.
	Digits = build("digits", digits, "", "", "")
)

// An Alphabet is an ordered set of characters, the first of which stands for
// zero. It never changes, so goroutines may share it.
type Alphabet struct {
	name       string
	characters string
	canonical  [256]byte // the character that each byte is read as
	values     [256]byte // each byte's digit, or foreign, or ignored
}

// build makes an alphabet that reads from[i] as to[i] and passes over skip.
func build(name, characters, from, to, skip string) *Alphabet {
	a := &Alphabet{name: name, characters: characters}
	for c := range a.canonical {
		a.canonical[c] = byte(c)
	}
	for i := range len(from) {
		a.canonical[from[i]] = to[i]
	}
	for c := range a.values {
		a.values[c] = foreign
		if value := strings.IndexByte(characters, a.canonical[c]); value >= 0 {
			a.values[c] = byte(value)
		}
	}
	for i := range len(skip) {
		a.values[skip[i]] = ignored
	}
	return a
}

// Named returns base58, base62, base36, crockford32 or digits.
func Named(name string) (*Alphabet, error) {
	for _, a := range []*Alphabet{Base58, Base62, Base36, Crockford32, Digits} {
		if strings.EqualFold(a.name, name) {
			return a, nil
		}
	}
	return nil, fmt.Errorf("unknown alphabet %.40q: use base58, base62, base36, crockford32 or digits", name)
}

// New returns the alphabet of 2 to 64 distinct characters out of A-Za-z0-9_-,
// in the order given. Letter case matters in it.
func New(characters string) (*Alphabet, error) {
	for i, c := range characters {
		if !strings.ContainsRune(digits+lower+upper+"_-", c) {
			return nil, fmt.Errorf("an alphabet's characters come from A-Za-z0-9_-, and %q does not", c)
		}
		if strings.ContainsRune(characters[:i], c) {
			return nil, fmt.Errorf("an alphabet's characters are distinct, and %q comes twice", c)
		}
	}
	if len(characters) < 2 {
		return nil, errors.New("an alphabet needs at least 2 characters")
	}
	return build(characters, characters, "", "", ""), nil
}

// String returns the alphabet's name, or its characters if it has none.
func (a *Alphabet) String() string { return a.name }

// Characters returns the characters in order of value.
func (a *Alphabet) Characters() string { return a.characters }

// Radix returns the number of characters.
func (a *Alphabet) Radix() int { return len(a.characters) }

// Encode returns n in as few characters as it takes.
func (a *Alphabet) Encode(n uint64) string {
	var text [64]byte
	return string(a.Append(text[:0], n, 1))
}

// Append appends n to dst, padded on the left to at least width characters
// with the alphabet's first. It allocates only if dst lacks room.
func (a *Alphabet) Append(dst []byte, n uint64, width int) []byte {
	var text [64]byte
	start := len(text)
	for radix := uint64(len(a.characters)); n > 0; n /= radix {
		start--
		text[start] = a.characters[n%radix]
	}
	for range max(width, 1) - (len(text) - start) {
		dst = append(dst, a.characters[0])
	}
	return append(dst, text[start:]...)
}

// Decode returns the value of text, padded or not. It allocates only an error.
func (a *Alphabet) Decode(text string) (uint64, error) {
	var n uint64
	empty := true
	for i := range len(text) {
		value := a.values[text[i]]
		if value == ignored {
			continue
		}
		if value == foreign {
			c, _ := utf8.DecodeRuneInString(text[i:])
			return 0, fmt.Errorf("%q is not in the alphabet %s", c, a.name)
		}
		high, low := bits.Mul64(n, uint64(len(a.characters)))
		sum, carry := bits.Add64(low, uint64(value), 0)
		if high|carry != 0 {
			return 0, fmt.Errorf("too long for the alphabet %s: %w", a.name, ErrOverflow)
		}
		n, empty = sum, false
	}
	if empty {
		return 0, fmt.Errorf("no characters of the alphabet %s to decode", a.name)
	}
	return n, nil
}

// Canonical returns the one spelling shared by every text that the alphabet
// reads alike. Characters outside the alphabet stay, in its letter case if it
// has one. Text that is already canonical costs no allocation.
func (a *Alphabet) Canonical(text string) string {
	same := 0
	for same < len(text) && a.canonical[text[same]] == text[same] && a.values[text[same]] != ignored {
		same++
	}
	if same == len(text) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for i := range len(text) {
		if a.values[text[i]] != ignored {
			b.WriteByte(a.canonical[text[i]])
		}
	}
	return b.String()
}
