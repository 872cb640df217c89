package table

import (
	"slices"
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
		var keys []string
		for offset := 0; offset < len(table.records); {
			key, _, next := table.record(offset)
			keys, offset = append(keys, string(key)), next
			if value, _ := table.Get(string(key)); value != model[string(key)] {
				t.Fatalf("%q is %d, want %d", key, value, model[string(key)])
			}
		}
		if !slices.Equal(keys, order) || table.Len() != len(order) {
			t.Fatalf("the keys are %q, want %q", keys, order)
		}
	})
}
