// Package codeformat writes and reads the codes of a code space with no cluster:
// their fixed characters, their letter case and their check character.
//
// A code's body is the characters that tell it from other codes. With the pattern
// SAVE-####-#### and a check character, SAVE-HXTZ-VJAN has the body HXTZVJA.
//
// The check character catches every single wrong character, in any alphabet. It
// also catches every swap of two neighbours, in any alphabet of three or more. Other
// mistakes can pass, such as a dropped character where a shorter text is a code too.
package codeformat

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/ticketd/ticketd/id/alphabet"
)

const (
	maxLength = 20 // of a body
	maxText   = 64 // of a whole code

	place   = '#'
	foreign = 0xff // in Format.digits
)

// The errors of [Format.Parse] and [Format.Format].
var (
	ErrShape = errors.New("the text does not have the length, the alphabet or the fixed characters of a code")
	ErrCheck = errors.New("the code's check character does not fit, so it has a typo")
)

// Config is the part of a code space's definition that decides how codes are written.
type Config struct {
	Alphabet  *alphabet.Alphabet
	Length    int // of the shortest body, 1 to 20
	MaxLength int // of the longest; 0 stands for Length

	Check      bool // a check character follows the body
	IgnoreCase bool // the alphabet must not have a letter in both cases
	// Pattern is a space's format, such as SAVE-####-####. It has a # for each character of
	// the shortest body, and one for the check character. Longer codes lengthen its last run of #.
	Pattern string
}

// A Format never changes, so goroutines may share it.
type Format struct {
	config Config
	check  *checkScheme // nil if there is no check character
	readAs [256]byte    // the character that each byte stands for
	digits [256]byte    // its value in the alphabet, or foreign

	// patterns has the pattern of each length from config.Length on. So that
	// Canonical never changes, it goes as far as MaxLength could ever be raised.
	patterns []string
	letters  int // the fixed characters that are not separators
}

