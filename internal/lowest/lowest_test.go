package lowest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAListHoldsTheStartOfAStableSort(t *testing.T) {
	byTens := func(a, b int) int { return cmp.Compare(a/10, b/10) }
	items := rand.New(rand.NewPCG(1, 2)).Perm(200)
	sorted := slices.SortedStableFunc(slices.Values(items), byTens)
	for _, limit := range []int{1, 15, 200, 300} {
		list := List[int]{Limit: limit, Compare: byTens}
		for _, item := range items {
			list.Offer(item)
		}
		if want := sorted[:min(limit, len(sorted))]; !slices.Equal(list.Items, want) {
			t.Errorf("the lowest %d are %v, want %v", limit, list.Items, want)
		}
	}
}
