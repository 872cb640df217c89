// Package wordfilter finds offensive words inside generated codes.
//
// Its list may change from one release to the next, so it is consulted when a
// node fills its memory and never by the replicated state machine.
package wordfilter

import (
	"math/bits"
	"slices"
	"sort"
	"strings"
	"sync"

	goaway "github.com/TwiN/go-away"
)

// moreWords are short slurs and spellings that go-away's list, made for prose,
// leaves out. They are model-labelled.
var moreWords = []string{"chink", "fck", "fuk", "gook", "hitler", "kike", "kkk", "paki", "spic", "tranny", "twink", "wop"}

// Offensive returns the filter for the built-in list of English words.
var Offensive = sync.OnceValue(func() *Filter {
	return New(slices.Concat(goaway.DefaultProfanities, goaway.DefaultFalseNegatives, moreWords))
})

// lookalikes gives the letters that each digit can pass for.
var lookalikes = [10]string{"o", "il", "z", "e", "a", "s", "g", "t", "b", "g"}

// A Filter matches a fixed list of words. Goroutines may share it.
//
// It searches the sorted list itself, and so takes little memory beyond the words:
// a node may have a filter for each of thousands of code spaces.
type Filter struct {
	words []string // in lower case
	// The words that start with the byte c are those from starts[c] up to starts[c+1].
	starts [257]int32
	// seconds has a bit for each pair of characters with which a word may begin, by their
	// low five bits, which the two cases of a letter share. Most places in a code fail this test.
	seconds [32]uint32
}

// New returns a filter for words, which are made of A-Za-z0-9_-.
func New(words []string) *Filter {
	f := new(Filter)
	for _, word := range words {
		if word != "" {
			f.words = append(f.words, strings.ToLower(word))
		}
	}
	slices.Sort(f.words)
	for c := range f.starts {
		f.starts[c] = int32(countBelow(f.words, 0, c))
	}
	for _, word := range f.words {
		seconds := ^uint32(0)
		if len(word) > 1 {
			seconds = spellings(word[1])
		}
		for firsts := spellings(word[0]); firsts != 0; firsts &= firsts - 1 {
			f.seconds[bits.TrailingZeros32(firsts)] |= seconds
		}
	}
	return f
}

// spellings returns a bit, as in Filter.seconds, for c and for each digit that can pass for it.
func spellings(c byte) uint32 {
	set := uint32(1) << (c % 32)
	for digit, letters := range lookalikes {
		if strings.IndexByte(letters, c) >= 0 {
			set |= 1 << (('0' + digit) % 32)
		}
	}
	return set
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// Blocks reports whether code contains one of the words: anywhere, in any
// letter case, and with digits in place of letters. A code of digits alone
// reads as a number, and is never blocked.
func (f *Filter) Blocks(code string) bool {
	return f.finds([]byte(code), ^uint64(0)) && strings.Trim(code, "0123456789") != ""
}

// finds reports whether text has one of the words, over at least one of the characters that have a bit in own.
func (f *Filter) finds(text []byte, own uint64) bool {
	for start := 0; start < len(text) && own != 0; start, own = start+1, own>>1 {
		if start+1 < len(text) && f.seconds[text[start]%32]&(1<<(text[start+1]%32)) == 0 {
			continue
		}
		if f.matches(f.words, 0, text[start:], bits.TrailingZeros64(own)+1) {
			return true
		}
	}
	return false
}

// matches reports whether one of words, whose first bytes up to depth have been
// matched, ends within text. Those of fewer than shortest bytes do not count.
func (f *Filter) matches(words []string, depth int, text []byte, shortest int) bool {
	for ; len(words) > 0 && len(words[0]) == depth; words = words[1:] { // a word sorts before all that start with it
		if depth >= shortest {
			return true
		}
	}
	if len(words) == 0 || len(text) == 0 {
		return false
	}
	c := text[0]
	if isDigit(c) {
		for _, letter := range []byte(lookalikes[c-'0']) {
			if f.matches(f.narrow(words, depth, letter), depth+1, text[1:], shortest) {
				return true
			}
		}
	} else if 'A' <= c && c <= 'Z' {
		c += 'a' - 'A'
	}
	return f.matches(f.narrow(words, depth, c), depth+1, text[1:], shortest)
}

// narrow returns those of words that have c at depth.
func (f *Filter) narrow(words []string, depth int, c byte) []string {
	if depth == 0 {
		return f.words[f.starts[c]:f.starts[int(c)+1]]
	}
	words = words[countBelow(words, depth, int(c)):]
	if len(words) == 0 || words[0][depth] != c {
		return nil
	}
	return words[:countBelow(words, depth, int(c)+1)]
}

// countBelow returns how many of words, which agree up to depth, have less than c there.
func countBelow(words []string, depth, c int) int {
	return sort.Search(len(words), func(i int) bool { return int(words[i][depth]) >= c })
}
