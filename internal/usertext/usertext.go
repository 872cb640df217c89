// Package usertext turns the bytes that users save or send into UTF-8.
//
// A byte order mark names the encoding, and is dropped. Bytes without one pass through unchanged.
package usertext

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrZeroBytes completes a sentence that starts with what was read, such as "the file".
var ErrZeroBytes = errors.New("has zero bytes, so it is UTF-16 without a byte order mark, or not text: save it as UTF-8")

// Decode returns data as UTF-8, or ErrZeroBytes.
func Decode(data []byte) ([]byte, error) {
	text, _, _ := transform.Bytes(Decoder(), data) // what cannot be decoded is replaced, and is no error
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrZeroBytes
	}
	return text, nil
}

// Decoder returns the decoder for a stream. To refuse zero bytes is up to the caller.
func Decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }
