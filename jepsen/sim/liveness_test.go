package sim

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

// quietWorld returns three nodes, of which n1 leads, and whose own clients hardly call.
func quietWorld(t *testing.T, seed uint64, remoteness ...time.Duration) *world {
	w := firstWorld(t, Schedule{Seed: seed, Nodes: 3, Founders: 3, SnapshotEntries: 4096, Pause: time.Hour, Remoteness: remoteness})
	eventually(t, "n1 leads", func() bool {
		w.clients.newClient(operatorTimeout).send(w.hosts[0], api.Post("/v1/leader/transfer?to=n1"), nil)
		return w.watch.leading() == w.hosts[0]
	})
	return w
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > 10*time.Minute {
			t.Fatal("not so after ten minutes:", what)
		}
	}
}

func (w *world) warns(h *host, text string) bool {
	overview, _ := w.clients.overview(h)
	return strings.Contains(strings.Join(overview.Warnings, "\n"), text)
}

// requireGrant waits until the sound majority grants a block.
func (w *world) requireGrant(t *testing.T) {
	t.Helper()
	if !w.awaitGrant() {
		t.Fatalf("no block was granted: %+v", w.watch.result.Findings)
	}
}

// The distant voter is sent snapshot after snapshot, on new connections that each take longer than the time-out.
func TestALeaderKeepsTheLeadWhenOnlyAVoterAsFarAsItsTimeOutIsLeft(t *testing.T) {
	var spent int
	for seed := range uint64(8) {
		result := simulate(t, Schedule{
			Seed: seed, Nodes: 3, Founders: 3, SnapshotEntries: 2, Pause: time.Second,
			Remoteness: []time.Duration{0, 150 * time.Millisecond}, Steps: []Step{{Action: "spend-spares", Target: Anyone, Seed: seed}},
		})
		if len(result.Findings) > 0 {
			t.Errorf("seed %d: %+v", seed, result.Findings)
		}
		spent += result.Paths[sparesSpent]
	}
	if spent == 0 {
		t.Error("no schedule has killed a spare voter")
	}
}

func TestADistantVoterTakesOverFromANearOneWithinASecond(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1, 0, 0, 50*time.Millisecond)
		load := w.clients.steadily(w.hosts[0])
		defer load.stop()
		time.Sleep(10 * time.Second)
		if overview, err := w.clients.overview(w.hosts[0]); overview.FailuresToSpare != 1 || len(overview.Warnings) > 0 {
			t.Errorf("under load: %+v, %v", overview, err)
		}
		w.hosts[1].end(false)
		load.mu.Lock()
		grants := len(load.granted)
		load.mu.Unlock()
		pause := load.longestPause(3 * time.Second)
		t.Logf("after %d logged grants in 10 s, grants paused for %v", grants, pause)
		if grants < 9900 || pause >= time.Second {
			t.Fail()
		}
	})
}

func TestAVoterThatLagsIsNoSpare(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1)
		w.hosts[2].setDisk(simdisk.Hung)
		w.requireGrant(t)
		time.Sleep(lagShows)
		for _, h := range w.hosts[:2] {
			if overview, err := w.clients.overview(h); overview.FailuresToSpare != 0 || !w.warns(h, "n3 is more than 1s behind") {
				t.Errorf("%s: %+v, %v", h, overview, err)
			}
		}
		w.hosts[2].setDisk(simdisk.Sound)
		eventually(t, "n3 is a spare again", func() bool {
			overview, _ := w.clients.overview(w.hosts[0])
			return overview.FailuresToSpare == 1 && len(overview.Warnings) == 0
		})
	})
}

