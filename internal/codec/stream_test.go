package codec

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(piece []byte) (int, error) { return f(piece) }

func largeRecord() *record {
	r := &record{big: 1, text: strings.Repeat("x", pieceSize/2)}
	for i := range int64(2 * pieceSize) {
		r.signed = append(r.signed, i*i)
	}
	return r
}

func TestAStreamHasTheSameBytesInSmallPieces(t *testing.T) {
	original := largeRecord()
	fields := func(c *Codec) {
		c.Since(2, func() { largeRecord().fields(c) }) // which format 0 leaves out
		original.fields(c)
	}
	var streamed []byte
	size, err := WriteTo(writerFunc(func(piece []byte) (int, error) {
		if len(piece) > 2*pieceSize {
			t.Errorf("a piece has %d bytes", len(piece))
		}
		streamed = append(streamed, piece...)
		return len(piece), nil
	}), fields)
	if err != nil || size != int64(len(streamed)) || !bytes.Equal(streamed, Append(nil, original.fields)) {
		t.Fatalf("wrote %d bytes and counted %d: %v", len(streamed), size, err)
	}
	for _, wrap := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader} {
		var read record
		if err := ReadFrom(wrap(bytes.NewReader(streamed)), read.fields); err != nil || !reflect.DeepEqual(&read, original) {
			t.Errorf("the record changed on its way: %v", err)
		}
	}
}

func TestAStreamPassesOnItsFirstError(t *testing.T) {
	broken, writes := errors.New("broken"), 0
	_, err := WriteTo(writerFunc(func([]byte) (int, error) { writes++; return 0, broken }), largeRecord().fields)
	if !errors.Is(err, broken) || writes != 1 {
		t.Errorf("after %d writes: %v", writes, err)
	}
	data := Append(nil, largeRecord().fields)
	for _, length := range []int{0, pieceSize, len(data)} {
		if err := ReadFrom(io.MultiReader(bytes.NewReader(data[:length]), iotest.ErrReader(broken)), new(record).fields); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: %v", length, err)
		}
	}
}
