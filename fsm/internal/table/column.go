package table

import "slices"

// A column is a list of values that can be forked without being copied. The zero column is empty.
type column[T any] struct {
	pages []columnPage[T]
	count uint32
	forks uint64
}

type columnPage[T any] struct {
	values []T
	forks  uint64 // if the column's differs, the values are shared with an earlier column
}

// fork returns a column to go on with, whose changes do not show in c.
func (c *column[T]) fork() column[T] { return column[T]{slices.Clone(c.pages), c.count, c.forks + 1} }

func (c *column[T]) get(i uint32) T { return c.pages[i/pageSize].values[i%pageSize] }

// change returns a value for changing it. The pointer is good until the next add.
func (c *column[T]) change(i uint32) *T { return &c.ownPage(i).values[i%pageSize] }

func (c *column[T]) add(value T) {
	if c.count%pageSize == 0 {
		// The first page starts small, as most columns stay.
		c.pages = append(c.pages, columnPage[T]{make([]T, 0, min(c.count, pageSize)), c.forks})
	}
	last := c.ownPage(c.count)
	last.values = append(last.values, value)
	c.count++
}

func (c *column[T]) ownPage(i uint32) *columnPage[T] {
	p := &c.pages[i/pageSize]
	if p.forks != c.forks {
		p.values, p.forks = append(make([]T, 0, cap(p.values)), p.values...), c.forks
	}
	return p
}
