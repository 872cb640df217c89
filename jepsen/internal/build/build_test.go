package build

import (
	"strings"
	"testing"
)

func TestAPatchMustMatchExactlyOnce(t *testing.T) {
	for old, want := range map[string]string{"no such text": "not 0 times", "offset.": "not 2 times"} {
		_, err := Apply("testdata", []Patch{{File: "clock.go", Old: old}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("patch of %q: got %v, want an error with %q", old, err, want)
		}
	}
}

func TestTheJumpingClockSpeaksAsTheHarnessExpects(t *testing.T) {
	for _, text := range []string{ClockVariable, ClockLogLine} {
		if !strings.Contains(jumpingClock, text) {
			t.Errorf("testdata/clock.go does not hold %q", text)
		}
	}
}
