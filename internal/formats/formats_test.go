package formats

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
)

func TestDecodeKnownIDsInAnyCase(t *testing.T) {
	for _, c := range []struct {
		value, layout, format string
		unixMS                int64
	}{
		{"01ARZ3NDEKTSV4RRFFQ69G5FAV", "", "ulid", 1469922850259},
		{"C232AB00-9414-11EC-B3C8-9F6BDECED846", "", "uuid1", 1645557742000}, // these three are RFC 9562's
		{"1EC9414C-232A-6B00-B3C8-9F6BDECED846", "", "uuid6", 1645557742000},
		{"017F22E2-79B0-7CC3-98C4-DC0C0C07398F", "", "uuid7", 1645557742000},
		{"{017F22E2-79B0-7CC3-98C4-DC0C0C07398F}", "", "uuid7", 1645557742000},
		{"urn:uuid:017F22E2-79B0-7CC3-98C4-DC0C0C07398F", "", "uuid7", 1645557742000},
		{"017F22E279B07CC398C4DC0C0C07398F", "", "uuid7", 1645557742000},
		{"800000000000000000000000", "", "objectid", 2147483648000}, // the seconds are unsigned
		{"507F1F77BCF86CD799439011", "", "objectid", 1350508407000},
		{`ObjectId("507f1f77bcf86cd799439011")`, "", "objectid", 1350508407000},
		{"175928847299117063", "Discord", "snowflake", 1462015105796},
	} {
		for _, value := range []string{c.value, strings.ToLower(c.value), strings.ToUpper(c.value), " " + c.value + "\r\n"} {
			d, err := Decode(value, c.layout, "", "")
			if err != nil || d.Format != c.format || d.UnixMS == nil || *d.UnixMS != c.unixMS {
				t.Errorf("Decode(%q) = %+v, %v; want %s at %d", value, d, err, c.format, c.unixMS)
			}
		}
	}
}

func TestDecodeInventsNoTime(t *testing.T) {
	for value, format := range map[string]string{
		"919108f7-52d1-4320-9bac-f847db4148a8": "uuid4",
		"00000000-0000-0000-0000-000000000000": "uuid",
		"017f22e2-79b0-7cc3-08c4-dc0c0c07398f": "uuid", // a 7, but of another variant
	} {
		if d, err := Decode(value, "", "", ""); err != nil || d.Format != format || d.UnixMS != nil {
			t.Errorf("Decode(%q) = %+v, %v", value, d, err)
		}
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"80000000000000000000000000", "", "overflow"},
		{"01ARZ3NDEKTSV4RRFFQ69G5FAU", "", "other than I, L, O and U"},
		{"175928847299117063", "", "give a layout"},
		{"hello", "", "not a UUID"},
		{"", "", "not a UUID"},
		{"9223372036854775808", "twitter", "below 2^63"},
		{"-5", "twitter", "below 2^63"},
		{"9007199254740992", "time:41,worker:5,sequence:7", "does not fit"},
	} {
		if d, err := Decode(c[0], c[1], "", ""); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %+v, %v", c, d, err)
		}
	}
}

func TestNewIDsDecodeAsTheirFormat(t *testing.T) {
	for _, format := range Names() {
		if format == typeIDName {
			continue // only its prefix tells it from a ULID
		}
		next, err := Lookup(strings.ToUpper(format))
		if err != nil {
			t.Fatal(err)
		}
		id, _ := next()
		d, err := Decode(id, "", "", "")
		if err != nil || d.Format != format || d.ID != id {
			t.Fatalf("%s decodes as %+v, %v", id, d, err)
		}
		if format != "uuid4" && time.Since(time.UnixMilli(*d.UnixMS)).Abs() > time.Minute {
			t.Errorf("%s was made at %s", id, d.Time)
		}
	}
}

func TestTimeOrderedFormatsRiseStrictly(t *testing.T) {
	now := time.Now()
	backwards := newULIDs(func() time.Time { now = now.Add(-time.Millisecond); return now })
	// Entropy that starts at its maximum overflows with the second ID.
	overflowing := newULIDs(func() time.Time { return time.UnixMilli(5) })
	overflowing.entropy = ulid.Monotonic(bytes.NewReader(append(bytes.Repeat([]byte{0xff}, 10), bytes.Repeat([]byte{1}, 10)...)), 1)

	for name, next := range map[string]Maker{
		"uuid7": makers["uuid7"], "ulid": makers["ulid"], "backwards": backwards.next, "overflowing": overflowing.next,
	} {
		last := ""
		for range 10_000 {
			id, err := next()
			if err != nil || id <= last {
				t.Fatalf("%s: %s, %v after %s", name, id, err, last)
			}
			last = id
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("01arz3ndektsv4rrffq69g5fav", "")
	f.Add("{1EC9414C-232A-6B00-B3C8-9F6BDECED846}", "")
	f.Add("'0175928847299117063'", "discord")
	f.Fuzz(func(t *testing.T, value, layout string) {
		d, err := Decode(value, layout, "", "")
		if err != nil {
			return
		}
		if again, err := Decode(d.ID, layout, "", ""); err != nil || again.ID != d.ID || again.Time != d.Time {
			t.Fatalf("%q is %+v, but its usual spelling is %+v, %v", value, d, again, err)
		}
	})
}
