package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ticketd/ticketd/cluster"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
)

const (
	// A steady load has so many clients, who together ask for a logged grant every millisecond.
	steadyClients = 50
	// lagShows is how long a load must last for a voter that cannot keep up to be seen lagging.
	lagShows = 3 * time.Second
	// takeOverLimit is how long grants may pause, beyond a few round trips, when only spare voters are lost.
	takeOverLimit = 2 * time.Second
)

// distantActions are for the schedules whose hosts are not all side by side.
var distantActions = []action{{"spend-spares", 1, false, (*world).spendSpares}}

// farthest returns the longest round trip between two hosts.
func (s Schedule) farthest() time.Duration {
	oneWay := slices.Sorted(slices.Values(append([]time.Duration{0, 0}, s.Remoteness...)))
	return 2 * (oneWay[len(oneWay)-1] + oneWay[len(oneWay)-2])
}

func (h *host) remoteness() time.Duration {
	if all := h.world.schedule.Remoteness; h.number <= len(all) {
		return all[h.number-1]
	}
	return 0
}

// spendSpares takes the leader at its word: under load, it kills as many followers as the leader
// says can fail, the fittest first. The others must take over at once.
func (w *world) spendSpares(_ *host, random *rand.Rand) {
	w.setDNS(false)
	w.repairAll(random)
	w.recover(random)
	leader := w.watch.leading()
	if leader == nil || w.lost {
		return
	}
	if follower := oneOf(random, w.where((*host).runs)...); follower != leader && random.IntN(3) == 0 {
		follower.setDisk(simdisk.Hung)
	}
	load := w.clients.steadily(leader)
	defer load.stop()
	w.awaitGrant() // nobody can lag while nothing is committed, as when the sound follower is still catching up
	time.Sleep(lagShows)

	voters := w.watch.committedVoters()
	overview, err := w.clients.overview(leader)
	if err != nil || overview.Leader != leader.name || overview.FailuresToSpare < 1 || len(w.voterSets()) > 1 {
		return
	}
	followers := w.where(func(h *host) bool { return h != leader && h.sound() && countVoters([]*host{h}, voters) > 0 })
	slices.SortStableFunc(followers, func(a, b *host) int { return cmp.Compare(a.remoteness(), b.remoteness()) })
	followers = followers[:min(overview.FailuresToSpare, len(followers))]
	w.watch.note(fmt.Sprintf("%s has %d failures to spare; kill %v", leader, overview.FailuresToSpare, followers))
	for _, h := range followers {
		h.end(false)
	}
	limit := takeOverLimit + 10*w.schedule.farthest()
	pause := load.longestPause(limit)
	if !slices.Equal(voters, w.watch.committedVoters()) || len(w.voterSets()) > 1 {
		return // an earlier step's change of membership came in between
	}
	w.watch.update(func(r *Result) { r.Paths[sparesSpent]++ })
	if pause >= limit {
		w.watch.fail("spares", fmt.Sprintf("%s said that %d voters could fail, but granted nothing for %v without %v",
			leader, overview.FailuresToSpare, limit, followers))
	}
}

func (all *clients) overview(h *host) (overview cluster.Overview, err error) {
	c := all.newClient(probeTimeout)
	defer c.close()
	err = c.send(h, api.Get("/v1/nodes"), &overview).Err()
	return overview, err
}

// A steadyLoad asks one node for a thousand logged grants a second, or for as many as it gives.
type steadyLoad struct {
	stopping chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	granted []time.Time
}

func (all *clients) steadily(h *host) *steadyLoad {
	load := &steadyLoad{stopping: make(chan struct{})}
	for i := range steadyClients {
		c := all.newClient(callTimeout)
		load.running.Go(func() {
			defer c.close()
			time.Sleep(time.Duration(i) * time.Millisecond)
			for turns := time.Tick(steadyClients * time.Millisecond); !closed(load.stopping); <-turns {
				if c.loggedBlock(h) {
					load.mu.Lock()
					load.granted = append(load.granted, time.Now())
					load.mu.Unlock()
				}
			}
		})
	}
	return load
}

// longestPause waits for a while, and returns the longest stretch of it without a grant.
func (l *steadyLoad) longestPause(while time.Duration) (longest time.Duration) {
	last := time.Now()
	time.Sleep(while)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range l.granted {
		// Replies that were already on their way say nothing of the cluster.
		if at.Sub(last) > 10*time.Millisecond || longest > 0 && at.After(last) {
			longest, last = max(longest, at.Sub(last)), at
		}
	}
	return max(longest, time.Since(last))
}

func (l *steadyLoad) stop() {
	close(l.stopping)
	l.running.Wait()
}
