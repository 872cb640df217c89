package snowflake_test

import (
	"errors"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
)

type fields = map[string]int64

func parse(t testing.TB, list, epoch, tick string) *snowflake.Layout {
	t.Helper()
	l, err := snowflake.ParseLayout(list, epoch, tick)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestPresetsReadAndWriteKnownIDs(t *testing.T) {
	for preset, want := range map[string]struct {
		id, unixMS int64
		fields     fields
	}{
		"twitter":   {1541815603606036480, 1656432460105, fields{"datacenter": 11, "worker": 26, "sequence": 0}},
		"discord":   {175928847299117063, 1462015105796, fields{"worker": 1, "process": 0, "sequence": 7}},
		"instagram": {11637205501278089, 1315607284721, fields{"shard": 1341, "sequence": 905}},
		"sonyflake": {133591991580950539, 1489156632030, fields{"sequence": 5, "worker": 11}},
	} {
		l := parse(t, preset, "", "")
		at, got, err := l.Decode(want.id)
		if err != nil || at.UnixMilli() != want.unixMS || !maps.Equal(got, want.fields) {
			t.Errorf("%s: Decode = %d, %v, %v; want %+v", preset, at.UnixMilli(), got, err, want)
		}
		if id, err := l.Compose(time.UnixMilli(want.unixMS), want.fields); id != want.id {
			t.Errorf("%s: Compose = %d, %v; want %d", preset, id, err, want.id)
		}
	}
}

func TestSpellingsOfOneLayoutAgree(t *testing.T) {
	for _, in := range [][3]string{
		{"", "", ""},
		{" Time:41, Worker : 10 ,SEQUENCE:12\n", " 2025-01-01 ", "1000us"},
		{"", "1735689600000", "0.001s"},
		{"", "2025-01-01T01:00:00+01:00", ""},
		{"", "2025-01-01 00:00:00.000z", ""},
	} {
		l := parse(t, in[0], in[1], in[2])
		if l.String() != "time:41,worker:10,sequence:12" || l.Epoch().UnixMilli() != 1735689600000 || l.Tick() != time.Millisecond {
			t.Errorf("%q = %s, %v, %v", in, l, l.Epoch(), l.Tick())
		}
	}
}

func TestBadLayoutsNameTheCause(t *testing.T) {
	for _, c := range [][4]string{
		{"twiter", "", "", "neither a preset"},
		{"worker:10,time:41,sequence:12", "", "", "start with time"},
		{"time:41,worker:10,seq:12", "", "", "named sequence"},
		{"time:43,worker:10,sequence:12", "", "", "more than 64 bits"},
		{"time:41,sequence:5,sequence:5", "", "", "two fields"},
		{"time:41,worker:0,sequence:12", "", "", "1 to 40"},
		{"time:41,a b:1,sequence:12", "", "", "name:bits"},
		{"", "yesterday", "", "not a date"},
		{"", "-1", "", "1970"},
		{"", "2025-01-01T00:00:00.0001Z", "", "finer"},
		{"", "", "1500us", "whole number"},
		{"", "", "0s", "whole number"},
	} {
		if _, err := snowflake.ParseLayout(c[0], c[1], c[2]); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestExpires(t *testing.T) {
	for list, want := range map[string]string{
		"":                   "2094-09-07",
		"twitter":            "2080-07-10",
		"discord":            "2084-09-06", // the sign bit comes before the end of its 42 bits
		"instagram":          "2046-06-27", // likewise
		"sonyflake":          "2188-11-16",
		"time:63,sequence:1": "9999-12-31",
	} {
		if got := parse(t, list, "", "").Expires().Format(time.DateOnly); got != want {
			t.Errorf("%q expires on %s, want %s", list, got, want)
		}
	}
}

func TestComposeRefusesWhatDoesNotFit(t *testing.T) {
	l := parse(t, "instagram", "", "")
	for want, in := range map[string]fields{
		"0 to 8191, not 8192": {"shard": 8192, "sequence": 0},
		"not -1":              {"shard": -1, "sequence": 0},
		"shard needs a value": {"sequence": 0},
		`no field "shrad"`:    {"shrad": 1, "sequence": 0},
		"not the caller's":    {"shard": 1, "sequence": 0, "time": 1},
	} {
		if _, err := l.Compose(l.Epoch(), in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", in, err, want)
		}
	}
	if id, err := l.Compose(l.Epoch().Add(-time.Millisecond), fields{"shard": 0, "sequence": 0}); err == nil {
		t.Errorf("composed %d before the epoch", id)
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("discord", "", "", int64(math.MaxInt64))
	f.Add("time:63,sequence:1", "0", "1h", int64(77))
	f.Add("time:1,a:40,sequence:23", "2020-02-29", "7ms", int64(-1))
	f.Add("time:30, sequence:3, worker:2", "2025-01-01T00:00:00.5Z", "1s", int64(1<<35))
	f.Fuzz(func(t *testing.T, list, epoch, tick string, id int64) {
		l, err := snowflake.ParseLayout(list, epoch, tick)
		if err != nil {
			return
		}
		again := parse(t, l.String(), l.Epoch().Format(time.RFC3339Nano), l.Tick().String())
		if again.String() != l.String() || !again.Expires().Equal(l.Expires()) {
			t.Fatalf("%s does not survive being written out", l)
		}
		at, parts, err := l.Decode(id)
		if err != nil {
			return
		}
		if back, err := l.Compose(at, parts); back != id || err != nil {
			t.Fatalf("%d came back as %d, %v", id, back, err)
		}
		if last, err := l.Compose(l.Expires().Add(-time.Millisecond), parts); last < id || err != nil {
			t.Fatalf("the last tick gives %d, %v", last, err)
		}
		if _, err := l.Compose(l.Expires(), parts); !errors.Is(err, snowflake.ErrExpired) {
			t.Fatalf("at the end: %v", err)
		}
	})
}

func TestFixedFields(t *testing.T) {
	open := parse(t, "time:41,region:2,tenant:8,sequence:12", "0", "")
	l, err := open.Fix(map[string]int64{"region": 2})
	if err != nil {
		t.Fatal(err)
	}
	id, err := l.Compose(time.UnixMilli(1), map[string]int64{"tenant": 3, "sequence": 4})
	if want := int64(1<<22 | 2<<20 | 3<<12 | 4); id != want || err != nil {
		t.Errorf("got %d, %v; want %d", id, err, want)
	}
	fix := func(fields map[string]int64) error { _, err := open.Fix(fields); return err }
	for want, err := range map[string]error{
		"region is fixed at 2":         l.Check(map[string]int64{"region": 1, "tenant": 3}),
		"tenant needs a value":         l.Check(map[string]int64{"region": 2}),
		"region needs a value":         open.Check(map[string]int64{"tenant": 3}),
		"holds 0 to 3":                 fix(map[string]int64{"region": 4}),
		`no field "zone"`:              fix(map[string]int64{"zone": 1}),
		"sequence is not the caller's": fix(map[string]int64{"sequence": 1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
