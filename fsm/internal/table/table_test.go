package table

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/codec"
)

func TestATableIsAMapThatKeepsItsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, model, order := new(Table), map[string]uint64{}, []string(nil)
		for range rapid.IntRange(0, 300).Draw(t, "steps") {
			key := rapid.OneOf(rapid.StringMatching("[ab]{1,6}"), rapid.StringN(1, -1, 256)).Draw(t, "key")
			want, known := model[key]
			if got, ok := table.Get(key); got != want || ok != known {
				t.Fatalf("%q is %d, %t; want %d, %t", key, got, ok, want, known)
			}
			model[key] = rapid.Uint64().Draw(t, "value")
			if added := table.Set(key, model[key]); added == known {
				t.Fatalf("%q: added is %t", key, added)
			} else if added {
				order = append(order, key)
			}
			if rapid.IntRange(0, 50).Draw(t, "restore") == 0 {
				saved := codec.Append(nil, table.Fields)
				if table = new(Table); codec.Read(saved, table.Fields) != nil {
					t.Fatal("it cannot read what it wrote")
				}
			}
		}
		if got := codec.Append(nil, table.Fields); !bytes.Equal(got, encodeTable(order, model)) || table.Len() != len(order) {
			t.Fatalf("the table of %q is encoded as %q", order, got)
		}
	})
}

// encodeTable spells out the encoding, which snapshots depend on.
func encodeTable(order []string, values map[string]uint64) []byte {
	var all []byte
	for _, key := range order {
		all = binary.LittleEndian.AppendUint64(append(binary.AppendUvarint(all, uint64(len(key))), key...), values[key])
	}
	return append(binary.AppendUvarint(nil, uint64(len(all))), all...)
}

func TestAForkLeavesALargeTableAsItWas(t *testing.T) {
	table, model, order := new(Table), map[string]uint64{}, []string(nil)
	forked := map[*Table][]byte{}
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 10 * splitAt {
		key := strconv.Itoa(random.IntN(4 * splitAt))
		want, known := model[key]
		if got, ok := table.Get(key); got != want || ok != known {
			t.Fatalf("%q is %d, %t; want %d, %t", key, got, ok, want, known)
		}
		if model[key] = random.Uint64(); table.Set(key, model[key]) {
			order = append(order, key)
		}
		if step%7001 == 0 {
			forked[table] = encodeTable(order, model)
			table = new(table.Fork())
		}
	}
	for old, want := range forked {
		if !bytes.Equal(codec.Append(nil, old.Fields), want) {
			t.Errorf("the table of %d keys changed after its fork", old.Len())
		}
	}
}

// The bytes that one insertion allocates are a measure of the work that it does.
func TestATableGrowsInStepsAlsoAfterItWasRead(t *testing.T) {
	const keys, batch = 150_000, 100
	saved, table := new(Table), new(Table)
	for i := range keys {
		saved.Set(strconv.Itoa(i), 1)
	}
	if err := codec.Read(codec.Append(nil, saved.Fields), table.Fields); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	for from := keys; from < 2*keys; from += batch {
		runtime.ReadMemStats(&before)
		for i := range batch {
			table.Set(strconv.Itoa(from+i), 1)
		}
		runtime.ReadMemStats(&after)
		if grown := after.TotalAlloc - before.TotalAlloc; grown > 3*chunkSize {
			t.Fatalf("at %d keys, %d more allocated %d bytes", from, batch, grown)
		}
	}
}
