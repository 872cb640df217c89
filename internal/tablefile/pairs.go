package tablefile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Pair is a row of a table that gives keys their numbers.
type Pair struct {
	Row
	// Key is set for a Value, and names the keys' column in the Header. It keeps its spaces, except
	// those outside its quotes, and those that pad it in a table that is drawn with rule lines.
	Key string
	// Cells has all the cells of the Header.
	Cells []string
}

// ReadPairs is [Read] for a table with a column of keys and one of numbers, which is
// Options.Column. If keyColumn is empty, no row may have more than those two cells.
// If both are empty, the numbers are the second.
//
// A header is found without being named: it stands above the first number, and has
// no digit in that column.
func ReadPairs(file io.Reader, keyColumn string, options Options, visit func(Pair) error) error {
	w, err := open(file)
	if err != nil {
		return err
	}
	l, first, err := findNumbers(w.text, options)
	if err != nil {
		return err
	}
	p := pairLayout{layout: l, twoCells: keyColumn == "", drawn: len(l.rows()) < len(l.head)}
	if l.header.line > 0 {
		first = l.header
	}
	p.keyColumn, err = p.findKeys(keyColumn, first)
	if err != nil {
		return err
	}
	if err := p.checkNoPairList(first); err != nil {
		return err
	}
	return l.read(w, func(r record) error { return visit(p.pair(r)) })
}

// findNumbers returns the layout of the column of numbers, and unless Options.Column
// names a header, the first row that has a number there.
func findNumbers(text string, options Options) (l layout, first record, err error) {
	asked := options.Column
	if !slices.ContainsFunc(dialect{separators: cmp.Or(options.Separator, namedSeparator(text), separators)}.head(text), func(r record) bool { return r.filled() > 1 }) {
		return l, first, refuse(0, "no row has two cells: separate them with a comma, a semicolon, | or a tab")
	}
	options.Column = cmp.Or(asked, "2")
	l, err = findLayout(text, options)
	if err != nil || l.header.line > 0 {
		return l, first, err
	}
	at := slices.IndexFunc(l.head, func(r record) bool {
		return r.filled() > 1 && (asked != "" && l.IsValue(l.cell(r)) || asked == "" && slices.ContainsFunc(r.cells[r.firstFilled()+1:], l.IsValue))
	})
	if at < 0 {
		return l, first, refuse(0, "no row has a number in column %s: if another has the numbers, name it; %s", options.Column, l.describe())
	}
	// A title such as "Invoices, 2026" looks like a row, and is then the cause of a refusal further down.
	first = l.head[at]
	if asked == "" {
		if first.filled() > 2 {
			return l, first, refuse(first.line, "%s", tooManyCells(first))
		}
		l.column = first.filledBeside(first.firstFilled())
	}
	options.Column = cmp.Or(l.nameAbove(at), strconv.Itoa(l.column+1))
	l, err = findLayout(text, options)
	return l, first, err
}

// nameAbove returns the column's name if there is a header above head[at], or else "". Of
// several rows that could be it, the lower ones are rather rows whose number is missing or bad.
func (l layout) nameAbove(at int) (name string) {
	for _, r := range slices.Backward(l.head[:at]) {
		switch cell := l.cell(r); {
		case isRule(r.text), cell == "", r.filled() < 2, strings.ContainsFunc(cell, unicode.IsDigit):
		case name != "" && len(r.cells) != len(l.head[at].cells):
			return name
		default:
			name = cell
		}
	}
	return name
}

func (r record) firstFilled() int { return r.filledBeside(-1) }

// filledBeside returns the first column but one in which r has something, or else -1.
func (r record) filledBeside(column int) int {
	for i, cell := range r.cells {
		if cell != "" && i != column {
			return i
		}
	}
	return -1
}

