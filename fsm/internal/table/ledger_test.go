package table

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/codec"
)

func TestLedgerAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l Ledger
		var model []Row
		partition, key := rapid.StringMatching("[ab]?"), rapid.StringMatching("[a-z\x00\x01]{0,2}")
		where := func(keep func(int, Row) bool) (rows []int) {
			for i, r := range model {
				if keep(i, r) {
					rows = append(rows, i)
				}
			}
			return rows
		}
		forks := map[*Ledger][]byte{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(key, 1, 60).Draw(t, "keys") {
					r := Row{Partition: partition.Draw(t, "partition"), Key: key, TimeMS: int64(len(model)) - 5, Kind: byte(len(model)), Asked: 3}
					had := where(func(_ int, old Row) bool { return key != "" && old.Key == key && old.Partition == r.Partition })
					if row, ok := l.Find(r.Partition, key); ok != (had != nil) || ok && row != had[0] {
						t.Fatalf("%q in %q is at %d, %t; want %v", key, r.Partition, row, ok, had)
					} else if ok {
						continue
					}
					if _, last, ok := l.Bounds(r.Partition); ok {
						r.First = model[last].End
					}
					r.End = r.First + 1 + uint64(len(model)%3)
					l.Add(r)
					model = append(model, r)
				}
			},
			"extend": func(t *rapid.T) {
				if _, last, ok := l.Bounds(partition.Draw(t, "partition")); ok {
					model[last].End += 2
					l.Extend(last, model[last].End)
				}
			},
			"fork": func(*rapid.T) {
				old := l
				forks[&old], l = codec.Append(nil, old.Fields), old.Fork()
			},
			"reload": func(t *rapid.T) {
				data := codec.Append(nil, l.Fields)
				l = Ledger{}
				if err := codec.ReadFrom(iotest.HalfReader(bytes.NewReader(data)), l.Fields); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				p, k, from := partition.Draw(t, "partition"), key.Draw(t, "key"), rapid.IntRange(0, len(model)).Draw(t, "from")
				if got, want := slices.Collect(l.From(p, uint64(from))), where(func(_ int, r Row) bool { return r.Partition == p && r.End > uint64(from) }); !slices.Equal(got, want) {
					t.Fatalf("%q from %d has %v, want %v", p, from, got, want)
				}
				if got, want := slices.Collect(l.WithKey(k, from)), where(func(i int, r Row) bool { return k != "" && r.Key == k && i >= from }); !slices.Equal(got, want) {
					t.Fatalf("%q from %d has %v, want %v", k, from, got, want)
				}
			},
		})
		if wrong := where(func(i int, r Row) bool { return l.Row(i) != r }); wrong != nil || l.Len() != len(model) {
			t.Fatalf("of %d rows, %v are wrong; want %d", l.Len(), wrong, len(model))
		}
		for old, want := range forks {
			if !bytes.Equal(codec.Append(nil, old.Fields), want) {
				t.Fatal("a ledger changed after its fork")
			}
		}
	})
}

func TestALedgerRowWithAUUIDTakesUnder110Bytes(t *testing.T) {
	const rows = 200_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	var l Ledger
	for i := range uint64(rows) {
		l.Add(Row{Partition: fmt.Sprint("tenant-", i%1000), First: i / 1000, End: i/1000 + 1, TimeMS: 1798189200000, Key: fmt.Sprintf("%036d", i), Asked: 1})
	}
	each := (heap() - before) / int64(l.Len())
	if t.Log(each, "bytes a row"); each >= 110 {
		t.Fail()
	}
	runtime.KeepAlive(&l)
}
