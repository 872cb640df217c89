// Package clock is the one place where a node reads the time of day.
//
// The chaos tests replace this file at build time to make clocks jump, so the
// released binary holds no way to do that. Timers and durations do not come
// through here: they use the monotonic clock, which never jumps.
package clock

import "time"

// Now returns the time of day.
func Now() time.Time { return time.Now() }
