package transport

import "time"

const (
	// roundTripWindow is how long a measurement counts, at least; at twice that it is forgotten.
	roundTripWindow = 5 * time.Second
	// leastAnswers is how many calls must have been answered. With fewer, a lossy link would pass for a long one.
	leastAnswers = 4
)

// A roundTrip is the distance to a peer. It is the quickest of the recent calls,
// since the others also waited for a busy peer or a lost packet.
type roundTrip struct {
	began             time.Time     // the present window
	quickest, earlier time.Duration // in this window, and in the one before
	answers           int
	silent            bool // the latest call has failed
}

// RoundTrip returns how long a call to a node takes, or 0 if the latest call has failed.
// It reports whether enough calls bear that out.
func (c *Caller) RoundTrip(id string) (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.roundTrips[id]
	if r == nil || r.silent {
		return 0, false
	}
	return min(r.quickest, r.earlier), r.answers >= leastAnswers
}

func (c *Caller) noteAnswer(id string, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.roundTrips[id]
	if r == nil {
		r = &roundTrip{quickest: took}
		c.roundTrips[id] = r
	}
	if time.Since(r.began) >= roundTripWindow {
		r.began, r.quickest, r.earlier = time.Now(), took, r.quickest
	}
	r.quickest, r.answers, r.silent = min(r.quickest, took), r.answers+1, false
}

func (c *Caller) noteSilence(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.roundTrips[id]; r != nil {
		r.silent = true
	}
}
