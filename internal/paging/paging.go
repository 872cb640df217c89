// Package paging goes through a list that the API gives a page at a time.
package paging

import (
	"fmt"
	"iter"
)

// largestPage is the most items that a node puts on a page.
const largestPage = 1000

// Each yields the items of a list that may be too long to hold. It ends after an error.
// what names the items, and read returns a page of them and the name of the next, which is empty after the last.
func Each[T any](what string, read func(page string, limit int) (items []T, next string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, more := "", true; more; {
			items, next, err := read(page, largestPage)
			if err == nil && next != "" && next == page {
				err = fmt.Errorf("the list of %s does not get past page %q", what, page)
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			page, more = next, next != ""
		}
	}
}

// All collects the items. After an error it returns none.
func All[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
