package codetext

import (
	"errors"
	"hash/crc32"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/codeformat"
)

func codecOf(t rapid.TB, a *alphabet.Alphabet) *Codec {
	c, err := New(codeformat.Config{Alphabet: a, Length: 6}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheCanonicalFormsOfWideAliases(t *testing.T) {
	for text, want := range map[string][3]string{ // in base58, base36 and crockford32
		"v1.2~Beta":     {"v1.2~Beta", "v1.2~beta", "V1.2~BETA"},
		"Ko\u0308ln-24": {"Köln-24", "köln-24", "KÖ1N24"},
		"ΟΔΌΣ":          {"ΟΔΌΣ", "οδόσ", "ΟΔΌΣ"},
		"οδός":          {"οδός", "οδόσ", "ΟΔΌΣ"},
		"हिन्दी":        {"हिन्दी", "हिन्दी", "हिन्दी"},
		"\u212Abcdef":   {"Kbcdef", "kbcdef", "KBCDEF"}, // the Kelvin sign: this is a code of the space
	} {
		for i, a := range []*alphabet.Alphabet{alphabet.Base58, alphabet.Base36, alphabet.Crockford32} {
			if got, err := codecOf(t, a).WideCanonical(text); got != want[i] || err != nil || CheckLetters(text) != nil {
				t.Errorf("%s reads %q as %q, %v; want %q", a, text, got, err, want[i])
			}
		}
	}
}

func TestWhatIsNoWideAlias(t *testing.T) {
	c := codecOf(t, alphabet.Crockford32)
	const sinceUnicode16 = "\uA7CB"
	for _, text := range []string{"", ".", "...", ".-.", "a/b", "é b", "a\xff", sinceUnicode16, strings.Repeat("é", 65)} {
		if _, err := c.WideCanonical(text); !errors.Is(err, ErrWideAlias) {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, text := range []string{"", "🎉", "a\u200bb", "a\u202eb", "a\ufe0f", "\u3164", "\u0301a", "e-\u0301", "a\u00a0b", "a–b", "x²"} {
		if err := CheckLetters(text); !errors.Is(err, ErrWideAlias) {
			t.Errorf("the letters of %q: %v", text, err)
		}
	}
}

func TestSpellingsOfOneWideAliasShareACanonicalFormThatIsItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := rapid.SampledFrom([]*alphabet.Alphabet{alphabet.Base58, alphabet.Base36, alphabet.Crockford32}).Draw(t, "alphabet")
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aIiOo1-.~éÖöİıſßẞǰǅσςΣΐᾳᾼµ한ა")), 1, 8, -1).Draw(t, "text")
		c := codecOf(t, a)
		canonical, err := c.WideCanonical(text)
		if err != nil {
			t.Skip(err)
		}
		spellings := []string{canonical, norm.NFD.String(text)}
		if a != alphabet.Base58 {
			spellings = append(spellings, strings.ToUpper(text))
		}
		for _, spelling := range spellings {
			if got, err := c.WideCanonical(spelling); got != canonical {
				t.Fatalf("%+q is %+q, but %+q is %+q, %v", text, canonical, spelling, got, err)
			}
		}
	})
}

// If this fails with a new Go or x/text, nodes built before and after would part ways. Mend the code, and not the sum.
func TestNoVersionOfUnicodeChangesACanonicalForm(t *testing.T) {
	sum := crc32.NewIEEE()
	for c := range unicode.MaxRune {
		if text := string(c); hasWideCharacters(text) && !unicode.Is(unicode.Co, c) {
			sum.Write([]byte(norm.NFC.String(text) + foldCase(text, false) + foldCase(text, true)))
		}
	}
	if got := sum.Sum32(); got != 0x8a29e819 {
		t.Errorf("the sum is %#x", got)
	}
}
