package codec

import (
	"errors"
	"io"
	"slices"
)

// pieceSize is about how much of a stream a Codec holds at a time.
const pieceSize = 64 << 10

// WriteTo is Append for a stream. It returns how many bytes it has written.
func WriteTo(w io.Writer, fields func(*Codec)) (int64, error) {
	s := &stream{out: w}
	c := Codec{stream: s}
	fields(&c)
	c.flush()
	return s.written, c.err
}

// ReadFrom is Read for a stream, which must end where the fields do.
func ReadFrom(r io.Reader, fields func(*Codec)) error {
	c := Codec{stream: &stream{in: r}, reading: true}
	fields(&c)
	c.fill(1)
	c.Require(len(c.buf) == 0)
	return c.err
}

// Nested reads a byte slice of any size by handing it to read, which must use all of it.
func (c *Codec) Nested(read func(io.Reader) error) {
	if r := (&nested{c, c.Len(0)}); c.err == nil {
		if err := read(r); err != nil {
			c.Fail(err)
		}
		c.Require(r.left == 0)
	}
}

type nested struct {
	c    *Codec
	left int
}

func (r *nested) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.c.take(min(len(p), r.left, pieceSize)))
	r.left -= n
	return n, r.c.err
}

// A stream is where a Codec's buffer is emptied into, or filled from.
type stream struct {
	out     io.Writer
	written int64

	in     io.Reader // nil once it has ended
	window []byte    // the memory of the Codec's buffer
}

// spill passes on the buffer of a stream once it holds a piece.
func (c *Codec) spill() {
	if c.stream != nil && len(c.buf) >= pieceSize {
		c.flush()
	}
}

func (c *Codec) flush() {
	if c.err == nil {
		var n int
		n, c.err = c.stream.out.Write(c.buf)
		c.stream.written += int64(n)
	}
	c.buf = c.buf[:0]
}

// fill reads until the buffer holds n bytes or the stream ends. The buffer grows
// only as data arrives, so a damaged length cannot cause a huge allocation.
func (c *Codec) fill(n int) {
	s := c.stream
	if s == nil || s.in == nil || c.err != nil || len(c.buf) >= n {
		return
	}
	buf := append(s.window[:0], c.buf...)
	var err error
	for len(buf) < n && err == nil {
		buf = slices.Grow(buf, pieceSize)
		var got int
		got, err = s.in.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+got]
	}
	s.window, c.buf = buf, buf
	if errors.Is(err, io.EOF) {
		s.in = nil
	} else if err != nil {
		c.Fail(err)
	}
}
