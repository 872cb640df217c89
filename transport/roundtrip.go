package transport

import "time"

// roundTripWindow is how long a measurement counts, at least; at twice that it is forgotten.
const roundTripWindow = 5 * time.Second

// A roundTrip is the distance to a peer. It is the quickest of the recent calls,
// since the others also waited for a busy peer or a lost packet.
type roundTrip struct {
	began             time.Time     // the present window
	quickest, earlier time.Duration // in this window, and in the one before
	silent            bool          // the latest call failed
}

// RoundTrip returns how long a call to a node takes. It reports false unless the latest call was answered.
func (c *Caller) RoundTrip(id string) (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.roundTrips[id]
	if r == nil || r.silent {
		return 0, false
	}
	return min(r.quickest, r.earlier), true
}

func (c *Caller) noteAnswer(id string, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.roundTrips[id]; {
	case r == nil:
		c.roundTrips[id] = &roundTrip{began: time.Now(), quickest: took, earlier: took}
	case time.Since(r.began) >= roundTripWindow:
		*r = roundTrip{began: time.Now(), quickest: took, earlier: r.quickest}
	default:
		r.quickest, r.silent = min(r.quickest, took), false
	}
}

func (c *Caller) noteSilence(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.roundTrips[id]; r != nil {
		r.silent = true
	}
}
