package serial

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// ErrCheckDigit means that a text has the shape of its format, but a digit of it is wrong.
var ErrCheckDigit = errors.New("the check digit does not match, so a digit is mistyped")

// Parse is the reverse of Text. The format's own letters from A to Z may be in either
// case, and spaces around the text are dropped, unless they could belong to the partition.
//
// With {luhn} it catches every single wrong digit of the number, and every swap of
// two neighbours in it but 09 and 90. The check digit does not cover the partition.
func (f *Format) Parse(text string) (partition string, id int64, err error) {
	partition, digits, check, ok := f.cut(f.trim(text))
	if !ok {
		return "", 0, fmt.Errorf("%.80q does not have the format %q", text, f.pattern)
	}
	id, err = strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil:
		return "", 0, fmt.Errorf("the number in %.80q is larger than any ID", text)
	case digits != f.digits(id):
		return "", 0, fmt.Errorf("the number in %.80q has too many or too few digits for the format %q", text, f.pattern)
	case check != 0 && check != luhn(id):
		return "", 0, fmt.Errorf("%.80q: %w", text, ErrCheckDigit)
	}
	return partition, id, nil
}

func (f *Format) trim(text string) string {
	if !f.partitionFirst || f.head != "" {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if !f.partitioned || f.partitionFirst || f.tail != "" {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

// cut finds the fields of a text. check is 0 if the format has no check digit.
func (f *Format) cut(text string) (partition, digits string, check byte, ok bool) {
	if len(text) <= len(f.head)+len(f.gap)+len(f.tail) {
		return "", "", 0, false
	}
	head, body, tail := text[:len(f.head)], text[len(f.head):len(text)-len(f.tail)], text[len(text)-len(f.tail):]
	at := f.findGap(body)
	if at < 0 || at+len(f.gap) > len(body) {
		return "", "", 0, false
	}
	digits, partition = body[:at], body[at+len(f.gap):]
	if f.partitionFirst {
		digits, partition = partition, digits
	}
	check, ok = match(f.head+f.gap+f.tail, head+body[at:at+len(f.gap)]+tail)
	return partition, digits, check, ok && digits != "" && f.partitioned == (partition != "")
}

// findGap returns where the gap must start in what lies between head and tail. The
// run of digits at the number's end of that stops at the gap's nearest other character.
func (f *Format) findGap(body string) int {
	const digits = "0123456789"
	if f.partitionFirst {
		return len(strings.TrimRight(body, digits)) - len(strings.TrimRight(f.gap, digitsAndMark))
	}
	run := len(body) - len(strings.TrimLeft(body, digits))
	return run - (len(f.gap) - len(strings.TrimLeft(f.gap, digitsAndMark)))
}

// match compares a format's fixed parts with as many bytes of a text, and picks out the check digit.
func match(fixed, text string) (check byte, ok bool) {
	for i := range len(fixed) {
		switch {
		case fixed[i] == checkMark && '0' <= text[i] && text[i] <= '9':
			check = text[i]
		case fixed[i] == checkMark || lower(fixed[i]) != lower(text[i]):
			return 0, false
		}
	}
	return check, true
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}
