package tablefile

import (
	"iter"
	"strings"
	"unicode"
)

// A record is a row of text, split into cells.
type record struct {
	line  int    // where it starts, from 1
	lines int    // more than one if a quoted cell holds a line break
	text  string // without the last line break
	cells []string
	size  int // of text and that line break

	backslashes bool // it was split with \" for a quote
	stray       bool // a quote stands elsewhere than around a cell
	unclosed    bool // a cell opens with a quote that closes no cell; it is taken as text
}

// filled counts the cells that hold something.
func (r record) filled() int { return count(r.cells, func(cell string) bool { return cell != "" }) }

// A dialect says how text splits into records.
//
// encoding/csv does not fit. Strict, it refuses a whole export for one stray
// quote in a column that nobody asked for; lazy, it lets an unclosed quote
// swallow the rows below.
type dialect struct {
	separators string // any of these ends a cell
	quotes     bool
}

// records yields the records that start in the first limit bytes of text, whose first line has the number line.
func (d dialect) records(text string, line, limit int) iter.Seq[record] {
	return func(yield func(record) bool) {
		backslashes := d.quotes && strings.Contains(text, `\"`) && d.escapesWithBackslashes(text, limit)
		for start := 0; start < min(limit, len(text)); {
			r := d.split(text[start:], backslashes)
			if r.stray { // PHP writes "" in some cells and \" in others
				if escaped := d.split(text[start:], true); !escaped.stray {
					r = escaped
				}
			}
			r.line = line
			if !yield(r) {
				return
			}
			start, line = start+r.size, line+r.lines
		}
	}
}

// escapesWithBackslashes reports whether no quote is stray if \" stands for a
// quote, as it does for MySQL. One row may be well formed both so and as CSV, but
// a file cannot: after a \", what is inside quotes for one is outside for the other,
// so that CSV finds the next \" to be stray, or else the last quote to be unclosed.
func (d dialect) escapesWithBackslashes(text string, limit int) bool {
	var r record
	for start := 0; start < min(limit+headBytes, len(text)) && !r.stray; start += r.size { // the last row's stray may lie below it
		r = d.split(text[start:], true)
	}
	return !r.stray
}

// split returns the record that text starts with. The escapes in a quoted cell stay as they are written.
func (d dialect) split(text string, backslashes bool) record {
	return d.splitWith(text, backslashes, nil)
}

// splitWith is split, but if unescape is not nil, the cells are exact: they keep
// their spaces, and what stands between quotes is unescaped.
func (d dialect) splitWith(text string, backslashes bool, unescape *strings.Replacer) record {
	r := record{lines: 1, backslashes: backslashes, cells: make([]string, 0, 4)}
	end, lineEnd := -1, indexFrom(text, 0, "\r\n")
	for end < lineEnd {
		start := end + 1
		end = indexFrom(text[:lineEnd], start, d.separators)
		cell, quoted := trim(text[start:end]), false
		switch {
		case !d.quotes:
		// ="007" is how an export keeps a spreadsheet from dropping the zeros.
		case strings.HasPrefix(strings.TrimPrefix(cell, "="), `"`):
			open := indexFrom(text, start, `"`)
			closing := closingQuote(text, open+1, backslashes)
			after := indexFrom(text, closing, d.separators+"\r\n")
			if closing == len(text) || trim(text[closing+1:after]) != "" {
				// On one line, as in `"Best" of the year`, the quotes are part of the text.
				r.stray, r.unclosed = true, r.unclosed || closing >= lineEnd
				break
			}
			cell, quoted, end = text[open+1:closing], true, after
			if closing > lineEnd {
				breaks := text[lineEnd:closing]
				r.lines += strings.Count(breaks, "\n") + strings.Count(breaks, "\r") - strings.Count(breaks, "\r\n")
				lineEnd = indexFrom(text, after, "\r\n")
			}
		case strings.Contains(cell, `"`):
			r.stray = true
		}
		switch {
		case unescape == nil:
			cell = trim(cell)
		case quoted:
			cell = unescape.Replace(cell)
		default:
			cell = text[start:end]
		}
		r.cells = append(r.cells, cell)
	}
	r.text, r.size = text[:end], min(end+1, len(text))
	if strings.HasPrefix(text[end:], "\r\n") {
		r.size++
	}
	return r
}

// closingQuote returns the index of the first quote that is not escaped, or else len(text).
func closingQuote(text string, from int, backslashes bool) int {
	for i := from; i < len(text); i++ {
		switch {
		case backslashes && text[i] == '\\', !backslashes && strings.HasPrefix(text[i:], `""`):
			i++
		case text[i] == '"':
			return i
		case backslashes && text[i] == '\n': // MySQL escapes these too
			return len(text)
		}
	}
	return len(text)
}

// indexFrom returns the index of the next of chars in text, or else len(text).
func indexFrom(text string, from int, chars string) int {
	if i := strings.IndexAny(text[from:], chars); i >= 0 {
		return from + i
	}
	return len(text)
}

// trim strips what a person cannot see around a cell.
func trim(cell string) string {
	visible := func(b byte) bool { return '!' <= b && b <= '~' }
	if cell != "" && visible(cell[0]) && visible(cell[len(cell)-1]) {
		return cell // most cells, quickly
	}
	return strings.TrimFunc(cell, func(c rune) bool { return unicode.IsSpace(c) || unicode.In(c, unicode.Cc, unicode.Cf) })
}
