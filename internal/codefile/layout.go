package codefile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// A layout says where a file keeps its codes.
type layout struct {
	separator byte
	column    int // from 0, or onlyColumn
	skipLines int // the header and all above it
	width     int // the header's cells, or without one those of most rows
	hasHeader bool
	// shortHeader says that most rows are wider than the header, as when R saves row numbers.
	shortHeader bool
}

// onlyColumn stands for whichever cell of a row is filled.
const onlyColumn = -1

// A sample is the head of a file as one separator splits it.
type sample struct {
	separator byte
	rows      []sampleRow
	width     int // the commonest number of cells in a row
	agreeing  int // how many rows have that many
}

type sampleRow struct {
	lastLine int
	cells    []string
	filled   int
}

// findLayout reads the head of a file to find the column that the user means.
func findLayout(head []byte, column string) (layout, error) {
	samples, skipLines := sampleAll(head)
	best := samples[0]
	column = string(trim([]byte(column)))
	if len(best.rows) == 0 {
		return layout{separator: best.separator, column: onlyColumn, skipLines: skipLines}, nil
	}
	if column == "" {
		several := 0
		for _, row := range best.rows {
			if row.filled > 1 {
				several++
			}
		}
		if 2*several >= len(best.rows) {
			return layout{}, &Error{Problem: "the file has several columns: give column, a header's name or a number from 1; " + best.describe()}
		}
		return layout{separator: best.separator, column: onlyColumn, skipLines: skipLines}, nil
	}
	if number, err := strconv.Atoi(column); err == nil {
		if number < 1 || !slices.ContainsFunc(best.rows, func(row sampleRow) bool { return len(row.cells) >= number }) {
			return layout{}, &Error{Problem: fmt.Sprintf("there is no column %d: columns count from 1; %s", number, best.describe())}
		}
		return layout{separator: best.separator, column: number - 1, skipLines: skipLines, width: max(best.width, number)}, nil
	}
	for _, s := range samples {
		if found, ok, err := s.findHeader(column); ok {
			return found, err
		}
	}
	return layout{}, &Error{Problem: fmt.Sprintf("no header names the column %.80q: give a header's name or a number from 1; %s", column, best.describe())}
}

// sampleAll tries each separator on head, and returns the likeliest first.
func sampleAll(head []byte) (samples []sample, skipLines int) {
	separators := []byte("\t;,|")
	// Excel's way to name the separator is a first line such as sep=;
	if _, line, _ := scanLine(head, true); len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep=")) {
		separators, skipLines = line[4:], 1
	}
	for _, separator := range separators {
		s := sample{separator: separator}
		widths := map[int]int{}
		// An error here may only mean that the head ends inside a row. A real one recurs when the file is read.
		for r := newRows(bytes.NewReader(head), separator); r.next() == nil; {
			if r.line <= skipLines {
				continue
			}
			row := sampleRow{lastLine: r.linesRead, filled: r.filled()}
			for _, cell := range r.cells {
				row.cells = append(row.cells, readable(cell))
			}
			s.rows = append(s.rows, row)
			width := len(row.cells)
			if widths[width]++; width > 1 && widths[width] >= s.agreeing {
				s.width, s.agreeing = width, widths[width]
			}
		}
		samples = append(samples, s)
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(b.agreeing, a.agreeing) })
	return samples, skipLines
}

// findHeader looks for the first row with a cell that reads name.
func (s sample) findHeader(name string) (found layout, ok bool, err error) {
	name = norm.NFC.String(name)
	isTable := 2*s.agreeing > len(s.rows)
	for i, row := range s.rows {
		columns := matching(row.cells, func(cell string) bool { return cell == name })
		if len(columns) == 0 {
			columns = matching(row.cells, func(cell string) bool { return strings.EqualFold(cell, name) })
		}
		// Alone above a table, the name is a title that happens to read the same.
		// After an empty cell it is a header, whose column of row numbers has no name.
		isTitle := row.filled == 1 && row.cells[0] != "" && i+1 < len(s.rows) && s.rows[i+1].filled > 1 && isTable
		if len(columns) == 0 || isTitle {
			continue
		}
		if len(columns) > 1 {
			err = &Error{row.lastLine, fmt.Sprintf("columns %d and %d are both named %.80q: give column as a number", columns[0]+1, columns[1]+1, name)}
		}
		return layout{
			separator: s.separator, column: columns[0], skipLines: row.lastLine, width: len(row.cells),
			hasHeader: true, shortHeader: isTable && s.width > len(row.cells),
		}, true, err
	}
	return layout{}, false, nil
}

func matching(cells []string, match func(string) bool) (columns []int) {
	for i, cell := range cells {
		if match(cell) {
			columns = append(columns, i)
		}
	}
	return columns
}

// describe shows the row that is likeliest to be the header, so that the user can choose from it.
func (s sample) describe() string {
	row := s.rows[max(0, slices.IndexFunc(s.rows, func(row sampleRow) bool { return row.filled > 1 && len(row.cells) == s.width }))]
	return fmt.Sprintf("line %d has %.40q", row.lastLine, row.cells[:min(len(row.cells), 20)])
}

// readable returns a cell as the user would type it. What is not UTF-8 most often comes from Excel on Windows.
func readable(cell []byte) string {
	if !utf8.Valid(cell) {
		cell, _ = charmap.Windows1252.NewDecoder().Bytes(cell) // it maps every byte
	}
	return norm.NFC.String(string(trim(cell)))
}
