package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
)

const (
	maxHosts = 6
	// ambushLimit is how long a step waits for an election to strike at.
	ambushLimit = 2 * time.Second
	// settleLimit is how long the nodes may take to be ready and equal, once nothing ails them.
	settleLimit = time.Minute
	// afterLoss is how many steps follow when wipes have cost the cluster its majority for
	// good. It must then stay down, however many empty nodes there are.
	afterLoss = 8
)

// A world is one cluster and all around it. Its methods are for the goroutine that takes the steps.
type world struct {
	schedule Schedule
	network  *simnet.Network
	hosts    []*host
	watch    *watch
	clients  *clients

	oldRelease        bool // is what a node starts as
	dnsDown, anyMoved bool
	lost              bool // its majority, for good
	stepsSinceLoss    int
}

// Run puts a new cluster through a schedule. Call it inside a testing/synctest
// bubble, in which it leaves goroutines behind.
func Run(schedule Schedule) Result {
	w := &world{schedule: schedule, network: simnet.New(schedule.Seed), oldRelease: schedule.OldFormat}
	w.watch = &watch{began: time.Now(), elected: make(chan *host), result: Result{Totals: newTotals()}}
	for i := 1; i <= maxHosts; i++ {
		h := &host{world: w, name: fmt.Sprint("n", i), number: i, inUse: i <= schedule.Nodes}
		h.wipe()
		w.hosts = append(w.hosts, h)
	}
	for _, h := range w.hosts[:schedule.Nodes] {
		h.start()
	}
	w.clients = newClients(w)

	w.settle()
	w.clients.start()
	for _, step := range schedule.Steps {
		if w.watch.failed() || w.stepsSinceLoss > afterLoss {
			break
		}
		w.take(step)
	}
	w.recover(rand.New(rand.NewPCG(schedule.Seed, 3)))
	return w.finish()
}

func (h *host) String() string { return h.name }

func (w *world) where(keep func(*host) bool) []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !keep(h) })
}

func (w *world) setDNS(down bool) {
	w.dnsDown = down
	w.network.SetDNS(down)
}

func (w *world) take(step Step) {
	random := rand.New(rand.NewPCG(step.Seed, 0))
	i := slices.IndexFunc(actions, func(a action) bool { return a.name == step.Action })
	if i < 0 {
		w.watch.fail("schedule", fmt.Sprintf("there is no action %q", step.Action))
		return
	}
	if step.Target == Elected {
		w.mendMajority(random)
	}
	h, action := w.aim(step.Target, random), actions[i]
	// A leader that is struck twice before it is replaced counts once.
	leads := action.strikes && h == w.watch.leading() && !h.ailing()
	w.watch.note(fmt.Sprintf("%s %s (%s)", step.Action, h, step.Target))
	action.do(w, h, random)
	h.staysAway = h.staysAway || step.Long && h.ailing()
	w.watch.update(func(r *Result) {
		r.Steps++
		if r.Actions[step.Action]++; leads {
			r.LeaderFaults++
		}
	})
	time.Sleep(step.Wait)
	if w.lost {
		w.stepsSinceLoss++
		w.repairOne(nil, random)
		time.Sleep(time.Second)
	} else if !step.Hurried {
		w.recover(random)
	}
}

// aim falls back on any node if there is no such target.
func (w *world) aim(target Target, random *rand.Rand) *host {
	if leader := w.watch.leading(); target == Elected && (leader == nil || leader.ailing()) {
		select {
		case h := <-w.watch.elected:
			return h
		case <-time.After(ambushLimit):
		}
	}
	if leader := w.watch.leading(); target != Anyone && leader != nil {
		return leader
	}
	if running := w.where((*host).runs); len(running) > 0 {
		return oneOf(random, running...)
	}
	return w.hosts[0]
}

// recover mends no more than it takes to have a sound majority, and sees that grant a block.
func (w *world) recover(random *rand.Rand) {
	for granted := false; !granted && !w.lost && !w.watch.failed(); granted = w.awaitGrant() {
		w.mendMajority(random)
	}
}

