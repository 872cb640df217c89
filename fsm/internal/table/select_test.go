package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLowestAgreesWithASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		padding := strings.Repeat("-", rapid.SampledFrom([]int{0, 9000}).Draw(t, "padding")) // for several chunks
		text := rapid.StringMatching("[abc]{0,3}")
		prefix, after, count := text.Draw(t, "prefix"), text.Draw(t, "after"), rapid.IntRange(1, 8).Draw(t, "count")
		var table Table
		var want []string
		for _, key := range rapid.SliceOf(rapid.StringMatching("[abc]{1,4}")).Draw(t, "keys") {
			if key += padding; table.Set(key, 1) && key > after && strings.HasPrefix(key, prefix) {
				want = append(want, key)
			}
		}
		keys := table.Keys()
		added := make(chan bool)
		go func() { added <- table.Set(max(prefix, after)+"\x00", 1) }()
		got := keys.Lowest(prefix, after, count)
		<-added
		if slices.Sort(want); !slices.Equal(got, want[:min(count, len(want))]) {
			t.Fatalf("got %.6q, want the first %d of %.6q", got, count, want)
		}
	})
}

func BenchmarkLowest(b *testing.B) {
	for _, size := range []int{1_000_000, 20_000_000} {
		for order, stride := range map[string]int{"rising": 1, "falling": size - 1, "mixed": 7_654_321} {
			b.Run(fmt.Sprint(size, "/", order), func(b *testing.B) {
				var table Table
				for i := range size {
					table.Set(fmt.Sprintf("customer-%08d:2026", i*stride%size), 1)
				}
				for b.Loop() {
					table.Keys().Lowest("", fmt.Sprintf("customer-%08d", size/2), 1001)
				}
			})
		}
	}
}
