package wordfilter

import (
	"slices"
	"strings"
)

// A Screen applies filters to the codes of one pattern, such as SAVE-####-####.
//
// It reads a code as it is printed, and as people also type it: without its hyphens, and
// without any fixed character. A word that lies wholly in the fixed characters is
// the user's own choice, and would block every code, so it does not count.
type Screen struct {
	own      []byte // where a code has the characters that are not fixed
	readings []reading
}

// A reading is some of a code's characters, and a filter to search them with.
type reading struct {
	filter    *Filter
	positions []byte
	own       uint64 // a bit for each of positions that is not fixed
}

// NewScreen returns the screen for a pattern of at most 64 characters, in which # marks those that are not fixed.
func NewScreen(pattern string, filters ...*Filter) *Screen {
	read := func(keep func(c rune) bool) (r reading) {
		for i, c := range pattern {
			if c == '#' {
				r.own |= 1 << len(r.positions)
			}
			if keep(c) {
				r.positions = append(r.positions, byte(i))
			}
		}
		return r
	}
	printed := read(func(rune) bool { return true })
	joined := read(func(c rune) bool { return c != '-' && c != '_' })
	bare := read(func(c rune) bool { return c == '#' })

	s := &Screen{own: bare.positions}
	for _, f := range filters {
		printed.filter, joined.filter, bare.filter = f, f, f
		s.readings = append(s.readings, joined)
		// The other two are searched only if they can show a word that this one does not.
		if len(printed.positions) > len(joined.positions) && slices.ContainsFunc(f.words, func(word string) bool { return strings.ContainsAny(word, "-_") }) {
			s.readings = append(s.readings, printed)
		}
		if strings.Trim(pattern[bare.positions[0]:strings.LastIndex(pattern, "#")], "#-_") != "" {
			s.readings = append(s.readings, bare)
		}
	}
	return s
}

// Blocks is [Filter.Blocks] for a code of the pattern.
func (s *Screen) Blocks(code []byte) bool {
	var text [64]byte
	for i := range s.readings {
		r := &s.readings[i]
		for at, position := range r.positions {
			text[at] = code[position]
		}
		if r.filter.finds(text[:len(r.positions)], r.own) {
			return slices.ContainsFunc(s.own, func(position byte) bool { return !isDigit(code[position]) })
		}
	}
	return false
}
