package table

import (
	"bytes"
	"fmt"
	"iter"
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
		var listPrefix, pageStart string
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
			"page": func(t *rapid.T) { // mostly the next of a list, which the other steps interrupt
				if rapid.IntRange(0, 5).Draw(t, "new list") == 0 {
					listPrefix, pageStart = rapid.StringMatching("[abc]?").Draw(t, "prefix"), text.Draw(t, "start")
				}
				size := rapid.IntRange(1, 4).Draw(t, "size")
				got := firstLive(&table, table.Keys().Page(listPrefix, pageStart), size)
				want := firstLive(&table, table.Keys().From(listPrefix, pageStart), size)
				if !slices.Equal(got, want) {
					t.Fatalf("the page has %.4q, want %.4q", got, want)
				}
				pageStart = ""
				if len(got) > 1 {
					pageStart = rapid.SampledFrom([]string{got[len(got)-1], got[len(got)-2] + "\x00"}).Draw(t, "next")
				}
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

func firstLive(table *Ordered, keys iter.Seq[string], count int) (live []string) {
	for key := range keys {
		if _, ok := table.Get(key); ok {
			live = append(live, key)
		}
		if len(live) == count {
			break
		}
	}
	return live
}

func TestAPageGoesOnWithTheMergeOfThePageBeforeAndMissesNoNewKey(t *testing.T) {
	var table Ordered
	fill := func(suffix string) {
		for i := range 20_000 {
			table.Set(fmt.Sprintf("%05d%s", i*7919%20_000, suffix), 1)
		}
	}
	fill("")
	firstLive(&table, table.Keys().Page("", ""), 101)
	paused := table.paused.Load()
	fill("-new")
	got := firstLive(&table, table.Keys().Page("", "00099\x00"), 30_000)
	if want := firstLive(&table, table.Keys().From("", "00099\x00"), 30_000); !slices.Equal(got, want) {
		t.Errorf("the second page starts with %q, and differs from a fresh one", got[:3])
	}
	if paused == nil || table.paused.Load() != paused {
		t.Error("the second page has started a merge of its own")
	}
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
				var start string
				for b.Loop() {
					count, page := 0, table.Keys().Page("", start)
					start = "" // unless another page follows
					for key := range page {
						count++
						if count == 1000 {
							start = key
							break
						}
					}
				}
			})
		}
	}
}
