package formats

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// leastLikelyMS is March 1973 in milliseconds, and the year 5138 in seconds. So
// no epoch that is meant in seconds lies above it, and hardly one in milliseconds below.
const leastLikelyMS = 100_000_000_000

// CheckEpoch refuses a number that snowflake.ParseLayout would read as Unix
// milliseconds though it looks like seconds, a year or a date. It is for epochs
// that people type; ParseLayout also reads those that are stored, and takes any.
func CheckEpoch(text string) error {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number <= 0 {
		return nil // ParseLayout reads it, or says why not
	}
	meant, isDate := compactDate(strconv.FormatInt(number, 10))
	if !isDate {
		if number >= leastLikelyMS {
			return nil
		}
		meant = time.Unix(number, 0)
	}
	return fmt.Errorf("epoch %d would count as Unix milliseconds, which is %s; give that time if you mean it, or else write %s",
		number, time.UnixMilli(number).UTC().Format(TimeFormat), meant.UTC().Format(time.RFC3339))
}

// compactDate reads a time from 1970 to 2099 that is written without separators,
// from 2024 and 202401 up to 20240101000000.
func compactDate(digits string) (time.Time, bool) {
	const layout = "20060102150405"
	if len(digits) < 4 || len(digits) > len(layout) || len(digits)%2 != 0 {
		return time.Time{}, false
	}
	at, err := time.Parse(layout[:len(digits)], digits)
	return at, err == nil && at.Year() >= 1970 && at.Year() < 2100
}
