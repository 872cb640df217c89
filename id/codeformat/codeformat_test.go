package codeformat

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/id/alphabet"
)

const everyCharacter = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-"

func alphabetOf(characters string) *alphabet.Alphabet {
	a, err := alphabet.New(characters)
	if err != nil {
		panic(err)
	}
	return a
}

func Example() {
	coupons, _ := New(Config{Alphabet: alphabet.Crockford32, Length: 7, Check: true, Pattern: "SAVE-####-####"})
	fmt.Println(coupons.Format("HXTZVJA"))
	fmt.Println(coupons.Canonical("hxtz vjam"))
	fmt.Println(coupons.Parse("save-hxtz-vjam"))
	_, err := coupons.Parse("SAVE-HXZT-VJAM")
	fmt.Println(err)
	// Output:
	// SAVE-HXTZ-VJAM <nil>
	// SAVE-HXTZ-VJAM
	// HXTZVJA <nil>
	// the code's check character does not fit, so it has a typo
}

// This covers every code of every alphabet and length. Whatever product the digits before a
// place give, a wrong digit or a swap there gives another, and the digits after it keep two products apart.
func TestEveryWrongCharacterAndEverySwapChangesTheProduct(t *testing.T) {
	for radix := 2; radix <= maxRadix; radix++ {
		s := checkSchemes[radix]()
		for place := range maxLength + 1 {
			step := func(product byte, place, digit int) byte { return s.product[product][s.atPlace[place][digit]] }
			for x := range radix {
				if step(byte(x), place, int(s.closing[place][x])) != 0 {
					t.Fatalf("radix %d, place %d: the check digit does not close %d", radix, place, x)
				}
				for y := range x {
					for other := range radix {
						before := byte(other)
						switch {
						case step(before, place, x) == step(before, place, y):
							t.Fatalf("radix %d, place %d: %d passes for %d", radix, place, x, y)
						case step(byte(x), place, other) == step(byte(y), place, other):
							t.Fatalf("radix %d, place %d: %d hides an earlier mistake", radix, place, other)
						case radix > 2 && place < maxLength && step(step(before, place, x), place+1, y) == step(step(before, place, y), place+1, x):
							t.Fatalf("radix %d, place %d: %d and %d can be swapped", radix, place, x, y)
						}
					}
				}
			}
		}
	}
}

func TestCheckCharactersNeverChange(t *testing.T) {
	sum := crc32.NewIEEE()
	for radix := 2; radix <= maxRadix; radix++ {
		f, _ := New(Config{Alphabet: alphabetOf(everyCharacter[:radix]), Length: 1, MaxLength: maxLength, Check: true})
		for body := ""; len(body) < maxLength; {
			body += string(everyCharacter[(len(body)*37+11)%radix])
			code, _ := f.Format(body)
			sum.Write([]byte(code))
		}
	}
	if got := sum.Sum32(); got != 0x171b1789 {
		t.Errorf("the codes sum to %#x", got)
	}
}

// anyFormat favours small alphabets, and fixed characters that are also in them.
func anyFormat(t *rapid.T, check, grows bool) *Format {
	config := Config{Length: rapid.IntRange(1, 8).Draw(t, "length"), Check: check, IgnoreCase: rapid.Bool().Draw(t, "ignore case")}
	config.Alphabet = rapid.SampledFrom([]*alphabet.Alphabet{
		alphabet.Crockford32, alphabet.Base36, alphabet.Base58, alphabet.Digits, alphabetOf("AB"), alphabetOf("a-B"), alphabetOf("Aa_0"),
		alphabetOf(everyCharacter[:rapid.IntRange(2, maxRadix).Draw(t, "radix")]),
	}).Draw(t, "alphabet")
	if fixed := rapid.StringMatching("([ABao0_-]{1,2})?"); rapid.IntRange(0, 4).Draw(t, "pattern") > 0 {
		places := config.Length
		if check {
			places++
		}
		cut := rapid.IntRange(0, places).Draw(t, "cut")
		config.Pattern = fixed.Draw(t, "prefix") + strings.Repeat("#", cut) + fixed.Draw(t, "middle") + strings.Repeat("#", places-cut) + fixed.Draw(t, "suffix")
	}
	if grows {
		config.MaxLength = config.Length + rapid.IntRange(0, 4).Draw(t, "growth")
	}
	f, err := New(config)
	if err != nil {
		t.Skip(err)
	}
	return f
}

func anyCode(t *rapid.T, f *Format) (body, code string) {
	body = rapid.StringOfN(rapid.SampledFrom([]rune(f.config.Alphabet.Characters())), f.config.Length, f.config.MaxLength, -1).Draw(t, "body")
	code, err := f.Format(body)
	if err != nil {
		t.Fatal(err)
	}
	return body, code
}

