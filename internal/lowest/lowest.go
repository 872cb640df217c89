// Package lowest picks the few lowest of many items, without holding or sorting the rest.
package lowest

import (
	"slices"
	"sort"
)

// A List keeps the lowest of the items that it is offered. Of equal ones, it prefers the earlier.
type List[T any] struct {
	Limit   int // from 1
	Compare func(a, b T) int

	Items []T // in rising order
}

// Offer adds an item, if it is among the lowest so far.
func (l *List[T]) Offer(item T) {
	if len(l.Items) == l.Limit {
		if l.Compare(item, l.Items[l.Limit-1]) >= 0 {
			return
		}
		l.Items = l.Items[:l.Limit-1]
	}
	at := sort.Search(len(l.Items), func(i int) bool { return l.Compare(item, l.Items[i]) < 0 })
	l.Items = slices.Insert(l.Items, at, item)
}
