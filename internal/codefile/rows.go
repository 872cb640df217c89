package codefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxRowBytes bounds a row, with all the lines that its quoted cells span.
const maxRowBytes = 1 << 20

// rows splits text into rows of cells.
//
// encoding/csv does not fit. Strict, it refuses a whole export for one stray
// quote in a column that nobody asked for; lazy, it lets an unclosed quote
// swallow the rows below, whose codes would then be issued again.
type rows struct {
	lines     *bufio.Scanner
	separator byte
	linesRead int

	line  int      // where the current row starts, from 1
	cells [][]byte // the current row's, trimmed; valid until the next
	text  []byte   // the current row
}

func newRows(text io.Reader, separator byte) *rows {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, headBytes), maxRowBytes)
	lines.Split(scanLine)
	return &rows{lines: lines, separator: separator}
}

// scanLine ends a line at LF, CRLF or a lone CR.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	for i, c := range data {
		switch {
		case c != '\r' && c != '\n':
		case c == '\r' && i+1 == len(data) && !atEOF:
			return 0, nil, nil // an LF may follow
		case c == '\r' && i+1 < len(data) && data[i+1] == '\n':
			return i + 2, data[:i], nil
		default:
			return i + 1, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// next moves to the next row that is not blank. It returns io.EOF after the last.
func (r *rows) next() error {
	for {
		r.line, r.text, r.cells = r.linesRead+1, r.text[:0], r.cells[:0]
		if err := r.appendLine(); err != nil {
			return err
		}
		for start := 0; start <= len(r.text); {
			cell, end, err := r.cell(start)
			if err != nil {
				return err
			}
			r.cells, start = append(r.cells, trim(cell)), end+1
		}
		if r.filled() > 0 {
			return nil
		}
	}
}

// filled counts the cells of the current row that hold something.
func (r *rows) filled() (n int) {
	for _, cell := range r.cells {
		if len(cell) > 0 {
			n++
		}
	}
	return n
}

func (r *rows) appendLine() error {
	more := r.lines.Scan()
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong), len(r.text) > maxRowBytes:
		return &Error{r.line, fmt.Sprintf("the row is longer than %d bytes: put each code on a line of its own, and close every quote", maxRowBytes)}
	case err != nil:
		// The line may be cut short, and half a code is another code.
		return err
	case !more:
		return io.EOF
	}
	r.linesRead++
	r.text = append(r.text, r.lines.Bytes()...)
	return nil
}

// cell returns the cell that begins at start, and where it ends. A doubled
// quote stays doubled, since no code contains one.
func (r *rows) cell(start int) (cell []byte, end int, err error) {
	end = r.endOfCell(start)
	// ="007" is how an export keeps a spreadsheet from dropping the zeros.
	if !bytes.HasPrefix(bytes.TrimPrefix(trim(r.text[start:end]), []byte("=")), []byte(`"`)) {
		return r.text[start:end], end, nil
	}
	open := start + bytes.IndexByte(r.text[start:], '"')
	firstLine := r.linesRead
	closing, err := r.closingQuote(open + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	if err == nil {
		if after := r.endOfCell(closing + 1); len(trim(r.text[closing+1:after])) == 0 {
			return r.text[open+1 : closing], after, nil
		}
		if r.linesRead == firstLine {
			// "Best" of the year: the quotes are part of the text.
			return r.text[start:end], end, nil
		}
	}
	return nil, 0, &Error{firstLine, "a cell opens with a quote that is never closed: close or remove it"}
}

func (r *rows) endOfCell(from int) int {
	if i := bytes.IndexByte(r.text[from:], r.separator); i >= 0 {
		return from + i
	}
	return len(r.text)
}

// closingQuote finds the first quote that is not doubled, reading more lines as needed.
func (r *rows) closingQuote(from int) (int, error) {
	for {
		i := bytes.IndexByte(r.text[from:], '"')
		switch {
		case i < 0:
			r.text = append(r.text, '\n')
			from = len(r.text)
			if err := r.appendLine(); err != nil {
				return 0, err
			}
		case from+i+1 < len(r.text) && r.text[from+i+1] == '"':
			from += i + 2
		default:
			return from + i, nil
		}
	}
}
