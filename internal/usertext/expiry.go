package usertext

import (
	"fmt"
	"strings"
	"time"
)

// lastYear is the last that RFC 3339, and so a reply, can show.
const lastYear = 9999

// Expiry reads when something ends: a date, which means its first instant in UTC; a
// time with its zone; or "never", which gives the zero time.
func Expiry(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "never") {
		return time.Time{}, nil
	}
	t, err := Time(text)
	if err != nil || t.Unix() <= 0 {
		return time.Time{}, fmt.Errorf("must be %s, from 1970 to 9999 in UTC, or never; not %.60q", timeForms, text)
	}
	return t, nil
}

const timeForms = "a date such as 2027-06-01 or a time with its zone such as 2027-06-01T12:00:00Z"

// Time reads a date, which means its first instant in UTC, or a time with its zone.
func Time(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
		t, err := time.Parse(layout, strings.TrimSpace(text))
		if err == nil && t.UTC().Year() <= lastYear {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("must be %s, not %.60q", timeForms, text)
}
