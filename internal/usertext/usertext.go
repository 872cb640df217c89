// Package usertext turns the bytes that users save or send into UTF-8.
//
// A byte order mark names the encoding, and is dropped. Bytes without one pass
// through unchanged, unless they are plainly UTF-16.
package usertext

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(Decoder(data), data) // what cannot be decoded is replaced, and is no error
	return text
}

// Decoder returns the decoder for a stream that starts with head.
func Decoder(head []byte) transform.Transformer {
	// UTF-16 without a mark shows in the zero beside every ASCII character.
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	var unmarked transform.Transformer = transform.Nop
	switch {
	case zeros[1] > len(head)/4:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case zeros[0] > len(head)/4:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return unicode.BOMOverride(unmarked)
}
