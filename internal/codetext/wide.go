package codetext

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// A wide alias has a dot, a tilde or characters beyond ASCII.
//
// Nodes may be built with different versions of Unicode, and must all read an alias alike. So only the
// characters of one version are taken, and Unicode promises never to change how those compose or pair in
// letter case. It does not promise that a letter stays a letter, so CheckLetters is no part of the state's rules.
var assigned = rangetable.Assigned("15.0.0")

// MaxWideBytes bounds a wide alias as it is sent, perhaps with its accents apart from their letters.
const MaxWideBytes = 16 * MaxAliasLength

// ErrWideAlias states the rule that a refused alias broke.
var ErrWideAlias = errors.New("an alias or a code is 1 to 64 letters and digits of any script and _ - . ~, but not dots alone")

func notWide(text string) error { return fmt.Errorf("%w, and %.80q is not", ErrWideAlias, text) }

// WideCanonical is Canonical for a cluster that also takes wide aliases. Their canonical
// form is composed (NFC), and in one letter case if the space ignores case.
func (c *Codec) WideCanonical(text string) (string, error) {
	canonical, err := c.Canonical(text)
	if err == nil || WellFormed(text) {
		return canonical, err
	}
	if len(text) > MaxWideBytes || !hasWideCharacters(text) {
		return "", notWide(text)
	}
	// Composing comes first, or an alphabet that reads O as 0 would do so under the dots of an Ö.
	canonical = c.format.Canonical(norm.NFC.String(text))
	if small, capital := c.format.Canonical(".a"), c.format.Canonical(".A"); small == capital {
		canonical = c.format.Canonical(foldCase(canonical, capital == ".A"))
	}
	// In a URL's path, dots alone name a directory.
	if strings.Trim(canonical, ".") == "" || utf8.RuneCountInString(canonical) > MaxAliasLength {
		return "", notWide(text)
	}
	return canonical, nil
}

func hasWideCharacters(text string) bool {
	for _, c := range text {
		ok := c != utf8.RuneError && unicode.Is(assigned, c)
		if c < utf8.RuneSelf {
			ok = c == '.' || c == '~' || WellFormed(string(c))
		}
		if !ok {
			return false
		}
	}
	return true
}

// foldCase writes all spellings that differ only in letter case alike, in capitals or in small letters.
func foldCase(text string, capitals bool) string {
	// Some letters have two small forms, such as σ and ς, and some have a capital only once they are taken apart.
	small := func(c rune) rune { return unicode.ToLower(capitalOf(c)) }
	text = norm.NFC.String(strings.Map(small, norm.NFD.String(text)))
	if capitals {
		return strings.Map(capitalOf, text)
	}
	return text
}

// capitalOf leaves out the capitals that later versions of Unicode have given to old letters.
func capitalOf(c rune) rune {
	if capital := unicode.ToUpper(c); unicode.Is(assigned, capital) {
		return capital
	}
	return c
}

// CheckLetters refuses a text with anything but letters, the marks on them, digits and _ - . ~,
// and one with a character that is not seen. Call it before a wide alias is proposed.
func CheckLetters(text string) error {
	if text == "" || len(text) > MaxWideBytes {
		return notWide(text)
	}
	afterLetter := false
	for _, c := range text {
		isLetter := unicode.IsLetter(c) || afterLetter && unicode.In(c, unicode.Mn, unicode.Mc)
		invisible := unicode.In(c, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if invisible || !isLetter && !unicode.IsDigit(c) && !strings.ContainsRune("_-.~", c) {
			return notWide(text)
		}
		afterLetter = isLetter
	}
	return nil
}
