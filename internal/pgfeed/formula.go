package pgfeed

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A formula is a column's default that makes something else of a sequence's values, such as an invoice number.
// It may have room for far fewer values than the sequence's type, and adoption makes the values jump.
type formula struct {
	Expression string `json:"expression"` // as the server prints it
	Type       string `json:"type"`       // of the column
	Modifier   int    `json:"modifier"`
}

// value stands for the call of nextval in an expression. No text of PostgreSQL can hold it.
const value = "\x00"

var (
	nextvalCall = regexp.MustCompile(`nextval\('(?:[^']|'')*'::regclass\)`)
	cast        = regexp.MustCompile(`::[a-z]+(?: varying)?(?:\([0-9,]+\))?`)
	textLiteral = regexp.MustCompile(`'((?:[^']|'')*)'`)
	quotedText  = regexp.MustCompile(`"[^"]*"`)

	// lpad and rpad also cut a longer text down to the width, with no error. Ten values then give one number.
	cutToWidth = regexp.MustCompile(`\b(?:lpad|rpad|left|right)"?\([^,]*` + value + `[^,]*, (\d+)`)
	// to_char prints # for each digit of a value that its pattern cannot hold.
	formatted  = regexp.MustCompile(`\bto_char\(+` + value + `\)*, '((?:[^']|'')*)'`)
	multiplied = regexp.MustCompile(value + `\)* \* [(']*(\d+)|(\d+)[')]* \* \(*` + value)
	shifted    = regexp.MustCompile(value + `\)* << (\d+)`)
)

// largest returns the highest value that the formula has room for. It knows the usual ways to pad and to scale one.
func (f formula) largest() int64 {
	expression := cast.ReplaceAllString(nextvalCall.ReplaceAllString(f.Expression, value), "")
	highest := largest(f.Type, f.Modifier)
	if digits, limited := f.digits(expression); limited && digits <= 18 {
		highest = int64(math.Pow10(digits)) - 1
	}
	// One less leaves room for what is added after the scaling, such as the number of a shard.
	if m := multiplied.FindStringSubmatch(expression); m != nil {
		return max(highest/max(wholeNumber(m[1]+m[2]), 1)-1, 0)
	}
	if m := shifted.FindStringSubmatch(expression); m != nil {
		return max(highest>>wholeNumber(m[1])-1, 0)
	}
	return highest
}

// digits returns how many digits of the value fit in the text, if that is limited.
func (f formula) digits(expression string) (count int, limited bool) {
	if m := cutToWidth.FindStringSubmatch(expression); m != nil {
		return int(min(wholeNumber(m[1]), math.MaxInt32)), true
	}
	if m := formatted.FindStringSubmatch(expression); m != nil {
		pattern := quotedText.ReplaceAllString(m[1], "")
		return strings.Count(pattern, "0") + strings.Count(pattern, "9"), true
	}
	if f.Type != "character varying" && f.Type != "character" {
		return 0, false
	}
	count = f.Modifier - 4 // the column's length, or less than 0 if it has none
	for _, m := range textLiteral.FindAllStringSubmatch(expression, -1) {
		count -= utf8.RuneCountInString(m[1])
	}
	return count, count > 0
}

// wholeNumber reads digits. Too many give the highest int64.
func wholeNumber(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
