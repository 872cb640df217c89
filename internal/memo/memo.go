// Package memo lets the many users of one definition share what is built from it.
package memo

import "sync"

// maxValues bounds a table. Past it the table starts anew, which costs only the sharing.
const maxValues = 1024

// A Table remembers values that never change. It is safe for concurrent use, and the zero Table is empty.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns the value of a key, and calls build if it has none. What build
// returns must follow from the key alone. An error is not remembered.
func (t *Table[K, V]) Get(key K, build func() (V, error)) (V, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, known := t.values[key]
	if known {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return value, err
	}
	if t.values == nil || len(t.values) == maxValues {
		t.values = map[K]V{}
	}
	t.values[key] = value
	return value, nil
}
