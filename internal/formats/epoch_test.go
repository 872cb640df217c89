package formats

import (
	"strings"
	"testing"
)

func TestAnEpochThatIsNotMeantAsMillisecondsIsRefusedWithItsSpelling(t *testing.T) {
	for epoch, want := range map[string]string{
		"1704067200":       "2024-01-01T00:00:00Z",
		" +1288834974\r\n": "2010-11-04T01:42:54Z",
		"946684800":        "2000-01-01T00:00:00Z",
		"2024":             "2024-01-01T00:00:00Z",
		"1970":             "1970-01-01T00:00:00Z",
		"202403":           "2024-03-01T00:00:00Z",
		"20240315":         "2024-03-15T00:00:00Z",
		"202403151230":     "2024-03-15T12:30:00Z",
		"20240315123045":   "2024-03-15T12:30:45Z",
	} {
		if err := CheckEpoch(epoch); err == nil || !strings.HasSuffix(err.Error(), "write "+want) {
			t.Errorf("%q: got %v, want advice to write %s", epoch, err, want)
		}
	}
	for _, epoch := range []string{"", "0", "1704067200000", "946684800000", "315532800000", "2024-01-01", "1970-01-01T00:00:02.024Z"} {
		if err := CheckEpoch(epoch); err != nil {
			t.Errorf("%q: %v", epoch, err)
		}
	}
}
