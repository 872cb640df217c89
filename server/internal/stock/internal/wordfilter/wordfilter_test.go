package wordfilter

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/id/alphabet"
)

func TestOffensive(t *testing.T) {
	for code, want := range map[string]bool{
		"SEXAVF": true, "xQsh1tK": true, "ab5h17": true, "7Bs1ut": true, "zzzzKkK": true, "a55": true,
		"x7KpQ2m": false, "shlt": false, "se": false, "": false,
		"4558008": false, // digits alone
	} {
		if got := Offensive().Blocks(code); got != want {
			t.Errorf("Blocks(%q) = %v", code, got)
		}
	}
}

func TestOwnWords(t *testing.T) {
	f := New([]string{"Acme", "r2d2", "x_y", "666", ""})
	for code, want := range map[string]bool{
		"z4CM3z": true, "R2D2": true, "ax_y": true, "a666": true,
		"rzdz": false, "x-y": false, "acm": false, "16661": false, "sex": false,
	} {
		if got := f.Blocks(code); got != want {
			t.Errorf("Blocks(%q) = %v", code, got)
		}
	}
}

// TestShareSkipped holds the figures in docs/codes.md, so a new list that moves them fails here.
func TestShareSkipped(t *testing.T) {
	const samples = 200_000
	for _, c := range []struct {
		alphabet *alphabet.Alphabet
		length   int
		percent  float64
	}{
		{alphabet.Base58, 7, 0.3}, {alphabet.Base62, 7, 0.3}, {alphabet.Base36, 8, 0.4},
		{alphabet.Crockford32, 10, 0.7}, {alphabet.Base58, 20, 1.2}, {alphabet.Digits, 10, 0},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		characters, code, skipped := c.alphabet.Characters(), make([]byte, c.length), 0
		for range samples {
			for i := range code {
				code[i] = characters[random.IntN(len(characters))]
			}
			if Offensive().Blocks(string(code)) {
				skipped++
			}
		}
		if got := 100 * float64(skipped) / samples; got < c.percent-0.05 || got > c.percent+0.05 {
			t.Errorf("%s, length %d: %.2f%% skipped, want %.1f%%", c.alphabet, c.length, got, c.percent)
		}
	}
}

func TestAFilterTakesLittleMemory(t *testing.T) {
	words := make([]string, 2000)
	for i := range words {
		words[i] = fmt.Sprintf("%04dxxxxxxxxxxxxxxxx", i)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f := New(words)
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 200_000 || !f.Blocks(words[1234]) {
		t.Errorf("%d bytes for 2,000 words; blocks one of them: %t", bytes, f.Blocks(words[1234]))
	}
}

func BenchmarkBlocks(b *testing.B) {
	for b.Loop() {
		Offensive().Blocks("x7KpQ2m")
	}
}

func TestAScreenReadsACodeInEveryWay(t *testing.T) {
	own := New([]string{"x-y"})
	for _, c := range []struct {
		pattern, code string
		want          bool
	}{
		{"##-##", "SH-1T", true},
		{"SE-###", "SE-XAB", true},
		{"##Q##", "SHQ1T", true},
		{"##-##", "AX-YB", true},
		{"CLASS-###", "CLASS-BCD", false},
		{"CLASS-###", "CLASS-ASS", true},
		{"SAVE-####", "SAVE-4555", false}, // digits alone
		{"##-##", "AB-CD", false},
	} {
		if got := NewScreen(c.pattern, Offensive(), own).Blocks([]byte(c.code)); got != c.want {
			t.Errorf("%s: blocked is %t", c.code, got)
		}
	}
}

func TestEveryWordIsFoundInEverySpelling(t *testing.T) {
	asDigits := strings.NewReplacer("o", "0", "l", "1", "i", "1", "z", "2", "e", "3", "a", "4", "s", "5", "t", "7", "b", "8", "g", "9")
	for _, word := range Offensive().words {
		for _, code := range []string{word, "q" + strings.ToUpper(word), asDigits.Replace(word) + "q"} {
			if !Offensive().Blocks(code) {
				t.Errorf("%s passes", code)
			}
		}
	}
}
