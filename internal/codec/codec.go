// Package codec is the binary encoding of commands, snapshots and peer frames.
//
// A type lists its fields once, in a function that takes a *Codec, and that one
// function both writes and reads them. The two directions cannot drift apart.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

// ErrMalformed means that the input is cut short, runs on, or holds an impossible value.
var ErrMalformed = errors.New("malformed data")

// A Codec either appends values to a buffer or reads them from one. After a
// failed read, all further reads give zero values.
type Codec struct {
	buf     []byte
	reading bool
	err     error
	stream  *stream // nil if buf is all that there is

	format  byte // decides which fields exist
	dropped bool // a value had no place in the format
}

// Append adds what fields lists to buf.
func Append(buf []byte, fields func(*Codec)) []byte {
	c := Codec{buf: buf}
	fields(&c)
	return c.buf
}

// Read fills what fields lists from data, all of which it must use.
func Read(data []byte, fields func(*Codec)) error {
	c := Codec{buf: data, reading: true}
	fields(&c)
	if c.err == nil && len(c.buf) > 0 {
		return ErrMalformed
	}
	return c.err
}

// Reading reports whether c reads rather than writes.
func (c *Codec) Reading() bool { return c.reading }

// SetFormat says which version of the encoding the fields that follow are in.
func (c *Codec) SetFormat(format byte) { c.format = format }

// Format returns what SetFormat was given.
func (c *Codec) Format() byte { return c.format }

// Since codes fields that exist only from a format on. An earlier format leaves
// them out, which loses nothing as long as they are zero; see Dropped.
func (c *Codec) Since(format byte, fields func()) {
	switch start := len(c.buf); {
	case c.format >= format:
		fields()
	case !c.reading:
		// Zero values, and no others, are written as zero bytes.
		stream := c.stream
		c.stream = nil // so that they stay in the buffer
		fields()
		c.dropped = c.dropped || len(bytes.Trim(c.buf[start:], "\x00")) > 0
		c.buf, c.stream = c.buf[:start], stream
	}
}

// Dropped reports whether Since has left out a value that is not zero.
func (c *Codec) Dropped() bool { return c.dropped }

// Failed reports whether a read, or a write to a stream, has failed.
func (c *Codec) Failed() bool { return c.err != nil }

// Fail ends a read with err, unless it has failed already.
func (c *Codec) Fail(err error) {
	if c.reading && c.err == nil {
		c.err, c.buf = err, nil
	}
}

// Require ends a read that has produced an impossible value.
func (c *Codec) Require(ok bool) {
	if !ok {
		c.Fail(ErrMalformed)
	}
}

// Uint codes an unsigned varint.
func (c *Codec) Uint(v *uint64) {
	if !c.reading {
		c.spill()
		c.buf = binary.AppendUvarint(c.buf, *v)
		return
	}
	if len(c.buf) < binary.MaxVarintLen64 {
		c.fill(binary.MaxVarintLen64)
	}
	value, n := binary.Uvarint(c.buf)
	*v = value
	c.Require(n > 0)
	c.take(max(n, 0))
}

// Int codes a signed varint.
func (c *Codec) Int(v *int64) {
	zigzag := uint64(*v<<1) ^ uint64(*v>>63)
	c.Uint(&zigzag)
	if c.reading {
		*v = int64(zigzag>>1) ^ -int64(zigzag&1)
	}
}

// Byte codes one byte.
func (c *Codec) Byte(v *byte) {
	if !c.reading {
		c.buf = append(c.buf, *v)
	} else if b := c.take(1); len(b) == 1 {
		*v = b[0]
	}
}

// Bool codes a truth value.
func (c *Codec) Bool(v *bool) {
	var b byte
	if *v {
		b = 1
	}
	c.Byte(&b)
	if c.reading {
		c.Require(b <= 1)
		*v = b == 1
	}
}

// Len codes the length n of what follows and returns it. A length beyond the
// rest of the input fails, but in a stream only once that ends. So allocate for
// what has been read, not for the length.
func (c *Codec) Len(n int) int {
	length := uint64(n)
	c.Uint(&length)
	if c.reading && length > uint64(len(c.buf)) && (c.stream == nil || length > math.MaxInt) {
		c.Fail(ErrMalformed)
		return 0
	}
	return int(length)
}

// String codes a string.
func (c *Codec) String(v *string) {
	if n := c.Len(len(*v)); c.reading {
		*v = string(c.take(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// Bytes codes a byte slice. What it reads is a copy.
func (c *Codec) Bytes(v *[]byte) {
	c.View(v)
	if c.reading {
		*v = bytes.Clone(*v)
	}
}

// View codes a byte slice. What it reads shares memory with the input. From a
// stream, it lasts only until the next field is read.
func (c *Codec) View(v *[]byte) {
	if n := c.Len(len(*v)); c.reading {
		*v = c.take(n)
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// Fixed codes bytes whose number both sides know, such as a key.
func (c *Codec) Fixed(v []byte) {
	if c.reading {
		copy(v, c.take(len(v)))
	} else {
		c.buf = append(c.buf, v...)
	}
}

// Slice codes a list, each element with the given function, which must use at least one byte.
func Slice[T any](c *Codec, list *[]T, element func(*Codec, *T)) {
	n := c.Len(len(*list))
	if !c.reading {
		for i := range *list {
			element(c, &(*list)[i])
		}
		return
	}
	*list = make([]T, 0, min(n, 1024))
	for i := 0; i < n && c.err == nil; i++ {
		var zero T
		*list = append(*list, zero)
		element(c, &(*list)[i])
	}
}

func (c *Codec) take(n int) []byte {
	if n > len(c.buf) {
		c.fill(n)
	}
	if n > len(c.buf) {
		c.Fail(ErrMalformed)
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}
