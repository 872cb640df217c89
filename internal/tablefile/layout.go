package tablefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A layout is one way to read a file: how it splits, and where the column is.
type layout struct {
	Options
	dialect
	head   []record
	header record // zero if there is none

	column     int // from 0, onlyColumn or noColumn
	width      int // the header's cells, or without one those of most rows
	usualWidth int // of most rows, if they agree; more than the header's when R saves row numbers
	leastWidth int // the header's cells, or without one those of the narrowest row that has several
}

const (
	onlyColumn = -1 // whichever cell of a row is filled
	noColumn   = -2 // split this way, the file does not have the column that was asked for
)

// newLayout looks for the column in the head of text. The error says why that
// failed, or why the column that was found cannot be trusted.
func newLayout(text string, d dialect, options Options) (layout, error) {
	l := layout{Options: options, dialect: d, head: d.head(text), column: noColumn}
	if len(l.head) == 0 {
		return l, refuse(0, "the file is empty; send it as the body, as with curl --data-binary @FILE")
	}
	var widths []int
	for _, r := range l.head {
		widths = append(widths, len(r.cells))
		if len(r.cells) > 1 && (l.leastWidth == 0 || len(r.cells) < l.leastWidth) {
			l.leastWidth = len(r.cells)
		}
	}
	width, agreeing := commonest(widths)
	l.width = width
	if 2*agreeing > len(l.head) {
		l.usualWidth = width
	}

	name := norm.NFC.String(trim(options.Column))
	number, notNumber := strconv.Atoi(name)
	switch {
	case name == "" && 2*count(l.head, func(r record) bool { return r.filled() > 1 }) >= len(l.head):
		return l, refuse(0, "the file has several columns: give column, a header's name or a number from 1; %s", l.describe())
	case name == "":
		l.column = onlyColumn
	case notNumber != nil:
		return l.findHeader(name)
	case number < 1 || number > slices.Max(widths):
		return l, refuse(0, "there is no column %d: columns count from 1; %s", number, l.describe())
	default:
		l.column, l.width, l.usualWidth = number-1, max(width, number), max(width, number)
	}
	return l, nil
}

// head returns the rows that start in the first headBytes of text.
func (d dialect) head(text string) (rows []record) {
	size := 0
	for r := range d.records(text, 1, maxRowBytes) {
		if r.filled() > 0 && namedSeparator(r.text) == "" {
			rows = append(rows, r)
		}
		size += r.size
		if size >= headBytes && len(rows) > 0 {
			break
		}
	}
	return rows
}

// commonest returns the width that most rows of several cells have, and how many have it.
func commonest(widths []int) (width, agreeing int) {
	rows := map[int]int{}
	for _, w := range widths {
		rows[w]++
		if w > 1 && rows[w] >= agreeing {
			width, agreeing = w, rows[w]
		}
	}
	return width, agreeing
}

func count[T record | string | int](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// findHeader takes the first row with a cell that reads name for the header.
func (l layout) findHeader(name string) (layout, error) {
	for i, r := range l.head {
		columns := matching(r.cells, func(cell string) bool { return cell == name })
		if len(columns) == 0 {
			columns = matching(r.cells, func(cell string) bool { return strings.EqualFold(cell, name) })
		}
		// Alone above a table, the name is a title that happens to read the same.
		// After an empty cell it is a header, whose column of row numbers has no name.
		isTitle := r.filled() == 1 && r.cells[0] != "" && i+1 < len(l.head) && l.head[i+1].filled() > 1 && l.usualWidth > 0
		if len(columns) == 0 || isTitle {
			continue
		}
		l.column, l.header = columns[0], r
		if len(columns) > 1 {
			return l, refuse(r.line, "columns %d and %d are both named %.80q: give column as a number", columns[0]+1, columns[1]+1, name)
		}
		if j := slices.IndexFunc(l.head[:i], func(above record) bool { return l.isNoTitle(above, r) }); j >= 0 {
			return l, refuse(l.head[j].line, "this row is as wide as the table, so it is no title, and the %.80q on line %d may be no header: "+
				"give column as a name in the first row or as a number, or remove the rows above the header; line %d has %.40q",
				name, r.line, l.head[j].line, firstCells(l.head[j]))
		}
		l.width, l.leastWidth, l.usualWidth = len(r.cells), len(r.cells), max(l.usualWidth, len(r.cells))
		return l, nil
	}
	if !utf8.ValidString(l.head[0].text) {
		return l, refuse(l.head[0].line, "no header names the column %.80q, and this row is not in UTF-8: "+
			"save the file as UTF-8, or give the column as a number", name)
	}
	return l, refuse(0, "no header names the column %.80q: give a header's name or a number from 1; %s", name, l.describe())
}

// isNoTitle reports whether a row above the header is as wide as the table. A
// spreadsheet pads its titles with empty cells, so the row must also be as full
// as the header, or have a value in the column and something beside it.
func (l layout) isNoTitle(above, header record) bool {
	if len(above.cells) != len(header.cells) && len(above.cells) != l.usualWidth {
		return false
	}
	if l.IsValue(l.cell(above)) {
		return above.filled() >= min(2, header.filled())
	}
	return above.filled() >= max(2, header.filled())
}

// movedColumn returns where r has the column's name, if r looks like the header of another
// export that was appended to the file and has the column elsewhere. Otherwise it returns -1.
func (l layout) movedColumn(r record) int {
	if l.header.line == 0 || r.line <= l.header.line {
		return -1
	}
	isName := func(cell string) bool { return strings.EqualFold(cell, l.cell(l.header)) }
	isData := func(cell string) bool {
		return strings.ContainsAny(cell, "0123456789/@") && !slices.Contains(l.header.cells, cell)
	}
	column := slices.IndexFunc(r.cells, isName)
	if column < 0 || isName(l.cell(r)) || slices.ContainsFunc(r.cells, isData) {
		return -1
	}
	return column
}

// rows returns the head without its rule lines.
func (l layout) rows() []record {
	return slices.DeleteFunc(slices.Clone(l.head), func(r record) bool { return isRule(r.text) })
}

// checkNoList refuses one row with no header, if it has more values after the column's.
// That is how redis-cli --csv prints a whole set.
func (l layout) checkNoList() error {
	rows := l.rows()
	if l.header.line > 0 || l.column < 0 || len(rows) != 1 || l.column >= len(rows[0].cells) {
		return nil
	}
	if slices.ContainsFunc(rows[0].cells[l.column+1:], l.IsValue) {
		return refuseList(rows[0])
	}
	return nil
}

func refuseList(r record) error {
	return refuse(r.line, "this row has %d cells and no header, so it may be a list, of which only the first would be read: "+
		"put each item on a line of its own, or add a header and give the columns by name", r.filled())
}

func matching(cells []string, match func(string) bool) (columns []int) {
	for i, cell := range cells {
		if match(norm.NFC.String(cell)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// describe shows the row that is likeliest to be the header, so that the user can choose from it.
func (l layout) describe() string {
	r := l.head[max(0, slices.IndexFunc(l.head, func(r record) bool { return r.filled() > 1 && len(r.cells) == l.width }))]
	return fmt.Sprintf("line %d has %.40q (if those are not its cells, set separator or quotes)", r.line, firstCells(r))
}

func firstCells(r record) []string { return r.cells[:min(len(r.cells), 20)] }
