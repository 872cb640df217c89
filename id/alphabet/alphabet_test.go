package alphabet_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/id/alphabet"
)

func Example() {
	fmt.Println(alphabet.Base62.Encode(3_500_000))
	fmt.Println(alphabet.Crockford32.Decode("1o-l"))
	// Output:
	// eGvC
	// 1025 <nil>
}

func TestKnownValues(t *testing.T) {
	for _, c := range []struct {
		alphabet *alphabet.Alphabet
		n        uint64
		text     string
	}{
		{alphabet.Base62, 125, "21"},
		{alphabet.Base62, 3_500_000, "eGvC"},
		{alphabet.Base58, 0, "1"},
		{alphabet.Base58, 1024, "Jf"},
		{alphabet.Base58, 430804206899405823, "zzzzzzzzzz"},
		{alphabet.Base58, math.MaxUint64, "jpXCZedGfVQ"},
		{alphabet.Base36, math.MaxUint64, "3w5e11264sgsf"},
		{alphabet.Crockford32, math.MaxUint64, "FZZZZZZZZZZZZ"},
		{alphabet.Digits, math.MaxUint64, "18446744073709551615"},
	} {
		if got := c.alphabet.Encode(c.n); got != c.text {
			t.Errorf("%s: Encode(%d) = %q, want %q", c.alphabet, c.n, got, c.text)
		}
		if got, err := c.alphabet.Decode(c.text); got != c.n || err != nil {
			t.Errorf("%s: Decode(%q) = %d, %v, want %d", c.alphabet, c.text, got, err, c.n)
		}
	}
}

func TestAppendPadsWithTheFirstCharacter(t *testing.T) {
	if got := string(alphabet.Base58.Append([]byte("/"), 1024, 5)); got != "/111Jf" {
		t.Errorf("got %q", got)
	}
}

func TestDecodeIsStrict(t *testing.T) {
	for _, text := range []string{"", "0", "l", "J f", " Jf", "é", "-1"} {
		if n, err := alphabet.Base58.Decode(text); err == nil {
			t.Errorf("Decode(%q) = %d, want an error", text, n)
		}
	}
	for _, text := range []string{"--", "U"} {
		if n, err := alphabet.Crockford32.Decode(text); err == nil {
			t.Errorf("Decode(%q) = %d, want an error", text, n)
		}
	}
	for _, text := range []string{"jpXCZedGfVR", "zzzzzzzzzzz", strings.Repeat("2", 40)} {
		if _, err := alphabet.Base58.Decode(text); !errors.Is(err, alphabet.ErrOverflow) {
			t.Errorf("Decode(%q): %v, want an overflow", text, err)
		}
	}
}

func TestCanonical(t *testing.T) {
	for _, c := range []struct {
		alphabet   *alphabet.Alphabet
		text, want string
	}{
		{alphabet.Base58, "Launch-0", "Launch-0"},
		{alphabet.Base36, "Launch-0", "launch-0"},
		{alphabet.Crockford32, "Launch-oIl_O", "1AUNCH011_0"},
	} {
		if got := c.alphabet.Canonical(c.text); got != c.want {
			t.Errorf("%s: Canonical(%q) = %q, want %q", c.alphabet, c.text, got, c.want)
		}
	}
}

func TestBadAlphabetsAreRefused(t *testing.T) {
	for _, characters := range []string{"", "a", "aba", "ab/", "abé"} {
		if _, err := alphabet.New(characters); err == nil {
			t.Errorf("New(%q) succeeded", characters)
		}
	}
	if _, err := alphabet.Named("base64"); err == nil {
		t.Error("Named(base64) succeeded")
	}
}

func TestNoAllocation(t *testing.T) {
	var text [16]byte
	allocations := testing.AllocsPerRun(100, func() {
		code := alphabet.Base62.Append(text[:0], 3_500_000, 11)
		if _, err := alphabet.Base62.Decode(string(code)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("1o-l")
	f.Add("jpXCZedGfVQ")
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range []*alphabet.Alphabet{alphabet.Base58, alphabet.Base36, alphabet.Crockford32} {
			n, err := a.Decode(text)
			if err != nil {
				continue
			}
			canonical := a.Canonical(text)
			if got := string(a.Append(nil, n, len(canonical))); got != canonical {
				t.Errorf("%s: %q reads as %d, which is written %q, not %q", a, text, n, got, canonical)
			}
		}
	})
}
