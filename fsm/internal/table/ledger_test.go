package table

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/codec"
)

func withGaps(l *Ledger) func(*codec.Codec) {
	return func(c *codec.Codec) {
		c.SetFormat(sinceGaps)
		l.Fields(c)
	}
}

func TestLedgerAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l Ledger
		var model []Row
		partition, key := rapid.StringMatching("[ab]?"), rapid.StringMatching("[a-f\x00\x01]{0,2}")
		dropped := map[int]bool{}
		padding := strings.Repeat("-", rapid.SampledFrom([]int{0, 3000}).Draw(t, "padding")) // for several chunks
		key = rapid.Map(key, func(key string) string { return strings.ReplaceAll(key, "a", "a"+padding) })
		where := func(keep func(int, Row) bool) (rows []int) {
			for i, r := range model {
				if !dropped[i] && keep(i, r) {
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
			"drop": func(t *rapid.T) {
				p, most := partition.Draw(t, "partition"), rapid.IntRange(1, 40).Draw(t, "most")
				rows := where(func(_ int, r Row) bool { return r.Partition == p })
				rows = rows[:min(most, len(rows))]
				for _, row := range rows {
					dropped[row] = true
				}
				if got := l.Drop(p, most); got != len(rows) {
					t.Fatalf("dropped %d, want %d", got, len(rows))
				}
			},
			"sweep": func(t *rapid.T) {
				before := codec.Append(nil, withGaps(&l))
				if l.Sweep(); !bytes.Equal(codec.Append(nil, withGaps(&l)), before) {
					t.Fatal("a sweep changed the encoding")
				}
			},
			"fork": func(*rapid.T) {
				old := l
				forks[&old], l = codec.Append(nil, withGaps(&old)), old.Fork()
			},
			"reload": func(t *rapid.T) {
				data := codec.Append(nil, withGaps(&l))
				l = Ledger{}
				if err := codec.ReadFrom(iotest.HalfReader(bytes.NewReader(data)), withGaps(&l)); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				p, k, from := partition.Draw(t, "partition"), key.Draw(t, "key"), rapid.IntRange(0, len(model)).Draw(t, "from")
				if got, want := slices.Collect(l.From(p, uint64(from))), where(func(_ int, r Row) bool { return r.Partition == p && r.End > uint64(from) }); !slices.Equal(got, want) {
					t.Fatalf("%q from %d has %v, want %v", p, from, got, want)
				}
				if got, want := slices.Collect(l.WithKey(k, uint64(from))),
					where(func(i int, r Row) bool { return k != "" && r.Key == k && i >= from }); !slices.Equal(got, want) {
					t.Fatalf("%q from %d has %v, want %v", k, from, got, want)
				}
			},
		})
		if wrong := where(func(i int, r Row) bool { return l.Row(i) != r }); wrong != nil || l.Dropped() != len(dropped) {
			t.Fatalf("%d rows were dropped, and %v are wrong; want %d dropped", l.Dropped(), wrong, len(dropped))
		}
		if got, want := slices.Collect(l.Rows(0)), where(func(int, Row) bool { return true }); !slices.Equal(got, want) || l.Len() != len(want) {
			t.Fatalf("the %d rows are %v, want %v", l.Len(), got, want)
		}
		for old, want := range forks {
			if !bytes.Equal(codec.Append(nil, withGaps(old)), want) {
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
