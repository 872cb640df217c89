package sim

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

// An action is something that a step can do to a host, or ask of it.
type action struct {
	name    string
	weight  int
	strikes bool // it is a fault of the host's
	do      func(w *world, h *host, random *rand.Rand)
}

const blackout = "blackout" // a power cut of every host

var actions = []action{
	{"kill", 3, true, func(_ *world, h *host, _ *rand.Rand) { h.end(false) }},
	{"power-cut", 3, true, func(_ *world, h *host, _ *rand.Rand) { h.end(true) }},
	{"stop", 1, true, func(_ *world, h *host, _ *rand.Rand) { h.stop() }},
	{"freeze", 4, true, func(_ *world, h *host, _ *rand.Rand) { h.setFrozen(true) }},
	{"isolate", 6, true, links(simnet.Link{Cut: true}, simnet.Link{Cut: true}, 1)},
	{"cut-some", 2, true, links(simnet.Link{Cut: true}, simnet.Link{Cut: true}, 0.5)},
	{"mute", 2, true, links(simnet.Link{Cut: true}, simnet.Link{}, 1)},
	{"deafen", 2, true, links(simnet.Link{}, simnet.Link{Cut: true}, 1)},
	{"lose", 1, true, links(simnet.Link{Loss: 0.3}, simnet.Link{Loss: 0.3}, 1)},
	{"delay", 1, true, links(simnet.Link{Delay: 400 * time.Millisecond}, simnet.Link{Delay: 100 * time.Millisecond}, 1)},
	{"drop-connections", 1, true, func(w *world, h *host, _ *rand.Rand) { w.network.DropConnections(h.name) }},
	{"slow-disk", 1, true, spoilDisk(simdisk.Slow)},
	{"hang-disk", 2, true, spoilDisk(simdisk.Hung)},
	{"cramp-disk", 1, true, spoilDisk(simdisk.Cramped)},
	{"fill-disk", 1, true, spoilDisk(simdisk.Full)},
	{"jump-clock", 1, true, func(_ *world, h *host, random *rand.Rand) {
		h.clockOffset.Store(int64(oneOf(random, -time.Hour, -3*time.Second, 500*time.Millisecond, 3*time.Second, time.Hour)))
	}},
	{blackout, 1, true, func(w *world, _ *host, _ *rand.Rand) {
		for _, h := range w.hosts {
			h.end(true)
		}
	}},
	{"fail-dns", 1, false, func(w *world, _ *host, random *rand.Rand) { w.setDNS(random.IntN(4) == 0) }},

	{"repair", 10, false, (*world).repairOne},
	{"transfer", 3, false, (*world).transfer},
	{"grow", 2, false, (*world).grow},
	{"remove", 2, false, (*world).remove},
	{"upgrade", 1, false, (*world).upgrade},
	{"rush", 1, false, (*world).rush},
}

// zoneActions are for the schedules that have zones.
var zoneActions = []action{
	{"lose-zone", 3, true, func(w *world, h *host, _ *rand.Rand) {
		for _, neighbour := range w.where(func(other *host) bool { return other.zone() == h.zone() }) {
			neighbour.end(true)
		}
	}},
}

// links changes the ways out of and into a host, for a share of its peers.
func links(out, in simnet.Link, share float64) func(*world, *host, *rand.Rand) {
	return func(w *world, h *host, random *rand.Rand) {
		for _, peer := range w.hosts {
			if peer != h && random.Float64() < share {
				w.network.SetLink(h.name, peer.name, out)
				w.network.SetLink(peer.name, h.name, in)
			}
		}
		h.linksSpoilt = true
	}
}

func spoilDisk(condition simdisk.Condition) func(*world, *host, *rand.Rand) {
	return func(_ *world, h *host, _ *rand.Rand) { h.setDisk(condition) }
}

// repairOne mends a host that is not meant to stay away.
func (w *world) repairOne(_ *host, random *rand.Rand) {
	if ailing := w.where(func(h *host) bool { return h.ailing() && !h.staysAway }); len(ailing) > 0 {
		w.repair(oneOf(random, ailing...), random)
	}
}

// rush has the leader reserve, and half the time hand over. Otherwise a fault would nearly always burn what it could give back.
func (w *world) rush(h *host, random *rand.Rand) {
	w.clients.rush(h, random.IntN(2) == 0)
	if random.IntN(2) == 0 {
		w.transfer(h, random)
	}
}

// transfer may name any node, as an operator who does not know of its troubles would.
func (w *world) transfer(h *host, random *rand.Rand) {
	path := "/v1/leader/transfer"
	if random.IntN(4) > 0 {
		path += "?to=" + oneOf(random, w.where(func(h *host) bool { return h.inUse })...).name
	}
	w.clients.operate(h, api.Post("%s", path))
}

// grow starts an empty node on a host that has none, or whose node was removed.
func (w *world) grow(_ *host, random *rand.Rand) {
	if spare := w.where(func(h *host) bool { return !h.inUse || h.removed() }); len(spare) > 0 {
		h := oneOf(random, spare...)
		h.end(false)
		h.wipe()
		h.inUse = true
		w.repair(h, random)
	}
}

// remove takes out any voter, dead or alive, while there are more than three.
func (w *world) remove(h *host, random *rand.Rand) {
	if voters := w.watch.committedVoters(); len(voters) > 3 {
		w.clients.operate(h, api.Request{Method: http.MethodDelete, Path: "/v1/nodes/" + oneOf(random, voters...)})
	}
}

// upgrade replaces the binary on every host, and restarts one that runs the old.
// If none does, it mends them all, since none may be silent. Then it tries to finish.
func (w *world) upgrade(h *host, random *rand.Rand) {
	w.oldRelease = false
	if i := slices.IndexFunc(w.hosts, (*host).runsOldRelease); i >= 0 {
		w.hosts[i].end(false)
		w.repair(w.hosts[i], random)
	} else if w.schedule.OldFormat {
		w.repairAll(random)
		time.Sleep(time.Second)
	}
	w.clients.operate(h, api.Post("/v1/upgrade/finish"))
}
