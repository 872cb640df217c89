package table

import (
	"iter"
	"math/bits"
	"slices"
)

const pageSize = 256 // values, so that the last byte of a number is its number in the page

// A column is a list of values that can be forked without being copied. A value keeps
// its number when others are removed. The zero column is empty.
type column[N uint32 | uint64, T any] struct {
	pages []*page[T] // nil where no value is left
	end   N          // above the number of every value that it has ever had
	count int
	forks uint64
}

type page[T any] struct {
	values  []T // one for each bit of present
	present [pageSize / 64]uint64
	forks   uint64 // if the column's differs, the page is shared with an earlier column
}

// fork returns a column to go on with, whose changes do not show in c.
func (c *column[N, T]) fork() column[N, T] {
	return column[N, T]{slices.Clone(c.pages), c.end, c.count, c.forks + 1}
}

func (c *column[N, T]) has(i N) bool {
	if i/pageSize >= N(len(c.pages)) {
		return false
	}
	p := c.pages[i/pageSize]
	return p != nil && p.present[i%pageSize/64]&(1<<(i%64)) != 0
}

// place returns where the value with a number lies in its page, or would lie.
func (p *page[T]) place(number uint8) int {
	place := bits.OnesCount64(p.present[number/64] & (1<<(number%64) - 1))
	for _, word := range p.present[:number/64] {
		place += bits.OnesCount64(word)
	}
	return place
}

func (c *column[N, T]) get(i N) T {
	p := c.pages[i/pageSize]
	return p.values[p.place(uint8(i))]
}

// change returns a value for changing it. The pointer is good until the next put or remove.
func (c *column[N, T]) change(i N) *T {
	p := c.ownPage(i)
	return &p.values[p.place(uint8(i))]
}

// put adds a value under a number that has none.
func (c *column[N, T]) put(i N, value T) {
	for N(len(c.pages)) <= i/pageSize {
		c.pages = append(c.pages, nil)
	}
	if c.pages[i/pageSize] == nil {
		// The first page starts small, as most columns stay.
		c.pages[i/pageSize] = &page[T]{values: make([]T, 0, min(i, pageSize)), forks: c.forks}
	}
	p := c.ownPage(i)
	p.values = slices.Insert(p.values, p.place(uint8(i)), value)
	p.present[i%pageSize/64] |= 1 << (i % 64)
	c.end = max(c.end, i+1)
	c.count++
}

func (c *column[N, T]) remove(i N) {
	p := c.ownPage(i)
	place := p.place(uint8(i))
	p.values = slices.Delete(p.values, place, place+1)
	p.present[i%pageSize/64] &^= 1 << (i % 64)
	c.count--
	switch {
	case len(p.values) == 0:
		c.pages[i/pageSize] = nil
	case len(p.values) < cap(p.values)*3/4:
		p.values = slices.Clone(p.values)
	}
}

// numbers yields the number of each value, in order, from a number on.
func (c *column[N, T]) numbers(from N) iter.Seq[N] {
	return func(yield func(N) bool) {
		for i := from; i/pageSize < N(len(c.pages)); i++ {
			if c.pages[i/pageSize] == nil {
				i |= pageSize - 1
			} else if c.has(i) && !yield(i) {
				return
			}
		}
	}
}

func (c *column[N, T]) ownPage(i N) *page[T] {
	p := &c.pages[i/pageSize]
	if shared := *p; shared.forks != c.forks {
		*p = &page[T]{append(make([]T, 0, cap(shared.values)), shared.values...), shared.present, c.forks}
	}
	return *p
}
