package elections

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/peers"
)

func TestALeaderThatLostItsMajorityLetsTheOthersStandFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Pace{least: time.Second}
		p.observe(sighting{term: 1, commit: 1, leading: true})
		p.observe(sighting{term: 2, commit: 2, leading: false})
		if !p.MayStand() {
			t.Error("a leader that has handed over may not stand")
		}
		p.observe(sighting{term: 3, commit: 3, leading: true, roundTrip: time.Second})
		p.observe(sighting{term: 3, commit: 3, leading: false})
		time.Sleep(2 * p.Timeout())
		if p.MayStand() {
			t.Error("it may stand before distant voters have missed it and elected another")
		}
		time.Sleep(lateTimeouts * time.Second)
		if !p.MayStand() {
			t.Error("it may not stand after its rest")
		}
	})
}

func TestOnlyAQuickTermEndsTheLongerTimeOutAtOnce(t *testing.T) {
	for firstCommit, want := range map[time.Duration]time.Duration{time.Second: time.Second, 3 * time.Second: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p := &Pace{least: time.Second}
			for term := range uint64(fruitlessTerms + 1) {
				p.observe(sighting{term: term + 1})
			}
			time.Sleep(firstCommit)
			p.observe(sighting{term: fruitlessTerms + 1, commit: 1})
			if p.Timeout() != want {
				t.Errorf("with a commit after %v, the time-out is %v", firstCommit, p.Timeout())
			}
		})
	}
}

func TestAnotherNodesFailedElectionsDoNotLengthenTheTimeOut(t *testing.T) {
	p := &Pace{least: time.Second}
	for term := range uint64(10) {
		p.observe(sighting{term: term + 1, following: true})
	}
	if p.Timeout() != time.Second {
		t.Errorf("the time-out is %v", p.Timeout())
	}
}

func TestANodeWithBadLinksKeepsTheTimeOutOfItsDistance(t *testing.T) {
	p := &Pace{least: time.Second}
	p.observe(sighting{roundTrip: time.Second, inTouch: true})
	p.observe(sighting{roundTrip: time.Millisecond})
	if p.Timeout() != roundTripsPerTimeout*time.Second {
		t.Errorf("the time-out is %v", p.Timeout())
	}
}

func TestTheDistanceToAMajority(t *testing.T) {
	var all peers.Members
	for _, id := range []string{"self", "near", "far", "silent", "dead"} {
		all = append(all, peers.Member{ID: id, Voter: true})
	}
	roundTrips := map[string]time.Duration{"self": time.Minute, "near": time.Millisecond, "far": time.Second}
	e := &Elections{id: "self"}
	e.RoundTrip = func(id string) (time.Duration, bool) { return roundTrips[id], roundTrips[id] > 0 }
	if took, inTouch := e.roundTripToMajority(all, ""); took != time.Second || !inTouch {
		t.Errorf("with a majority: %v, %v", took, inTouch)
	}
	if took, inTouch := e.roundTripToMajority(all, "near"); took != time.Second || inTouch {
		t.Errorf("without a majority: %v, %v", took, inTouch)
	}
}
