// Package wordfilter finds offensive words inside generated codes.
//
// Its list may change from one release to the next, so it is consulted when a
// node fills its memory and never by the replicated state machine.
package wordfilter

import (
	"slices"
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
type Filter struct {
	// nodes is a trie of the words in lower case. Node 0 is its root.
	nodes []node
}

type node struct {
	next [symbols]int32 // 0 where no word goes on
	word bool
}

const (
	characters = "0123456789abcdefghijklmnopqrstuvwxyz_-"
	// Every other byte shares the last symbol.
	symbols = len(characters) + 1
)

var symbolOf = func() (table [256]uint8) {
	for c := range table {
		table[c] = uint8(len(characters))
	}
	for i, c := range characters {
		table[c], table[strings.ToUpper(string(c))[0]] = uint8(i), uint8(i)
	}
	return table
}()

// New returns a filter for words, which are made of A-Za-z0-9_-.
func New(words []string) *Filter {
	f := &Filter{nodes: make([]node, 1)}
	for _, word := range words {
		at := int32(0)
		for i := range len(word) {
			symbol := symbolOf[word[i]]
			if f.nodes[at].next[symbol] == 0 {
				f.nodes[at].next[symbol] = int32(len(f.nodes))
				f.nodes = append(f.nodes, node{})
			}
			at = f.nodes[at].next[symbol]
		}
		f.nodes[at].word = at != 0
	}
	return f
}

// Blocks reports whether code contains one of the words: anywhere, in any
// letter case, and with digits in place of letters. A code of digits alone
// reads as a number, and is never blocked.
func (f *Filter) Blocks(code string) bool {
	for start := range len(code) {
		if f.matches(0, code[start:]) {
			return strings.Trim(code, "0123456789") != ""
		}
	}
	return false
}

// matches reports whether a word that has got as far as node at ends within text.
func (f *Filter) matches(at int32, text string) bool {
	for i := range len(text) {
		from, c := &f.nodes[at], text[i]
		if '0' <= c && c <= '9' {
			for _, letter := range []byte(lookalikes[c-'0']) {
				if to := from.next[symbolOf[letter]]; to != 0 && (f.nodes[to].word || f.matches(to, text[i+1:])) {
					return true
				}
			}
		}
		if at = from.next[symbolOf[c]]; at == 0 {
			return false
		}
		if f.nodes[at].word {
			return true
		}
	}
	return false
}
