package tablefile

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/transform"

	"github.com/ticketd/ticketd/internal/usertext"
)

const (
	// headBytes is how much of a file decides its separator and columns.
	headBytes = 64 << 10
	// maxRowBytes bounds a row, with all the lines that its quoted cells span.
	maxRowBytes = 1 << 20
)

// A window is the part of a file that is in memory, as text.
type window struct {
	source io.Reader
	text   string
	limit  int // a row that starts before it lies in text whole, or is too long
}

// open returns a window on the start of file.
func open(file io.Reader) (*window, error) {
	buffered := bufio.NewReaderSize(file, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for signature, kind := range map[string]string{
		"PK\x03\x04":       "a workbook or a zip archive: save the sheet as CSV",
		"\xd0\xcf\x11\xe0": "an Excel workbook: save the sheet as CSV",
		"\x1f\x8b":         "compressed with gzip: unpack it",
	} {
		if strings.HasPrefix(string(head), signature) {
			return nil, refuse(0, "the file is %s and import that", kind)
		}
	}
	w := &window{source: transform.NewReader(buffered, usertext.Decoder())}
	if err := w.advance(0); err != nil {
		return nil, err
	}
	if hasZeroBytes(w.text[:min(len(w.text), headBytes)]) {
		return nil, refuse(0, "the file %v", usertext.ErrZeroBytes)
	}
	return w, nil
}

// hasZeroBytes allows for those that pad a file's end.
func hasZeroBytes(text string) bool { return strings.Contains(strings.TrimRight(text, "\x00"), "\x00") }

// advance drops the first n bytes and reads more. At the end of the file, text is empty.
func (w *window) advance(n int) error {
	const size = 2 * maxRowBytes
	var text strings.Builder
	text.Grow(len(w.text))
	text.WriteString(w.text[n:])
	_, err := io.CopyN(&text, w.source, int64(size-text.Len()))
	w.text, w.limit = text.String(), size-maxRowBytes-len("\r\n")
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
