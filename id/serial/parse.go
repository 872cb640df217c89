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

// ErrWidth means that a text has the shape of its format, but a digit was dropped or added.
var ErrWidth = errors.New("too many or too few digits")

// Parse is the reverse of Text. The format's own letters from A to Z may be in either
// case, and spaces around the text are dropped, unless they could belong to the partition.
//
// A check catches every single wrong digit of those that it covers. If the format has a
// check but no partition and no space, the text may be typed in groups, as in "RF18 5390 0754".
func (f *Format) Parse(text string) (partition string, id int64, err error) {
	return f.ParseFor("", text)
}

// ParseFor is Parse for a format that hides the tenant. It returns the whole partition.
func (f *Format) ParseFor(tenant, text string) (partition string, id int64, err error) {
	shown, digits, checkDigits, ok := f.cut(f.trim(text))
	if !ok {
		return "", 0, fmt.Errorf("%.80q does not have the format %q", text, f.pattern)
	}
	id, err = strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil:
		return "", 0, fmt.Errorf("the number in %.80q is larger than any ID", text)
	case digits != f.digits(id):
		return "", 0, fmt.Errorf("the number in %.80q has %w for the format %q", text, ErrWidth, f.pattern)
	}
	if _, want := f.write(shown, id); checkDigits != want {
		return "", 0, fmt.Errorf("%.80q: %w", text, ErrCheckDigit)
	}
	partition, err = f.whole(tenant, shown)
	if err != nil {
		return "", 0, err
	}
	return partition, id, nil
}

func (f *Format) trim(text string) string {
	if f.check != nil && !f.partitioned && !strings.ContainsFunc(f.pattern, unicode.IsSpace) {
		return strings.Join(strings.Fields(text), "")
	}
	if !f.partitionFirst || f.head != "" {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if !f.partitioned || f.partitionFirst || f.tail != "" {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

// cut finds the fields of a text. checkDigits is empty if the format has none.
func (f *Format) cut(text string) (partition, digits, checkDigits string, ok bool) {
	if len(text) <= len(f.head)+len(f.gap)+len(f.tail) {
		return "", "", "", false
	}
	head, body, tail := text[:len(f.head)], text[len(f.head):len(text)-len(f.tail)], text[len(text)-len(f.tail):]
	at := f.findGap(body)
	if at < 0 || at+len(f.gap) > len(body) {
		return "", "", "", false
	}
	digits, partition = body[:at], body[at+len(f.gap):]
	if f.partitionFirst {
		digits, partition = partition, digits
	}
	checkDigits, ok = match(f.head+f.gap+f.tail, head+body[at:at+len(f.gap)]+tail)
	onlyDigits := digits != "" && strings.Trim(digits, decimals) == ""
	return partition, digits, checkDigits, ok && onlyDigits && f.partitioned == (partition != "")
}

// findGap returns where the gap must start in what lies between head and tail. The
// run of digits at the number's end of that stops at the gap's nearest other character.
func (f *Format) findGap(body string) int {
	switch {
	case f.fixedWidth && f.partitionFirst:
		return len(body) - f.width - len(f.gap)
	case f.fixedWidth:
		return f.width
	case f.partitionFirst:
		return len(strings.TrimRight(body, decimals)) - len(strings.TrimRight(f.gap, digitsAndMark))
	}
	run := len(body) - len(strings.TrimLeft(body, decimals))
	return run - (len(f.gap) - len(strings.TrimLeft(f.gap, digitsAndMark)))
}

// match compares a format's fixed parts with as many bytes of a text, and picks out the check digits.
func match(fixed, text string) (checkDigits string, ok bool) {
	for i := range len(fixed) {
		switch {
		case fixed[i] == checkMark && isDigit(text[i]):
			checkDigits += text[i : i+1]
		case fixed[i] == checkMark || lower(fixed[i]) != lower(text[i]):
			return "", false
		}
	}
	return checkDigits, true
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}
