package codestock

import "slices"

// Codes is a list of codes, which may differ in length. It is one string, so that the
// collector has nothing to scan: each code follows a byte that gives its length.
type Codes struct {
	text  string
	count int
}

// Count returns how many codes there are.
func (c Codes) Count() int { return c.count }

// AppendTo appends each code to list.
func (c Codes) AppendTo(list []string) []string {
	list = slices.Grow(list, c.count)
	for rest := c.text; rest != ""; {
		end := 1 + int(rest[0])
		list, rest = append(list, rest[1:end]), rest[end:]
	}
	return list
}

// cut removes the first count codes and returns them.
func (c *Codes) cut(count int) Codes {
	end := 0
	for range count {
		end += 1 + int(c.text[end])
	}
	first := Codes{c.text[:end], count}
	*c = Codes{c.text[end:], c.count - count}
	return first
}
