package formats

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/ticketd/ticketd/id/snowflake"
)

// TimeFormat is RFC 3339 with milliseconds, the precision of every ID here.
const TimeFormat = "2006-01-02T15:04:05.000Z07:00"

// Decoded is what an ID says about itself, in the shape of the API's reply.
type Decoded struct {
	ID     string           `json:"id"` // in its usual spelling
	Format string           `json:"format"`
	Prefix string           `json:"prefix,omitempty"` // of a TypeID
	UUID   string           `json:"uuid,omitempty"`   // that a TypeID holds
	Time   string           `json:"time,omitempty"`
	UnixMS *int64           `json:"unix_ms,omitempty"` // nil if the format holds no time
	Fields map[string]int64 `json:"fields"`
}

func (d Decoded) at(t time.Time) Decoded {
	d.Time, d.UnixMS = t.UTC().Format(TimeFormat), new(t.UnixMilli())
	return d
}

// Decode recognises a UUID, a ULID, a TypeID or an ObjectID by its shape, in any
// letter case. A TypeID with no prefix passes for a ULID, which has the same time.
// If any of layout, epoch and tick is given, value is a snowflake.
func Decode(value, layout, epoch, tick string) (Decoded, error) {
	value = unwrap(value)
	if layout != "" || epoch != "" || tick != "" {
		l, err := snowflake.ParseLayout(layout, epoch, tick)
		err = cmp.Or(err, CheckEpoch(epoch))
		if err != nil {
			return Decoded{}, err
		}
		return DecodeSnowflake(value, l)
	}
	if id, err := hex.DecodeString(value); err == nil && len(id) == objectIDBytes {
		return decodeObjectID(id), nil
	}
	if id, err := uuid.Parse(value); err == nil {
		return decodeUUID(id), nil
	}
	if strings.Contains(value, "_") {
		return decodeTypeID(value)
	}
	if len(value) == ulid.EncodedSize {
		return decodeULID(value)
	}
	if value != "" && strings.Trim(value, "0123456789") == "" {
		return Decoded{}, fmt.Errorf("%.40s is a bare number, which does not say how its bits are split; give a layout: twitter, discord, instagram, sonyflake or a list like time:41,worker:10,sequence:12", value)
	}
	return Decoded{}, fmt.Errorf("%.60q is not a UUID (32 hex digits, with or without hyphens), a ULID (26 characters), a TypeID (a prefix, _ and 26 characters), an ObjectID (24 hex digits) or a snowflake (a number)", value)
}

// DecodeSnowflake decodes a decimal ID by its layout.
func DecodeSnowflake(value string, layout *snowflake.Layout) (Decoded, error) {
	id, err := strconv.ParseUint(unwrap(value), 10, 63)
	if err != nil {
		return Decoded{}, fmt.Errorf("%.40q is not a snowflake, which is a decimal number below 2^63", value)
	}
	at, fields, err := layout.Decode(int64(id))
	if err != nil {
		return Decoded{}, err
	}
	return Decoded{ID: strconv.FormatUint(id, 10), Format: "snowflake", Fields: fields}.at(at), nil
}

// unwrap drops what surrounds an ID that was copied from JSON or a database shell.
func unwrap(value string) string {
	value = strings.TrimSpace(value)
	if call, inner, ok := strings.Cut(value, "("); ok && strings.EqualFold(call, "ObjectId") {
		value = strings.TrimSuffix(inner, ")")
	}
	return strings.Trim(value, `"'`)
}

func decodeULID(value string) (Decoded, error) {
	id, err := ulid.ParseStrict(value)
	if errors.Is(err, ulid.ErrOverflow) {
		return Decoded{}, fmt.Errorf("%q would overflow a ULID's 128 bits: the first character is 0 to 7", value)
	}
	if err != nil {
		return Decoded{}, fmt.Errorf("%q is as long as a ULID, but those have only digits and letters other than I, L, O and U", value)
	}
	return Decoded{ID: id.String(), Format: "ulid", Fields: map[string]int64{}}.at(id.Timestamp()), nil
}

func decodeUUID(id uuid.UUID) Decoded {
	d := Decoded{ID: id.String(), Format: "uuid", Fields: map[string]int64{}}
	version := int64(id.Version())
	if id.Variant() != uuid.RFC4122 || version < 1 || version > 8 {
		return d // the nil UUID, say: its bits mean nothing
	}
	d.Format, d.Fields["version"] = fmt.Sprint("uuid", version), version
	switch version {
	case 1, 6:
		stamp := id.Time()
		if version == 6 {
			// The library reads the version bits as part of the time.
			stamp = uuid.Time(bigEndian(id[:6])<<12 | bigEndian(id[6:8])&0xfff)
		}
		d.Fields["clock_sequence"], d.Fields["node"] = int64(id.ClockSequence()), bigEndian(id.NodeID())
		return d.at(time.Unix(stamp.UnixTime()))
	case 7:
		return d.at(time.UnixMilli(bigEndian(id[:6])))
	}
	return d
}

// bigEndian reads a number of up to seven bytes.
func bigEndian(b []byte) int64 {
	var padded [8]byte
	copy(padded[8-len(b):], b)
	return int64(binary.BigEndian.Uint64(padded[:]))
}
