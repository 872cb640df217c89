package codefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode"

	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headBytes is how much of a file decides its encoding, separator and columns.
const headBytes = 64 << 10

// decode returns file as UTF-8, and its first headBytes. Text in a one-byte
// encoding passes through unchanged, which is enough: codes are ASCII.
func decode(file io.Reader) (text io.Reader, head []byte, err error) {
	text, head, err = peek(file)
	if err != nil {
		return nil, nil, err
	}
	for _, kind := range [][2]string{
		{"PK\x03\x04", "a workbook or a zip archive: save the sheet as CSV"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook: save the sheet as CSV"},
		{"\x1f\x8b", "compressed with gzip: unpack it"},
	} {
		if bytes.HasPrefix(head, []byte(kind[0])) {
			return nil, nil, &Error{Problem: "the file is " + kind[1] + " and import that"}
		}
	}
	if order, ok := utf16Order(head); ok {
		text, head, err = peek(transform.NewReader(text, utf16.UTF16(order, utf16.UseBOM).NewDecoder()))
		if err != nil {
			return nil, nil, err
		}
	}
	if bytes.IndexByte(bytes.TrimRight(head, "\x00"), 0) >= 0 {
		return nil, nil, &Error{Problem: "the file is not text: save it as CSV in UTF-8 or UTF-16"}
	}
	if rest, ok := bytes.CutPrefix(head, []byte("\ufeff")); ok {
		_, err = io.CopyN(io.Discard, text, int64(len(head)-len(rest)))
		head = rest
	}
	return text, head, err
}

// peek returns the start of r, and a reader of all of r.
func peek(r io.Reader) (io.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	return buffered, bytes.Clone(head), nil
}

// utf16Order recognises UTF-16 by its byte order mark, or else by the zero
// that stands beside every ASCII character.
func utf16Order(head []byte) (utf16.Endianness, bool) {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")), zeros[1] > len(head)/4:
		return utf16.LittleEndian, true
	case bytes.HasPrefix(head, []byte("\xfe\xff")), zeros[0] > len(head)/4:
		return utf16.BigEndian, true
	}
	return utf16.LittleEndian, false
}

// trim strips what a person cannot see around a cell.
func trim(cell []byte) []byte {
	if n := len(cell); n > 0 && cell[0]-'!' <= '~'-'!' && cell[n-1]-'!' <= '~'-'!' {
		return cell
	}
	return bytes.TrimFunc(cell, func(c rune) bool {
		return unicode.IsSpace(c) || unicode.In(c, unicode.Cc, unicode.Cf)
	})
}
