package store

import "time"

// watchdog calls expired once the process has run for limit, unless stop is called first.
//
// It counts the time in ten steps, so that a pause of the process or of its virtual machine counts
// as one step at most. A single timer would fire at the end of a long pause, and blame a sound disk.
func watchdog(limit time.Duration, expired func()) (stop func()) {
	const steps = 10
	stopped := make(chan struct{})
	firstStep := time.AfterFunc(limit/steps, func() {
		for range steps - 1 {
			select {
			case <-stopped:
				return
			case <-time.After(limit / steps):
			}
		}
		expired()
	})
	return func() {
		firstStep.Stop()
		close(stopped)
	}
}
