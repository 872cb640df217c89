// Package catalog holds things that register themselves under a name: workloads, faults and planted bugs.
package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Catalog maps names to things of one kind.
type Catalog[T any] struct {
	noun   string
	byName map[string]T
}

// New returns an empty catalog. The noun is for messages.
func New[T any](noun string) *Catalog[T] { return &Catalog[T]{noun: noun, byName: map[string]T{}} }

// Add is for init functions. It panics if the name is taken.
func (c *Catalog[T]) Add(name string, thing T) {
	if _, taken := c.byName[name]; taken {
		panic(fmt.Sprintf("the %s %q is registered twice", c.noun, name))
	}
	c.byName[name] = thing
}

// Names returns every name, in order.
func (c *Catalog[T]) Names() []string { return slices.Sorted(maps.Keys(c.byName)) }

// All returns everything, in the order of Names.
func (c *Catalog[T]) All() []T {
	all, _ := c.Find(c.Names()...) // they all exist
	return all
}

// Find returns the things with these names.
func (c *Catalog[T]) Find(names ...string) ([]T, error) {
	var found []T
	for _, name := range names {
		thing, ok := c.byName[name]
		if !ok {
			return nil, fmt.Errorf("no %s is named %q: choose from %s", c.noun, name, strings.Join(c.Names(), ", "))
		}
		found = append(found, thing)
	}
	return found, nil
}