// Each spelling leads back to its body, so two bodies never share one.
func TestFormatsAreOneToOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFormat(t, rapid.Bool().Draw(t, "check"), true)
		body, code := anyCode(t, f)
		var bare string
		for i, c := range f.Pattern(len(body)) {
			if c == place {
				bare += code[i : i+1]
			}
		}
		spellings := []string{code, bare}
		if f.config.IgnoreCase {
			spellings = append(spellings, strings.ToLower(code), strings.ToUpper(bare))
		}
		if f.patterns != nil {
			spellings = append(spellings, " "+code+"\u00a0", strings.Join(strings.Split(bare, ""), "–"))
		}
		for _, text := range spellings {
			if got, err := f.Parse(text); got != body || err != nil || f.Canonical(text) != code {
				t.Fatalf("%+v: %q of %q is read as %q, %v, and spelled %q", f.config, text, body, got, err, f.Canonical(text))
			}
		}
	})
}

func TestCanonicalIsFinalAndDoesNotDependOnMaxLength(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFormat(t, rapid.Bool().Draw(t, "check"), true)
		config := f.config
		config.MaxLength = 0
		ungrown, _ := New(config)
		for _, text := range rapid.SliceOfN(rapid.StringMatching("[ABabo01_-]{1,12}"), 20, 20).Draw(t, "texts") {
			canonical := f.Canonical(text)
			if f.Canonical(canonical) != canonical || ungrown.Canonical(text) != canonical {
				t.Fatalf("%+v: %q becomes %q, then %q; without growth %q", f.config, text, canonical, f.Canonical(canonical), ungrown.Canonical(text))
			}
			if body, err := f.Parse(text); err == nil {
				if code, _ := f.Format(body); code != canonical {
					t.Fatalf("%+v: %q is the code %q, but is spelled %q", f.config, text, code, canonical)
				}
			}
		}
	})
}

// A typo is refused, unless it is only another spelling of the same code.
func TestNoTypoGivesAnotherCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFormat(t, true, false)
		body, code := anyCode(t, f)
		pattern, previous := f.Pattern(len(body)), -1
		for i := range len(code) {
			for _, c := range everyCharacter {
				if f.letters == 1 && f.separates(c) {
					continue // that drops a character, and the fixed letter may then stand in for it
				}
				typo := code[:i] + string(c) + code[i+1:]
				got, err := f.Parse(typo)
				if wrong := pattern[i] == place && f.readAs[c] != code[i]; err == nil && (wrong || got != body) {
					t.Fatalf("%+v: %q passes for %q", f.config, typo, code)
				}
			}
			if pattern[i] != place {
				continue
			}
			if swapped := []byte(code); previous >= 0 && code[i] != code[previous] && f.config.Alphabet.Radix() > 2 {
				swapped[i], swapped[previous] = swapped[previous], swapped[i]
				if _, err := f.Parse(string(swapped)); !errors.Is(err, ErrCheck) {
					t.Fatalf("%+v: %q for %q gives %v", f.config, swapped, code, err)
				}
			}
			previous = i
		}
	})
}

func TestBadDefinitionsAreExplained(t *testing.T) {
	for want, config := range map[string]Config{
		"needs an alphabet":           {Length: 4},
		"length must be from 1":       {Alphabet: alphabet.Digits},
		"max_length must be from":     {Alphabet: alphabet.Digits, Length: 4, MaxLength: 3},
		"would make A and a":          {Alphabet: alphabet.Base58, Length: 4, IgnoreCase: true},
		"has 4 #, and needs 5":        {Alphabet: alphabet.Digits, Length: 4, Check: true, Pattern: "##-##"},
		"has '/'":                     {Alphabet: alphabet.Digits, Length: 4, Pattern: "##/##"},
		"has 'É'":                     {Alphabet: alphabet.Digits, Length: 4, Pattern: "ÉTÉ####"},
		"a format has at most 64":     {Alphabet: alphabet.Digits, Length: 1, Pattern: strings.Repeat("x", 64) + "#"},
		"be 2 at most, since a code":  {Alphabet: alphabet.Digits, Length: 1, MaxLength: 3, Pattern: strings.Repeat("x", 62) + "#"},
		"be 5 at most, since a longe": {Alphabet: alphabet.Base36, Length: 4, MaxLength: 6, Pattern: "GO-####"},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", config, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	format, _ := New(Config{Alphabet: alphabet.Crockford32, Length: 3, MaxLength: 4, Check: true, Pattern: "GO-##-##"})
	f.Add("go 12–3x")
	f.Add("\xff-é1234")
	f.Fuzz(func(t *testing.T, text string) {
		if body, err := format.Parse(text); err == nil {
			if code, err := format.Format(body); err != nil || code != format.Canonical(text) {
				t.Errorf("%q has the body %q, which gives %q, %v", text, body, code, err)
			}
		}
	})
}
