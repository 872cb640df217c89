package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"testing"
)

type record struct {
	big    uint64
	signed []int64
	flag   bool
	text   string
	key    [2]byte
}

func (r *record) fields(c *Codec) {
	c.Uint(&r.big)
	Slice(c, &r.signed, (*Codec).Int)
	c.Bool(&r.flag)
	c.String(&r.text)
	c.Fixed(r.key[:])
}

// The bytes are spelled out because data directories hold them.
func TestTheEncodingNeverChanges(t *testing.T) {
	original := record{300, []int64{-1, 1, math.MinInt64}, true, "é", [2]byte{7, 8}}
	data := Append(nil, original.fields)
	if got, want := hex.EncodeToString(data), "ac02"+"03"+"0102ffffffffffffffffff01"+"01"+"02c3a9"+"0708"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var read record
	if err := Read(data, read.fields); err != nil || !reflect.DeepEqual(read, original) {
		t.Errorf("read %+v, %v", read, err)
	}

	damaged := [][]byte{append(data, 0), {0, 0xff, 0xff, 0xff, 0xff, 0x0f}, {0, 0, 2, 0, 0, 0}, binary.AppendUvarint([]byte{0, 0, 0}, 1<<62)}
	for length := range len(data) {
		damaged = append(damaged, data[:length])
	}
	for _, data := range damaged {
		if err := Read(data, new(record).fields); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x: %v", data, err)
		}
		if err := ReadFrom(bytes.NewReader(data), new(record).fields); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x as a stream: %v", data, err)
		}
	}
}

func TestAnEarlierFormatLeavesALaterFieldOutAndSaysIfThatLosesIt(t *testing.T) {
	for _, c := range []struct {
		format  byte
		later   string
		want    string
		dropped bool
	}{{1, "", "\x07", false}, {1, "\x00", "\x07", true}, {2, "", "\x07\x00", false}, {2, "x", "\x07\x01x", false}} {
		first, later, dropped := byte(7), c.later, false
		fields := func(codec *Codec) {
			codec.SetFormat(c.format)
			codec.Byte(&first)
			codec.Since(2, func() { codec.String(&later) })
			dropped = codec.Dropped()
		}
		data := Append(nil, fields)
		if string(data) != c.want || dropped != c.dropped {
			t.Errorf("%+v gave %q, dropped %t", c, data, dropped)
		}
		later = ""
		if err := Read(data, fields); err != nil || (later == c.later) == c.dropped {
			t.Errorf("%+v was read as %q: %v", c, later, err)
		}
	}
}
