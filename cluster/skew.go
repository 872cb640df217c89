package cluster

import (
	"slices"
	"time"
)

// clockReadingLife is how long a reading of a peer's clock is trusted.
const clockReadingLife = 10 * time.Second

// clocks compares the nodes' times of day.
type clocks struct {
	aheadMS  map[string]int64 // of this node's, for each node that was heard of late
	medianMS int64            // of the voters among them
	known    bool             // whether those are a majority
}

// clocks carries each peer's last reading forward on the monotonic clock, so a
// jump of this node's own clock shows at once.
func (h *health) clocks() clocks {
	c := clocks{aheadMS: map[string]int64{h.id: 0}}
	nowMS := h.config.Now().UnixMilli()
	h.mu.Lock()
	for id, p := range h.peers {
		if age := time.Since(p.heard); age < clockReadingLife {
			c.aheadMS[id] = p.NowMS + age.Milliseconds() - nowMS
		}
	}
	h.mu.Unlock()

	members := h.members()
	var readings []int64
	for _, m := range members.voters() {
		if ahead, ok := c.aheadMS[m.id]; ok {
			readings = append(readings, ahead)
		}
	}
	if c.known = len(readings) >= members.quorum(); len(readings) > 0 {
		slices.Sort(readings)
		c.medianMS = (readings[(len(readings)-1)/2] + readings[len(readings)/2]) / 2
	}
	return c
}

// skew returns how far a node's clock is ahead of the voters' median.
func (c clocks) skew(id string) (ms int64, known bool) {
	ahead, heard := c.aheadMS[id]
	return ahead - c.medianMS, heard && c.known
}