func tooManyCells(r record) string {
	return fmt.Sprintf("the row has more than two cells, %.40q: if the file is a table, name both columns; "+
		"if it is a list, put each pair on a line of its own; "+
		"if a comma belongs to a cell, quote that cell or write its number in plain digits", firstCells(r))
}

// A pairLayout is the layout of the numbers, and where their keys are.
type pairLayout struct {
	layout
	keyColumn int
	twoCells  bool // a third would be unaccounted for
	drawn     bool // it has rule lines, so its cells are padded to line up
}

// checkNoPairList refuses rows with no header that may each list several keys with their numbers.
// That is how redis-cli --csv prints a whole hash.
func (p pairLayout) checkNoPairList(first record) error {
	if p.header.line > 0 {
		return nil
	}
	rows := slices.DeleteFunc(p.rows(), func(r record) bool { return r.filled() < 2 })
	alone := len(rows) == 1 && first.filled() > 2
	if alone || count(rows, p.alternates) == len(rows) {
		return refuseList(first)
	}
	return nil
}

// alternates reports whether r has several pairs of cells, each with a number in the same place.
func (p pairLayout) alternates(r record) bool {
	for i := p.column % 2; i < len(r.cells); i += 2 {
		if !p.IsValue(r.cells[i]) {
			return false
		}
	}
	return len(r.cells) >= 4 && len(r.cells)%2 == 0
}

// findKeys returns the column that was asked for, or else the other one of the table's first row.
func (p pairLayout) findKeys(asked string, first record) (column int, err error) {
	number, notNumber := strconv.Atoi(asked)
	switch {
	case asked == "":
		column = first.filledBeside(p.column)
	case notNumber == nil:
		column = number - 1
	default:
		keys, err := p.findHeader(trim(asked))
		if err != nil {
			return 0, err
		}
		column = keys.column
		if keys.header.line != p.header.line {
			return 0, refuse(keys.header.line, "this row names the column %.80q, but is not the header of the numbers: give both columns by name", asked)
		}
	}
	if column < 0 || column >= len(first.cells) || column == p.column {
		return 0, refuse(0, "there must be two different columns, which count from 1; %s", p.describe())
	}
	return column, nil
}

func (p pairLayout) pair(r record) Pair {
	row := p.row(r)
	switch {
	case row.Kind == PassedOver:
		return Pair{Row: row}
	case p.twoCells && r.filled() > 2:
		return Pair{Row: Row{r.line, Misaligned, r.text, tooManyCells(r)}}
	case row.Kind == Value && slices.Equal(r.cells, p.header.cells):
		return Pair{Row: Row{r.line, PassedOver, trim(r.text), "the header again"}}
	case row.Kind != Value && row.Kind != Header:
		return Pair{Row: row}
	case row.Kind == Value && len(r.cells) > p.width && strings.Join(r.cells[p.width:], "") != "":
		// Even in the first column a number may have lost its end to the next cell.
		return Pair{Row: Row{r.line, Misaligned, r.text, fmt.Sprintf("the row has %d cells and the table %d, so its columns may have shifted", len(r.cells), p.width)}}
	case p.keyColumn >= len(r.cells) || r.cells[p.keyColumn] == "":
		return Pair{Row: Row{r.line, Misaligned, r.text, fmt.Sprintf("the row has nothing in column %d", p.keyColumn+1)}}
	}
	if row.Kind == Header {
		return Pair{row, r.cells[p.keyColumn], r.cells}
	}
	return Pair{Row: row, Key: p.key(r)}
}

func (p pairLayout) key(r record) string {
	unescape := doubledQuotes
	if r.backslashes {
		unescape = escapedQuotes
	}
	key := p.splitWith(r.text, r.backslashes, unescape).cells[p.keyColumn]
	if p.drawn {
		return strings.Trim(key, " ")
	}
	return strings.TrimPrefix(key, "\ufeff") // two files were joined here
}

var (
	doubledQuotes = strings.NewReplacer(`""`, `"`)
	escapedQuotes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)
