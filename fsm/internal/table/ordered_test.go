package table

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/codec"
)

func TestOrderedAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		padding := strings.Repeat("-", rapid.SampledFrom([]int{0, 9000}).Draw(t, "padding")) // for several chunks
		text := rapid.StringMatching("[abc]{0,3}")
		keys := rapid.SliceOf(rapid.Map(rapid.StringMatching("[abc]{1,3}"), func(key string) string { return key + padding }))
		var table, unswept Ordered
		model := map[string]uint64{}
		forks := map[*Ordered][]byte{}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				for i, key := range keys.Draw(t, "keys") {
					_, known := model[key]
					model[key] = uint64(i)
					unswept.Set(key, uint64(i))
					if table.Set(key, uint64(i)) == known {
						t.Fatalf("%.4q was known: %t", key, known)
					}
				}
			},
			"delete": func(t *rapid.T) {
				for _, key := range keys.Draw(t, "keys") {
					_, known := model[key]
					delete(model, key)
					unswept.Delete(key)
					if table.Delete(key) != known {
						t.Fatalf("%.4q was known: %t", key, known)
					}
				}
			},
			"sweep": func(*rapid.T) { table.Sweep() },
			"fork": func(*rapid.T) {
				old := table
				forks[&old], table = codec.Append(nil, old.Fields), old.Fork()
			},
			"reload": func(t *rapid.T) {
				data := codec.Append(nil, table.Fields)
				table = Ordered{}
				if err := codec.Read(data, table.Fields); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				prefix, start := text.Draw(t, "prefix"), text.Draw(t, "start")
				got := slices.DeleteFunc(slices.Collect(table.Keys().From(prefix, start)), func(key string) bool {
					value, ok := table.Get(key)
					return !ok || value != model[key]
				})
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)),
					func(key string) bool { return key < start || !strings.HasPrefix(key, prefix) })
				if !slices.Equal(got, want) || table.Len() != len(model) {
					t.Fatalf("got %.4q of %d, want %.4q of %d", got, table.Len(), want, len(model))
				}
			},
		})
		forks[&unswept] = codec.Append(nil, table.Fields)
		for other, want := range forks {
			if !bytes.Equal(codec.Append(nil, other.Fields), want) {
				t.Fatal("a sweep or a later change shows in the encoding")
			}
		}
	})
}

func TestKeysCanBeReadWhileTheTableChanges(t *testing.T) {
	var table Ordered
	for i := range 10_000 {
		table.Set(fmt.Sprint("customer-", i), 1)
	}
	keys, listed := table.Keys(), make(chan int)
	go func() { listed <- len(slices.Collect(keys.From("", ""))) }()
	for i := range 5000 {
		table.Delete(fmt.Sprint("customer-", 2*i))
		table.Set(fmt.Sprint("later-", i), 1)
	}
	table.Sweep()
	if count := <-listed; count != 10_000 {
		t.Errorf("%d keys were listed", count)
	}
}

func BenchmarkAPageOfKeys(b *testing.B) {
	for _, size := range []int{1_000_000, 20_000_000} {
		for order, stride := range map[string]int{"rising": 1, "mixed": 7_654_321} {
			b.Run(fmt.Sprint(size, "/", order), func(b *testing.B) {
				var table Ordered
				for i := range size {
					table.Set(fmt.Sprintf("customer-%08d:2026", i*stride%size), 1)
				}
				for b.Loop() {
					count := 0
					for range table.Keys().From("", fmt.Sprintf("customer-%08d", size/2)) {
						if count++; count == 1000 {
							break
						}
					}
				}
			})
		}
	}
}
