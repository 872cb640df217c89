package codetext

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/id/alphabet"
	"github.com/ticketd/ticketd/id/codeformat"
)

var key, _ = hex.DecodeString("2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94")

// Stored state holds indexes, so a change to any of these would issue old codes again.
func TestCodesNeverChange(t *testing.T) {
	for _, c := range []struct {
		alphabet *alphabet.Alphabet
		key      []byte
		index    uint64
		code     string
	}{
		{alphabet.Base62, key, 42, "hB594XR5e4r"},
		{alphabet.Digits, key, 123456789, "6657667009"},
		{alphabet.Digits, key, 42, "00042"}, // too small to scramble
		{alphabet.Base58, nil, 1024, "11111Jf"},
	} {
		codec, err := New(codeformat.Config{Alphabet: c.alphabet, Length: len(c.code)}, c.key)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(codec.Append(nil, c.index)); got != c.code {
			t.Errorf("index %d is %s, want %s", c.index, got, c.code)
		}
	}
}

func TestIndexAndAppendAreInverses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := rapid.SampledFrom([]*alphabet.Alphabet{alphabet.Base58, alphabet.Base62, alphabet.Base36, alphabet.Crockford32, alphabet.Digits}).Draw(t, "alphabet")
		length := rapid.IntRange(1, MaxLength).Draw(t, "length")
		codec, err := New(codeformat.Config{Alphabet: a, Length: length}, rapid.SampledFrom([][]byte{nil, key}).Draw(t, "key"))
		if err != nil {
			t.Fatal(err)
		}
		index := rapid.Uint64Max(codec.Indexes()-1).Draw(t, "index")
		code := string(codec.Append(nil, index))
		if got, ok := codec.Index(code); got != index || !ok {
			t.Fatalf("index %d is %s, which reads as %d, %v", index, code, got, ok)
		}
		text := rapid.StringOfN(rapid.RuneFrom([]rune(a.Characters()+"_")), length, length, -1).Draw(t, "text")
		if index, ok := codec.Index(text); ok && string(codec.Append(nil, index)) != text {
			t.Fatalf("%s reads as %d, which is another code's index", text, index)
		}
	})
}

func TestMalformedAliasesAreRefused(t *testing.T) {
	codec, _ := New(codeformat.Config{Alphabet: alphabet.Crockford32, Length: 6}, key)
	for _, alias := range []string{"a?b", "a/b", "..", "é", "a b", "", "--", strings.Repeat("a", 65)} {
		if _, err := codec.Canonical(alias); !errors.Is(err, ErrAlias) {
			t.Errorf("Canonical(%q): %v", alias, err)
		}
	}
}
