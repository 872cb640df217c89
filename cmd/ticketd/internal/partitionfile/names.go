package partitionfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/serial"
)

const maxNameBytes = 256

// checkName refuses a name that no option makes right.
func checkName(name string) error {
	switch {
	case !utf8.ValidString(name) || strings.ContainsRune(name, unicode.ReplacementChar):
		return fmt.Errorf("the partition %.60q is not UTF-8, or has lost a character: save the file as CSV in UTF-8", name)
	case len(name) > maxNameBytes:
		return fmt.Errorf("a partition has 1 to %d bytes, and %.60q has %d", maxNameBytes, name, len(name))
	}
	return nil
}

const month = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`

// exportMarks are what exports leave on a name that they have changed. None is
// undone here, because a program may also send a name that looks like this.
var exportMarks = []struct {
	needs   string // the pattern matches only a name with one of these characters, which is quicker to find out
	pattern *regexp.Regexp
	doubt   string
}{
	{`\`, regexp.MustCompile(`\\`), "has a backslash, which may be an escape, as redis-cli, COPY and mysql write them"},
	{`%&<`, regexp.MustCompile(`%[[:xdigit:]]{2}|&(\w+|#\w+);|<U\+[[:xdigit:]]+>`), "may have an escape of a URL, HTML or R"},
	{`x`, regexp.MustCompile(`^0x[[:xdigit:]]+$|_x[[:xdigit:]]{4}_`), "may be bytes that were written in hexadecimal"},
	{"'\"`=([{", regexp.MustCompile("^([bnuENXx]?['\"]|U&'|[`=([{])|''|\"\""), "may still have the quotes or brackets of its export"},
	{`ÂÃÄÅÐÑâ?`, regexp.MustCompile(`[ÂÃÄÅÐÑ][\x{80}-\x{BF}ŒœŠšŸŽž€‚ƒ„…†‡ˆ‰‹‘’“”•–—˜™›]|â€|\?`),
		"may have been read in the wrong encoding"},
	{`.,'’ +`, regexp.MustCompile(`^-?(\d+[.,]\d+|\d{1,3}([.,'’ ]\d{3})+([.,]\d+)?|\d([.,]\d+)?[eE][-+]\d+)$`),
		"is a number that its export may have spelled anew"},
	{`/.- `, regexp.MustCompile(`^(\d\d?[/.]\d\d?[/.]\d{2,4}( .*)?|\d\d?-` + month + `(-\d+)?|` + month + `-\d+|\d{4}-\d\d-\d\d 00:00:00)$`),
		"is a date that its export may have spelled anew"},
	{`NnE#`, regexp.MustCompile(`^(NULL|null|None|NaN|nan|<NA>|TRUE|FALSE|#.+[!?]|#N/A)$`),
		"is what exports write for a missing or converted value"},
}

// nameRules find the names that may differ from those that programs send.
type nameRules struct {
	redisPrefix string
	// prefixEnds has the Redis prefix, and what is left of it if only a part is cut off: app:bill:, :bill:, bill: and :
	prefixEnds []string
	format     *serial.Format // nil if the sequence has none
}

func newNameRules(redisPrefix, format string, hiddenParts int64) (rules nameRules, err error) {
	rules.redisPrefix = redisPrefix
	previous := ':'
	for i, c := range redisPrefix {
		if unicode.IsPunct(previous) || unicode.IsPunct(c) {
			rules.prefixEnds = append(rules.prefixEnds, redisPrefix[i:])
		}
		previous = c
	}
	rules.format, err = fsm.Printer(format, hiddenParts)
	return rules, err
}

// doubt completes the sentence "the partition ...", or is empty if there is no doubt.
func (n nameRules) doubt(name string) string {
	switch {
	case strings.TrimFunc(name, isInvisible) != name:
		return "has a space or an invisible character at its start or end"
	case strings.ContainsAny(name, "\u00a0\u202f\u200b\ufeff"):
		return "has a no-break or zero-width space"
	case !norm.NFC.IsNormalString(name):
		return "has its accents apart from their letters, and so differs from the usual spelling (NFC)"
	case n.hasRedisPrefix(name):
		return fmt.Sprintf("may be a Redis key, but a partition is only what follows the sequence's redis_prefix, %q", n.redisPrefix)
	case n.isFormattedID(name):
		return fmt.Sprintf("is a whole ID in the sequence's format, %q, but a partition is only the part for {partition}", n.format)
	}
	for _, mark := range exportMarks {
		if strings.ContainsAny(name, mark.needs) && mark.pattern.MatchString(name) {
			return mark.doubt
		}
	}
	return ""
}

func isInvisible(c rune) bool { return unicode.IsSpace(c) || !unicode.IsGraphic(c) }

func (n nameRules) hasRedisPrefix(name string) bool {
	for _, end := range n.prefixEnds {
		if strings.HasPrefix(name, end) {
			return true
		}
	}
	// Many Redis clients put a namespace of their own before every key.
	return strings.HasSuffix(n.redisPrefix, ":") && strings.Contains(name, ":"+n.redisPrefix)
}

func (n nameRules) isFormattedID(name string) bool {
	// Under a format such as {partition}-{id}, ordinary names such as acme-2026 parse too.
	if n.format == nil || strings.HasPrefix(n.format.String(), "{") {
		return false
	}
	_, _, err := n.format.Parse(name)
	return err == nil || errors.Is(err, serial.ErrNoTenant)
}
