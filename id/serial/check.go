package serial

import (
	"fmt"
	"strconv"
)

// A check is a field that catches typos.
type check struct {
	width int
	// last is set if the field covers only what stands before it, so that no field may follow.
	last bool
	// digits computes the field from the text on either side of it, and from the ID.
	digits func(before, after string, id int64) string
}

const luhnOfID = "{luhn}"

var checks = map[string]*check{
	luhnOfID:        {width: 1, digits: func(_, _ string, id int64) string { return luhn(strconv.FormatInt(id, 10)) }},
	"{check:luhn}":  {width: 1, last: true, digits: func(before, _ string, _ int64) string { return luhn(before) }},
	"{check:gs1}":   {width: 1, last: true, digits: func(before, _ string, _ int64) string { return gs1(before) }},
	"{check:mod97}": {width: 2, digits: func(before, after string, _ int64) string { return mod97(after + before) }},
}

// luhn returns the digit that ends a card number or an IMEI.
func luhn(text string) string {
	return modulo10(text, func(digit int) int { return 2*digit/10 + 2*digit%10 })
}

// gs1 returns the digit that ends a GTIN or an SSCC.
func gs1(text string) string {
	return modulo10(text, func(digit int) int { return 3 * digit })
}

// modulo10 returns the digit that brings the sum of a text's digits to a multiple
// of ten. The last digit, and every second one before it, is weighed first.
func modulo10(text string, weigh func(digit int) int) string {
	sum, weighed := 0, true
	for i := len(text) - 1; i >= 0; i-- {
		if !isDigit(text[i]) {
			continue
		}
		digit := int(text[i] - '0')
		if weighed {
			digit = weigh(digit)
		}
		sum += digit
		weighed = !weighed
	}
	return strconv.Itoa((10 - sum%10) % 10)
}

// mod97 returns the two digits of ISO 7064 MOD 97-10, in which the letters count as 10 to 35.
func mod97(text string) string {
	remainder := 0
	for i := range len(text) {
		switch b := lower(text[i]); {
		case isDigit(b):
			remainder = (remainder*10 + int(b-'0')) % 97
		case 'a' <= b && b <= 'z':
			remainder = (remainder*100 + int(b-'a') + 10) % 97
		}
	}
	return fmt.Sprintf("%02d", 98-remainder*100%97)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
