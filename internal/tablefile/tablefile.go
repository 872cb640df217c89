// Package tablefile reads one column, or a pair of them, of a file as people,
// spreadsheets and databases save it: a value a line, CSV or TSV.
//
// It is for callers that must not lose a value. Every row that is not blank is
// reported. A file that can be read in two ways, of which one finds a value that
// the other does not, is refused with the name of the option that settles it.
package tablefile

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/usertext"
)

// Options say how to read a file.
type Options struct {
	Column    string // a header's name, a number from 1, or empty for a file of one column
	Separator string // one character, or empty to find it
	Quotes    *bool  // whether " quotes a cell; if nil it does, unless that may hide a value
	// IsValue says whether a cell looks like what the column holds. It tells the
	// table's rows from titles and prose; to judge each Row.Value is up to the caller.
	IsValue func(cell string) bool
}

// A Kind says what a row is.
type Kind int

const (
	Value      Kind = iota // it has something in the column
	Empty                  // it lines up with the header and has nothing in the column, as a row of totals
	Misaligned             // it has too few cells or too many to tell which is the column's
	Header                 // it names the column
	PassedOver             // it is no part of the table: a title, or a rule line
)

// A Row is one row of the file.
type Row struct {
	Line   int // from 1
	Kind   Kind
	Value  string // the column's cell, or the whole text of a row that is no row of the table
	Detail string // why it has no value
}

// An Error says why a file cannot be read at all, and what to do about it.
type Error struct {
	Line    int // from 1; 0 if it concerns the whole file
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Problem
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Problem)
}

func refuse(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Read calls visit for each row of file, and stops at visit's first error. A
// fault in the file is an [*Error]; any other comes from file or visit.
// A row's strings share megabytes of memory, so clone those that are kept for long.
func Read(file io.Reader, options Options, visit func(Row) error) error {
	w, err := open(file)
	if err != nil {
		return err
	}
	l, err := findLayout(w.text, options)
	if err != nil {
		return err
	}
	if err := l.checkNoList(); err != nil {
		return err
	}
	return l.read(w, func(r record) error { return visit(l.row(r)) })
}

// read calls visit for each record that is not blank.
func (l layout) read(w *window, visit func(record) error) error {
	for line := 1; w.text != ""; {
		size := 0
		for r := range l.records(w.text, line, w.limit) {
			size, line = size+r.size, line+r.lines
			if err := l.check(r); err != nil {
				return err
			}
			if r.filled() == 0 {
				continue
			}
			if err := visit(r); err != nil {
				return err
			}
		}
		if err := w.advance(size); err != nil {
			return err
		}
	}
	return nil
}

// check refuses a record that may be other rows than it seems.
func (l layout) check(r record) error {
	switch moved := l.movedColumn(r); {
	case len(r.text) > maxRowBytes:
		return refuse(r.line, "the row is longer than %d bytes: put each row on a line of its own, and close every quote or set quotes=false", maxRowBytes)
	case hasZeroBytes(r.text):
		return refuse(r.line, "the row %v", usertext.ErrZeroBytes)
	case r.unclosed:
		return refuse(r.line, `a cell opens with a quote that is never closed: close it, or set quotes=false if " is ordinary text in this file`)
	case moved >= 0:
		return refuse(r.line, "this row looks like a second header, with %.80q in column %d: import each table on its own, or give column as a number if the row is data", r.cells[moved], moved+1)
	case l.Quotes != nil, !strings.Contains(r.text, `"`), r.lines == 1 && (len(r.cells) >= l.width || r.line < l.header.line):
		return nil
	}
	// Some exports quote nothing. Two stray quotes in one of those look like a cell, and hide all that lies between.
	claimed, narrowest := l.row(r).Value, min(l.leastWidth, len(r.cells))
	lines := slices.Collect(dialect{separators: l.separators}.records(r.text, r.line, len(r.text)))
	// Its rows may have extra cells, as it quotes no separator either. Beside a short line, such a line is rather prose.
	prose := l.column > 0 && slices.ContainsFunc(lines, func(line record) bool { return line.filled() > 0 && len(line.cells) < narrowest })
	for _, line := range lines {
		couldBeRow := len(line.cells) >= narrowest && (len(line.cells) <= l.width || !prose)
		if value := l.cell(line); couldBeRow && value != claimed && l.IsValue(value) {
			return refuseQuotes(line.line, value)
		}
	}
	return nil
}

func refuseQuotes(line int, value string) error {
	return refuse(line, `%.80q is in the column, unless quotes on this line or above it enclose a cell: set quotes=false if " is ordinary text in this file, or quotes=true if it quotes cells`, value)
}

// row says what a record is.
func (l layout) row(r record) Row {
	value, extra := l.cell(r), len(r.cells)-l.usualWidth
	switch {
	case r.line < l.header.line:
		return Row{r.line, PassedOver, trim(r.text), "above the header"}
	case r.line == l.header.line:
		return Row{r.line, Header, value, ""}
	case r.line == 1 && namedSeparator(r.text) != "":
		return Row{r.line, PassedOver, r.text, "it names the separator"}
	case isRule(r.text) && !l.IsValue(value):
		return Row{r.line, PassedOver, trim(r.text), "a rule line or a count of rows"}
	case l.column == onlyColumn && value == "":
		return Row{r.line, Misaligned, r.text, "the row has several columns, and no column was given"}
	case value == "" && l.header.line > 0 && len(r.cells) == l.width:
		return Row{r.line, Empty, "", fmt.Sprintf("the row has nothing in column %d", l.column+1)}
	case value == "":
		return Row{r.line, Misaligned, "", fmt.Sprintf("the row has nothing in column %d", l.column+1)}
	case (l.column > 0 || l.usualWidth > l.width) && len(r.cells) > l.width && strings.Join(r.cells[l.width:], "") != "",
		l.column > 0 && extra > 0 && slices.ContainsFunc(r.cells[l.column+1:][:extra], l.IsValue):
		// An unquoted separator further left may have pushed another cell into the column.
		// If the extra cells are empty, they may be the table's last, so look where the value would be.
		return Row{r.line, Misaligned, value, fmt.Sprintf("the row has %d cells and the table %d, so its columns may have shifted", len(r.cells), l.width)}
	}
	return Row{r.line, Value, value, ""}
}

// cell returns what r has in the column.
func (l layout) cell(r record) string {
	switch {
	case l.column == onlyColumn && r.filled() == 1:
		return strings.Join(r.cells, "")
	case l.column == onlyColumn || l.column >= len(r.cells):
		return ""
	}
	return r.cells[l.column]
}

var rowCount = regexp.MustCompile(`^\(\d+ [\pL ]+\)$`)

// isRule recognises what a database's shell draws around a table: ----+---- and (4 rows).
func isRule(line string) bool {
	return strings.Contains(line, "--") && strings.Trim(line, "-+=: "+separators) == "" ||
		strings.HasPrefix(line, "(") && rowCount.MatchString(line)
}
