// Package serial writes the numbers of a sequence as people read them, such as
// INV-2026-0001230, and reads them back. It needs no cluster.
//
// A format is text with these fields in it, each once at most:
//
//	{id}           the number; every format has it
//	{id:6}         the same, with zeros in front to make six digits at least
//	{partition}    the partition's name, as it is
//
// It may also have one of these checks:
//
//	{check:luhn}   the Luhn digit of all the digits before it, as in an IMEI
//	{check:gs1}    the GS1 digit of all the digits before it, as in a GTIN
//	{check:mod97}  two digits over all letters and digits, as in an IBAN
//	{luhn}         the Luhn digit of the number alone
//
// Two different numbers, or the same number of two partitions, never have the same text,
// unless they belong to different tenants; see [Format.Hide].
package serial

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPatternBytes = 100
	maxDigits       = 19 // of an int64
	// checkMark stands for a check digit in the fixed parts of a format. No pattern holds it.
	checkMark = '\x00'
	// digitsAndMark are the bytes of a fixed part that could be taken for a part of the number.
	digitsAndMark = decimals + string(checkMark)
	decimals      = "0123456789"
)

// A Format turns numbers into text and back. It is safe for concurrent use.
//
// The number and the partition vary in length. What lies before, between and after
// them has a fixed length, so a text can be cut up in only one way if the part
// between them shows where the number's digits end. If it does not, the number
// must keep to its width.
type Format struct {
	pattern         string
	head, gap, tail string // gap is empty if there is no partition
	width           int
	partitioned     bool
	partitionFirst  bool
	fixedWidth      bool
	check           *check // nil if it has none
	hidden          int    // how many parts of a partition it leaves out
}

// Compile reads a format, such as "INV-{partition}-{id:6}{check:luhn}". It refuses one
// that could give two numbers the same text, such as "{partition}{id}".
func Compile(pattern string) (*Format, error) {
	if err := checkText(pattern); err != nil {
		return nil, err
	}
	f := &Format{pattern: pattern}
	fixed := &f.head
	for rest := pattern; rest != ""; {
		text, field, after, err := cutField(rest)
		if err != nil {
			return nil, err
		}
		*fixed += text
		rest = after
		fixed, err = f.addField(field, fixed)
		if err != nil {
			return nil, err
		}
	}
	f.fixedWidth = f.partitioned && strings.Trim(f.gap, digitsAndMark) == ""
	switch {
	case f.width == 0:
		return nil, errors.New("a format must have {id}, or {id:6} to pad it to six digits")
	case f.fixedWidth && (strings.Contains(pattern, "{id}") || f.width == maxDigits):
		return nil, errors.New("the format could give two numbers the same text, since a partition may hold digits; " +
			"put something other than a digit between {partition} and {id}, such as -, or give a width of up to 18, as in {id:4}")
	}
	return f, nil
}

// addField adds a field after the fixed part that is being read, and returns the fixed part that follows it.
func (f *Format) addField(field string, fixed *string) (next *string, err error) {
	switch {
	case field == "":
		return fixed, nil
	case f.check != nil && f.check.last:
		return nil, fmt.Errorf("the format cannot have %s there; its check digit covers what stands before it, so it must be the last field",
			field)
	case checks[field] != nil && f.check == nil:
		f.check = checks[field]
		*fixed += strings.Repeat(string(checkMark), f.check.width)
		return fixed, nil
	case field == "{partition}" && !f.partitioned:
		f.partitioned, f.partitionFirst = true, f.width == 0
	case (field == "{id}" || strings.HasPrefix(field, "{id:")) && f.width == 0:
		f.width, err = widthOf(field)
	default:
		return nil, fmt.Errorf("the format cannot have %s there; it may have {id} or {id:WIDTH}, {partition}, "+
			"and one of {check:luhn}, {check:gs1}, {check:mod97} and {luhn}, each once", field)
	}
	f.gap, f.tail = f.tail, ""
	return &f.tail, err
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

// MaxID returns the largest number that the format can write. It is below the largest
// int64 only if nothing but the width shows where the number ends, as in "{partition}{id:4}".
func (f *Format) MaxID() int64 {
	if !f.fixedWidth {
		return math.MaxInt64
	}
	most := int64(9)
	for range f.width - 1 {
		most = most*10 + 9
	}
	return most
}

// Misleading reports whether the format has {luhn}, and puts other digits right beside the number.
// Its texts then look like card numbers or payment references, but fail the check that others make of them.
func (f *Format) Misleading() bool {
	before, after := f.head, f.tail
	if f.partitionFirst {
		before = f.gap
	} else if f.partitioned {
		after = f.gap
	}
	besideDigits := before != "" && isDigit(before[len(before)-1]) || after != "" && isDigit(after[0])
	return f.check == checks[luhnOfID] && (besideDigits || f.fixedWidth)
}

// Text writes a number, which must not be negative. The partition must be empty
// if the format neither has nor hides one, and only then.
func (f *Format) Text(partition string, id int64) (string, error) {
	switch {
	case id < 0:
		return "", fmt.Errorf("%d is negative, and so is no ID", id)
	case id > f.MaxID():
		return "", fmt.Errorf("%d has too many digits for the format %q", id, f.pattern)
	}
	shown, err := f.Shown(partition)
	if err != nil {
		return "", err
	}
	text, _ := f.write(shown, id)
	return text, nil
}

// write returns the text of a number, and the check digits in it.
func (f *Format) write(shown string, id int64) (text, checkDigits string) {
	first, second := f.digits(id), shown
	if f.partitionFirst {
		first, second = second, first
	}
	text = f.head + first + f.gap + second + f.tail
	if f.check == nil {
		return text, ""
	}
	// A partition may hold the mark's byte, so only the fixed parts are searched.
	at := strings.IndexByte(f.head+f.gap+f.tail, checkMark)
	switch {
	case at >= len(f.head)+len(f.gap):
		at += len(first) + len(second)
	case at >= len(f.head):
		at += len(first)
	}
	before, after := text[:at], text[at+f.check.width:]
	checkDigits = f.check.digits(before, after, id)
	return before + checkDigits + after, checkDigits
}

func (f *Format) digits(id int64) string {
	digits := strconv.FormatInt(id, 10)
	return strings.Repeat("0", max(f.width-len(digits), 0)) + digits
}
