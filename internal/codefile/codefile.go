// Package codefile reads a list of codes as people and spreadsheets save it:
// one a line, or one column of a CSV or TSV file, in UTF-8, UTF-16 or a
// one-byte encoding.
//
// A code that is dropped here may be issued a second time, whereas a word too
// many is harmless. So no row is passed over in silence unless it is blank, or
// is the header that the caller named, or lies above that header.
package codefile

import (
	"errors"
	"fmt"
	"io"
)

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

// A Row is one row of the file. Whether its Code is well formed is for the caller to judge.
type Row struct {
	Line    int
	Code    string
	Problem string // why the row yields no code, if it does not
	// Harmless says that the row surely holds no code, as a row of totals does:
	// its cells line up with the header's, and the one for the code is empty.
	Harmless bool
}

// Read calls visit for each row of file, and stops at visit's first error.
// column is a header's name, a number from 1, or empty for a file of one
// column. A fault in the file is an [*Error]; any other comes from file or visit.
func Read(file io.Reader, column string, visit func(Row) error) error {
	text, head, err := decode(file)
	if err != nil {
		return err
	}
	layout, err := findLayout(head, column)
	if err != nil {
		return err
	}
	rows := newRows(text, layout.separator)
	for first := true; ; first = false {
		switch err := rows.next(); {
		case errors.Is(err, io.EOF) && first:
			return &Error{Problem: "the file is empty; send the codes as the body, as with curl --data-binary @FILE"}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case rows.line <= layout.skipLines:
			continue
		}
		if err := visit(layout.pick(rows)); err != nil {
			return err
		}
	}
}

// pick takes the code out of the current row.
func (l layout) pick(r *rows) Row {
	last := len(r.cells) - 1
	for len(r.cells[last]) == 0 {
		last--
	}
	row := Row{Line: r.line}
	switch {
	case l.column == onlyColumn && r.filled() > 1:
		row.Code, row.Problem = string(r.text), "the row has several columns, and no column was given"
	case l.column == onlyColumn:
		row.Code = string(r.cells[last])
	case l.column > last || len(r.cells[l.column]) == 0:
		row.Problem = fmt.Sprintf("the row has nothing in column %d", l.column+1)
		row.Harmless = l.hasHeader && len(r.cells) == l.width
	default:
		row.Code = string(r.cells[l.column])
		if (l.column > 0 || l.shortHeader) && last >= l.width {
			// An unquoted separator further left may have pushed another cell into the column.
			row.Problem = fmt.Sprintf("the row has %d cells and the table %d, so its columns may have shifted", last+1, l.width)
		}
	}
	return row
}
