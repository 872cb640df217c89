package httpserver

import (
	"errors"
	"io"
)

// chunked is fasthttp's length for a body that states none.
const chunked = -1

// ErrBodyNotSent is what a handler reads while the client waits for "100 Continue".
// The handler should return. Its reply is dropped, and it is called again with the body.
var ErrBodyNotSent = errors.New("the client has not been asked for the body yet")

type unsentBody struct{ wanted bool }

func (b *unsentBody) Read([]byte) (int, error) {
	b.wanted = true
	return 0, ErrBodyNotSent
}

// A Body is that of the request under way. Unlike fasthttp's stream, it does not take
// a connection that closes early for the body's end.
type Body struct {
	stream io.Reader
	left   int // or chunked
	err    error
}

func (b *Body) reset(stream io.Reader, length int) {
	if length != chunked {
		length = max(length, 0)
	}
	*b = Body{stream: stream, left: length}
}

// Len returns how many bytes are still to be read, or -1 if the client has not said.
func (b *Body) Len() int { return b.left }

// Err returns the error that ended the reading early, if any.
func (b *Body) Err() error { return b.err }

func (b *Body) ended() bool { return b.left == 0 }

func (b *Body) Read(p []byte) (n int, err error) {
	switch {
	case b.err != nil:
		return 0, b.err
	case b.ended():
		return 0, io.EOF
	}
	n, err = b.stream.Read(p)
	if b.left != chunked {
		b.left -= n
	}
	switch {
	case err != io.EOF:
		b.err = err
	case b.left > 0:
		b.err = io.ErrUnexpectedEOF
	default:
		b.left = 0
		return n, io.EOF
	}
	return n, b.err
}
