package peers

import (
	"slices"
	"time"
)

// clockReadingLife is how long a reading of a peer's clock is trusted.
const clockReadingLife = 10 * time.Second

// Clocks compares the nodes' times of day.
type Clocks struct {
	aheadMS  map[string]int64 // of this node's, for each node that was heard of late
	medianMS int64            // of the voters among them; if those are no majority, both fields are empty
}

// Clocks carries each peer's last reading forward on the monotonic clock, so a jump of this node's own clock shows at once.
func (p *Poller) Clocks() Clocks {
	aheadMS := map[string]int64{p.Self: 0}
	nowMS := p.Now().UnixMilli()
	p.mu.Lock()
	for id, peer := range p.peers {
		if age := time.Since(peer.Heard); age < clockReadingLife {
			aheadMS[id] = peer.NowMS + age.Milliseconds() - nowMS
		}
	}
	p.mu.Unlock()
	return compareClocks(p.Raft.Members(), aheadMS)
}

func compareClocks(all Members, aheadMS map[string]int64) Clocks {
	var readings []int64
	for _, m := range all.Voters() {
		if ahead, heard := aheadMS[m.ID]; heard {
			readings = append(readings, ahead)
		}
	}
	if len(readings) < all.Quorum() {
		return Clocks{}
	}
	slices.Sort(readings)
	median := (readings[(len(readings)-1)/2] + readings[len(readings)/2]) / 2
	return Clocks{aheadMS: aheadMS, medianMS: median}
}

// Skew returns how far a node's clock is ahead of the voters' median, or 0 and false if that is not known.
func (c Clocks) Skew(id string) (ms int64, known bool) {
	ahead, heard := c.aheadMS[id]
	if !heard {
		return 0, false
	}
	return ahead - c.medianMS, true
}