// New returns the format of a definition, or says what is wrong with that.
func New(config Config) (*Format, error) {
	config.MaxLength = cmp.Or(config.MaxLength, config.Length)
	switch {
	case config.Alphabet == nil:
		return nil, errors.New("a format needs an alphabet")
	case config.Length < 1 || config.Length > maxLength:
		return nil, fmt.Errorf("length must be from 1 to %d", maxLength)
	case config.MaxLength < config.Length || config.MaxLength > maxLength:
		return nil, fmt.Errorf("max_length must be from the length, %d, to %d", config.Length, maxLength)
	}
	f := &Format{config: config}
	if config.Check {
		f.check = checkSchemes[config.Alphabet.Radix()]()
	}
	if err := f.learnCharacters(); err != nil {
		return nil, err
	}
	if err := f.learnPatterns(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Format) learnCharacters() error {
	characters := f.config.Alphabet.Characters()
	for c := range f.readAs {
		f.readAs[c] = byte(c)
	}
	// Letters outside the alphabet, which aliases may have, take the case of those in it.
	lowerCase := characters == strings.ToLower(characters) && characters != strings.ToUpper(characters)
	for upper := byte('A'); upper <= 'Z'; upper++ {
		lower := upper - 'A' + 'a'
		hasUpper, hasLower := strings.IndexByte(characters, upper) >= 0, strings.IndexByte(characters, lower) >= 0
		switch {
		case !f.config.IgnoreCase:
		case hasUpper && hasLower:
			return fmt.Errorf("ignore_case would make %c and %c of the alphabet %s the same; take crockford32, base36, or characters in one case", upper, lower, f.config.Alphabet)
		case hasLower || lowerCase:
			f.readAs[upper] = lower
		default:
			f.readAs[lower] = upper
		}
		for _, c := range []byte{upper, lower} {
			f.readAs[c] = f.config.Alphabet.Canonical(string(rune(f.readAs[c])))[0]
		}
	}
	for c := range f.digits {
		f.digits[c] = byte(strings.IndexByte(characters, f.readAs[c])) // -1 becomes foreign
	}
	return nil
}

func (f *Format) learnPatterns() error {
	pattern, places := f.config.Pattern, f.config.Length+f.checkLength()
	if pattern == "" {
		return nil
	}
	if len(pattern) > maxText {
		return fmt.Errorf("a format has at most %d characters", maxText)
	}
	lettersPassForBody := true
	for _, c := range pattern {
		switch {
		case c == place:
		case c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' && c != '_':
			return fmt.Errorf("a format is made of # and A-Za-z0-9_-, and %q has %q", pattern, c)
		case !f.separates(c):
			f.letters++
			lettersPassForBody = lettersPassForBody && (f.digits[unicode.ToUpper(c)] != foreign || f.digits[unicode.ToLower(c)] != foreign)
		}
	}
	if count := strings.Count(pattern, string(place)); count != places {
		return fmt.Errorf("the format %q has %d #, and needs %d: one for each character of the length, and one more with check", pattern, count, places)
	}

	longest, reason := min(maxLength, f.config.Length+maxText-len(pattern)), fmt.Sprintf("a code has at most %d characters", maxText)
	if limit := f.config.Length + f.letters - 1; f.letters > 0 && lettersPassForBody && limit < longest {
		longest, reason = limit, "a longer code, typed without the fixed characters, could pass for a shorter one with them"
	}
	if f.config.MaxLength > longest {
		return fmt.Errorf("with the format %q max_length can be %d at most, since %s", pattern, longest, reason)
	}
	end := strings.LastIndexByte(pattern, place)
	for extra := range longest - f.config.Length + 1 {
		f.patterns = append(f.patterns, pattern[:end]+strings.Repeat(string(place), extra)+pattern[end:])
	}
	return nil
}

func (f *Format) checkLength() int {
	if f.check == nil {
		return 0
	}
	return 1
}

// separates reports whether c only sets groups of characters apart.
func (f *Format) separates(c rune) bool {
	if c <= unicode.MaxASCII {
		return (c == '-' || c == '_' || unicode.IsSpace(c)) && f.digits[c] == foreign
	}
	return unicode.IsSpace(c) || unicode.Is(unicode.Dash, c)
}

// Pattern returns the pattern of the codes whose body has a length, which must be one of the format's.
func (f *Format) Pattern(length int) string {
	if f.patterns == nil {
		return strings.Repeat(string(place), length+f.checkLength())
	}
	return f.patterns[length-f.config.Length]
}

// Format returns the code that has a body, or [ErrShape].
func (f *Format) Format(body string) (string, error) {
	code, err := f.Append(nil, []byte(body))
	return string(code), err
}

// Append is [Format.Format] that appends to dst. It allocates only if dst lacks room.
func (f *Format) Append(dst, body []byte) ([]byte, error) {
	if len(body) < f.config.Length || len(body) > f.config.MaxLength {
		return dst, ErrShape
	}
	var buffer [maxLength + 1]byte
	own := buffer[:len(body)]
	for i, c := range body {
		own[i] = f.readAs[c]
		if f.digits[c] == foreign {
			return dst, ErrShape
		}
	}
	if f.check != nil {
		own = append(own, f.checkCharacter(own))
	}
	return f.fill(dst, own), nil
}

func (f *Format) checkCharacter(body []byte) byte {
	var product byte
	for i, c := range body {
		product = f.check.product[product][f.check.atPlace[i][f.digits[c]]]
	}
	return f.config.Alphabet.Characters()[f.check.closing[len(body)][product]]
}

// fill appends a code's own characters, its body and check character, among the fixed ones.
func (f *Format) fill(dst, own []byte) []byte {
	if f.patterns == nil {
		return append(dst, own...)
	}
	start := len(dst)
	dst = append(dst, f.Pattern(len(own)-f.checkLength())...)
	for i, code := 0, dst[start:]; len(own) > 0; i++ {
		if code[i] == place {
			code[i], own = own[0], own[1:]
		}
	}
	return dst
}

// Parse returns the body of a code, however it is spelled: see [Format.Canonical].
// The error is [ErrShape] or [ErrCheck].
func (f *Format) Parse(text string) (body string, err error) {
	own, ok := f.ownCharacters(text)
	length := len(own) - f.checkLength()
	switch {
	case !ok || length < f.config.Length || length > f.config.MaxLength:
		return "", ErrShape
	case f.check != nil && f.checkCharacter([]byte(own[:length])) != own[length]:
		return "", ErrCheck
	}
	return own[:length], nil
}

// Canonical returns the spelling under which the cluster knows a text, and which is the one to store.
//
// With a pattern, a code may come with or without its fixed letters, in either case, and with hyphens,
// underscores and spaces anywhere. It is returned as it is issued, even if its check character is wrong.
// Any other text is an alias, of which only the letter case may change, or what the alphabet reads alike.
func (f *Format) Canonical(text string) string {
	if f.patterns != nil {
		if own, ok := f.ownCharacters(text); ok {
			return string(f.fill(nil, []byte(own)))
		}
	}
	return f.fold(text)
}

func (f *Format) fold(text string) string {
	if f.config.IgnoreCase {
		folded := []byte(text)
		for i, c := range folded {
			folded[i] = f.readAs[c]
		}
		text = string(folded)
	}
	return f.config.Alphabet.Canonical(text)
}

// ownCharacters returns what stands in a text for the # of some pattern, if all that is of the alphabet.
func (f *Format) ownCharacters(text string) (own string, ok bool) {
	text = f.fold(text)
	if f.patterns == nil {
		return text, f.inAlphabet(text)
	}
	text = strings.Map(func(c rune) rune {
		if f.separates(c) {
			return -1
		}
		return c
	}, text)
	// No text can be read in both ways: learnPatterns has left out the lengths at which one could.
	extra := len(text) - f.config.Length - f.checkLength()
	if extra >= 0 && extra < len(f.patterns) && f.inAlphabet(text) {
		return text, true
	}
	extra -= f.letters
	if extra >= 0 && extra < len(f.patterns) {
		return f.withoutLetters(text, f.patterns[extra])
	}
	return "", false
}

// withoutLetters takes the fixed letters out of a text that is as long as the pattern, separators aside.
func (f *Format) withoutLetters(text, pattern string) (own string, ok bool) {
	kept := make([]byte, 0, maxLength+1)
	for _, c := range pattern {
		switch {
		case f.separates(c):
			continue
		case c == place:
			kept = append(kept, text[0])
		case text[0] != f.readAs[unicode.ToUpper(c)] && text[0] != f.readAs[unicode.ToLower(c)]:
			return "", false
		}
		text = text[1:]
	}
	own = string(kept)
	return own, f.inAlphabet(own)
}

func (f *Format) inAlphabet(text string) bool {
	for i := range len(text) {
		if f.digits[text[i]] == foreign {
			return false
		}
	}
	return true
}
