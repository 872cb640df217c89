// Package serial writes the numbers of a sequence as people read them, such as
// INV-2026-0001230, and reads them back. It needs no cluster.
//
// A format is text with these fields in it, each once at most:
//
//	{id}         the number; every format has it
//	{id:6}       the same, with zeros in front to make six digits at least
//	{partition}  the partition's name, as it is
//	{luhn}       the Luhn check digit of the number
//
// Two different numbers, or the same number of two partitions, never have the same text.
package serial

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPatternBytes = 100
	maxDigits       = 19 // of an int64
	// checkMark stands for the check digit in the fixed parts of a format. No pattern holds it.
	checkMark = '\x00'
	// digitsAndMark are the bytes of a fixed part that could be taken for a part of the number.
	digitsAndMark = "0123456789\x00"
)

// A Format turns numbers into text and back. It is safe for concurrent use.
//
// The number and the partition vary in length. What lies before, between and after
// them has a fixed length, so a text can be cut up in only one way if the part
// between them shows where the number's digits end.
type Format struct {
	pattern         string
	head, gap, tail string // gap is empty if there is no partition
	width           int
	partitioned     bool
	partitionFirst  bool
}

// Compile reads a format, such as "INV-{partition}-{id:6}{luhn}". It refuses one
// that could give two numbers the same text, such as "{partition}{id}".
func Compile(pattern string) (*Format, error) {
	if err := checkText(pattern); err != nil {
		return nil, err
	}
	f := &Format{pattern: pattern}
	fixed, checked := &f.head, false
	for rest := pattern; rest != ""; {
		text, field, after, err := cutField(rest)
		if err != nil {
			return nil, err
		}
		*fixed, rest = *fixed+text, after
		switch {
		case field == "":
		case field == "{luhn}" && !checked:
			*fixed, checked = *fixed+string(checkMark), true
		case field == "{partition}" && !f.partitioned:
			f.partitioned, f.partitionFirst = true, f.width == 0
			f.gap, f.tail, fixed = f.tail, "", &f.tail
		case (field == "{id}" || strings.HasPrefix(field, "{id:")) && f.width == 0:
			if f.width, err = widthOf(field); err != nil {
				return nil, err
			}
			f.gap, f.tail, fixed = f.tail, "", &f.tail
		default:
			return nil, fmt.Errorf("the format cannot have %s there; it may have {id} or {id:WIDTH}, {partition} and {luhn}, each once", field)
		}
	}
	switch {
	case f.width == 0:
		return nil, errors.New("a format must have {id}, or {id:6} to pad it to six digits")
	case f.partitioned && strings.Trim(f.gap, digitsAndMark) == "":
		return nil, errors.New("the format could give two numbers the same text, since a partition may hold digits; put something other than a digit between {partition} and {id}, such as -")
	}
	return f, nil
}

func checkText(pattern string) error {
	switch {
	case len(pattern) > maxPatternBytes:
		return fmt.Errorf("a format has %d bytes at most, not %d", maxPatternBytes, len(pattern))
	case !utf8.ValidString(pattern) || strings.ContainsFunc(pattern, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return fmt.Errorf("the format %+q must be UTF-8, with no control or invisible characters", pattern)
	case pattern != strings.TrimSpace(pattern):
		return fmt.Errorf("the format %q must not start or end with a space", pattern)
	}
	return nil
}

// cutField cuts a pattern around its first field, which keeps its braces and is empty if there is none.
func cutField(pattern string) (before, field, after string, err error) {
	start := strings.IndexAny(pattern, "{}")
	if start < 0 {
		return pattern, "", "", nil
	}
	end := strings.IndexByte(pattern, '}')
	if end <= start {
		return "", "", "", errors.New("the format has a brace without its partner; braces go only around a field, as in {id}")
	}
	return pattern[:start], pattern[start : end+1], pattern[end+1:], nil
}

func widthOf(field string) (int, error) {
	_, digits, padded := strings.Cut(strings.TrimSuffix(field, "}"), ":")
	if !padded {
		return 1, nil
	}
	width, err := strconv.ParseUint(digits, 10, 8)
	if err != nil || width < 1 || width > maxDigits {
		return 0, fmt.Errorf("the width in %s must be a number from 1 to %d", field, maxDigits)
	}
	return int(width), nil
}

// String returns what Compile was given.
func (f *Format) String() string { return f.pattern }

// Partitioned reports whether the format has {partition}.
func (f *Format) Partitioned() bool { return f.partitioned }

// Text writes a number, which must not be negative. The partition must be empty
// if the format has none, and only then.
func (f *Format) Text(partition string, id int64) (string, error) {
	switch {
	case id < 0:
		return "", fmt.Errorf("%d is negative, and so is no ID", id)
	case f.partitioned && partition == "":
		return "", fmt.Errorf("the format %q needs a partition", f.pattern)
	case !f.partitioned && partition != "":
		return "", fmt.Errorf("the format %q has no place for a partition", f.pattern)
	}
	first, second := f.digits(id), partition
	if f.partitionFirst {
		first, second = second, first
	}
	fill := func(fixed string) string { return strings.Replace(fixed, string(checkMark), string(luhn(id)), 1) }
	return fill(f.head) + first + fill(f.gap) + second + fill(f.tail), nil
}

func (f *Format) digits(id int64) string {
	digits := strconv.FormatInt(id, 10)
	return strings.Repeat("0", max(f.width-len(digits), 0)) + digits
}

// luhn returns the digit that, written after id, makes it pass the Luhn test.
// Zeros in front do not change it.
func luhn(id int64) byte {
	var sum int64
	for double := true; id > 0; id, double = id/10, !double {
		digit := id % 10
		if double {
			digit = 2*digit/10 + 2*digit%10
		}
		sum += digit
	}
	return '0' + byte((10-sum%10)%10)
}