// mendMajority repairs one host after another until there is a sound majority, or
// it is clear that wipes have made that impossible.
func (w *world) mendMajority(random *rand.Rand) {
	for !w.lost && w.soundMajority() == nil {
		ailing := w.where((*host).ailing)
		switch {
		case w.dnsDown && (w.anyMoved || len(ailing) == 0):
			w.setDNS(false)
		case len(ailing) == 0:
			time.Sleep(time.Second) // a node that has just started may yet tell its ID
			w.lost = w.soundMajority() == nil && len(w.where((*host).ailing)) == 0
		default:
			if h := oneOf(random, ailing...); !h.staysAway || random.IntN(8) == 0 {
				w.repair(h, random)
				if w.soundMajority() == nil {
					time.Sleep(oneOf(random, 0, w.schedule.Repairs/2, w.schedule.Repairs))
				}
			}
		}
	}
}

// repair ends all that ails a host. If its node is down, it may come back wiped, or elsewhere.
func (w *world) repair(h *host, random *rand.Rand) {
	w.watch.note("repair " + h.name)
	h.staysAway, h.linksSpoilt = false, false
	for _, peer := range w.where(func(peer *host) bool { return !peer.linksSpoilt }) {
		w.network.SetLink(h.name, peer.name, simnet.Link{})
		w.network.SetLink(peer.name, h.name, simnet.Link{})
	}
	h.clockOffset.Store(0)
	h.setFrozen(false)
	h.setDisk(simdisk.Sound)
	if h.runs() {
		return
	}
	h.end(false) // it may still be stopping
	if random.Float64() < w.schedule.Wipes && w.mayWipe(h) {
		w.watch.note("wipe " + h.name)
		w.watch.update(func(r *Result) { r.Actions["wipe"]++ })
		h.wipe()
	}
	if random.Float64() < w.schedule.Moves && !h.hasShortList() {
		w.watch.note("move " + h.name)
		w.watch.update(func(r *Result) { r.Actions["move"]++ })
		h.moves, w.anyMoved = h.moves+1, true
	}
	h.start()
}

func (w *world) repairAll(random *rand.Rand) {
	for _, h := range w.where((*host).ailing) {
		w.repair(h, random)
	}
}

func (w *world) mayWipe(h *host) bool {
	others := w.where(func(other *host) bool { return other != h })
	if w.schedule.Reckless {
		// The survivor must be one whose address the name lists, as every host's is.
		return countVoters(others, w.watch.committedVoters()) > 0
	}
	return isMajority(others, w.voterSets())
}

// settle waits until every node is ready and all have one state.
func (w *world) settle() {
	var err error
	for start := time.Now(); time.Since(start) < settleLimit; time.Sleep(100 * time.Millisecond) {
		if err = w.clients.agree(w.where(func(h *host) bool { return h.inUse && !h.removed() })); err == nil {
			return
		}
	}
	w.watch.fail("settling", fmt.Sprintf("after %v with no fault: %v", settleLimit, err))
}

// finish ends every fault if the cluster is alive, and checks all that the clients saw.
func (w *world) finish() Result {
	alive := !w.lost && !w.watch.failed()
	if alive {
		w.schedule.Wipes = 0
		w.setDNS(false)
		for range 2 { // a disk that is mended may have cost its node its life in that instant
			w.repairAll(rand.New(rand.NewPCG(0, 0)))
			time.Sleep(time.Second)
		}
	}
	complete := w.clients.stop(alive)
	if alive {
		w.settle()
	}
	findings, totals := w.clients.check(complete)

	w.watch.mu.Lock()
	defer w.watch.mu.Unlock()
	r := w.watch.result
	r.Add(totals)
	r.Schedules, r.Simulated = 1, time.Since(w.watch.began)
	if r.Findings = slices.Concat(findings, r.Findings); len(r.Findings) > 0 {
		for _, line := range w.watch.lines[max(len(w.watch.lines)-keptLines, 0):] {
			r.Log = append(r.Log, line.String())
		}
	} else if !alive {
		r.MajoritiesLost++
	}
	return r
}

// A Result is what came of one schedule.
type Result struct {
	Totals
	Steps    int                `json:"steps"` // how many were taken
	Findings []checkers.Finding `json:"findings,omitempty"`
	Log      []string           `json:"log,omitempty"` // its end, if there are findings
}
