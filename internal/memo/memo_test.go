package memo

import (
	"errors"
	"io"
	"testing"
)

func TestATableSharesValuesWithinItsBound(t *testing.T) {
	var table Table[int, *int]
	if _, err := table.Get(0, func() (*int, error) { return nil, io.EOF }); !errors.Is(err, io.EOF) {
		t.Fatalf("a failure to build gave %v", err)
	}
	for key := range 3 * maxValues {
		build := func() (*int, error) { return new(key), nil }
		first, _ := table.Get(key, build)
		second, _ := table.Get(key, build)
		if first != second || *first != key || len(table.values) > maxValues {
			t.Fatalf("%d gave %p and %p, of %d values", key, first, second, len(table.values))
		}
	}
}