// Votes split by chance, and can do so many times in a row. So one election of the five may take long.
func TestVotersThatAreFarApartElectALeaderAndKeepIt(t *testing.T) {
	const quarter = 75 * time.Millisecond // of a round trip
	long := 0
	for seed := range uint64(5) {
		inBubble(t, func(t *testing.T) {
			w := quietWorld(t, seed, quarter, quarter, quarter)
			eventually(t, "the status names the flag", func() bool { return w.warns(w.hosts[1], "raise --election-timeout") })
			before := w.watch.term
			w.hosts[0].end(seed%2 == 0)
			c, start := w.clients.newClient(probeTimeout), time.Now()
			eventually(t, "a block is granted", func() bool { return c.loggedBlock(w.hosts[1]) })
			took, elected := time.Since(start), w.watch.term
			time.Sleep(time.Minute)
			t.Logf("a block after %v, and %d terms in a minute", took, w.watch.term-before)
			if w.watch.term != elected {
				t.Errorf("the leader of term %d has not kept the lead", elected)
			}
			if took > GrantLimit || elected-before > 6 {
				long++
			}
		})
	}
	if long > 1 {
		t.Errorf("%d elections took long", long)
	}
}

// At these round trips, a new connection is made within a poll's time-out, but its first answer comes after it.
func TestAClusterIsFoundedWithADistantVoter(t *testing.T) {
	for _, roundTrip := range []time.Duration{350 * time.Millisecond, 400 * time.Millisecond, 490 * time.Millisecond} {
		inBubble(t, func(t *testing.T) {
			remoteness := []time.Duration{0, roundTrip / 2}
			firstWorld(t, Schedule{Seed: 1, Nodes: 3, Founders: 3, SnapshotEntries: 4096, Pause: time.Hour, Remoteness: remoteness})
		})
	}
}

// Its answers come too late for a hand-over, and it ends only once the write has hung for 10 s.
func TestADistantLeaderWhoseDiskHangsFallsSilent(t *testing.T) {
	const quarter = 75 * time.Millisecond // of a round trip
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1, quarter, quarter, quarter)
		time.Sleep(10 * time.Second)
		delay := links(simnet.Link{Delay: 400 * time.Millisecond}, simnet.Link{Delay: 100 * time.Millisecond}, 1)
		delay(w, w.hosts[0], rand.New(rand.NewPCG(1, 1)))
		w.hosts[0].setDisk(simdisk.Hung)
		go w.clients.newClient(probeTimeout).loggedBlock(w.hosts[0])
		time.Sleep(8 * time.Second)
		if overview, err := w.clients.overview(w.hosts[1]); err != nil || overview.Leader == "n1" {
			t.Errorf("n2 follows %q, %v", overview.Leader, err)
		}
	})
}

// A write takes twice the election time-out, and a vote needs two.
func TestElectionsThatKeepFailingWaitLonger(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := quietWorld(t, 1)
		for _, h := range w.hosts {
			h.setDisk(simdisk.Slow)
		}
		w.hosts[0].end(false)
		c, start := w.clients.newClient(probeTimeout), time.Now()
		eventually(t, "a block is granted", func() bool { return c.loggedBlock(w.hosts[1]) })
		t.Log("a block after", time.Since(start))
		if !w.warns(w.hosts[1], "elections have kept failing") && !w.warns(w.hosts[2], "elections have kept failing") {
			t.Error("the status does not say so")
		}
		w.repairAll(rand.New(rand.NewPCG(1, 1)))
		eventually(t, "the time-out is as before", func() bool { return !w.warns(w.hosts[1], "--election-timeout") })
	})
}

func TestAFillingDiskIsReportedByEveryNode(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := firstWorld(t, Schedule{Seed: 1, Nodes: 3, Founders: 3, SnapshotEntries: 8, Pause: 200 * time.Millisecond})
		w.hosts[2].setDisk(simdisk.Cramped)
		for _, h := range w.hosts[:3] {
			eventually(t, "it warns", func() bool {
				return w.warns(h, "the disk of n3 has 1 MiB free") && w.warns(h, "n3 cannot store a snapshot")
			})
		}
		w.hosts[2].setDisk(simdisk.Sound)
		eventually(t, "the warnings are gone", func() bool { return !w.warns(w.hosts[0], "n3") })
	})
}
