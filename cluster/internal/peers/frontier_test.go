package peers

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatIsDueDoesNotFallBehindWhenPollsAreSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f frontier
		for poll := uint64(1); poll < 10; poll++ {
			if due, want := f.advance(poll), max(poll, 2)-2; due != want {
				t.Errorf("at poll %d, index %d is due, not %d", poll, due, want)
			}
			time.Sleep(LagLimit * 8 / 10)
		}
	})
}
