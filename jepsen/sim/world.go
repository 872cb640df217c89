package sim

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simnet"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

const (
	leastHosts = 6
	// ambushLimit is how long a step waits for an election to strike at.
	ambushLimit = 2 * time.Second
	// settleLimit is how long the nodes may take to be ready and equal, once nothing ails them.
	settleLimit = time.Minute
	// afterLoss is how many steps follow when wipes have cost the cluster its majority for
	// good. It must then stay down, however many empty nodes there are.
	afterLoss = 8
)

// A lineage is what the generations of a cluster share.
type lineage struct {
	archive     *simstore.Store // nil if they have none
	tokenFile   string          // holds adminToken, if they have an archive
	recorder    *history.Recorder
	began       time.Time
	generations []*world
}

// newLineage needs a directory of the real file system, from which nodes read the admin token.
func newLineage(schedule Schedule, dir string) (*lineage, error) {
	l := &lineage{recorder: history.NewRecorder(), began: time.Now()}
	if !hasArchive(schedule) {
		return l, nil
	}
	l.archive, l.tokenFile = simstore.New(schedule.Seed), filepath.Join(dir, "admin.token")
	return l, os.WriteFile(l.tokenFile, []byte(adminToken), 0o600)
}

// A world is one generation of a cluster and all around it. Its methods are for the goroutine that takes the steps.
type world struct {
	*lineage
	generation int // from 1
	schedule   Schedule
	network    *simnet.Network
	hosts      []*host
	watch      *watch
	clients    *clients

	oldRelease        bool // is what a node starts as
	dnsDown, anyMoved bool
	lost              bool // its majority, for good
	leftRunning       bool // beside its successor
	wipedAll          bool // after it lost every node
	stepsSinceLoss    int

	// cutOff is set once it has been replaced, and the archive that says so could not be read. Its clients read this.
	cutOff atomic.Bool
}

// Run puts a new cluster through a schedule. Call it inside a testing/synctest
// bubble, in which it leaves goroutines behind. It may keep files in dir.
func Run(schedule Schedule, dir string) (Result, error) {
	l, err := newLineage(schedule, dir)
	if err != nil {
		return Result{}, err
	}
	random := rand.New(rand.NewPCG(schedule.Seed, 3))
	w := l.newWorld(schedule, nil)
	for _, step := range schedule.Steps {
		if w.watch.failed() || w.stepsSinceLoss > afterLoss {
			break
		}
		w.take(step)
		if !w.watch.isRuined() {
			continue
		}
		disk, err := w.restore(random)
		if err != nil {
			w.watch.update(func(r *Result) {
				r.Findings = append(r.Findings, checkers.Finding{Check: "restore", Message: err.Error()})
			})
			break
		}
		if w.generation > 1 {
			l.generations[w.generation-2].demolish()
		}
		if !w.leftRunning && random.IntN(4) > 0 { // otherwise the operator forgets what is left of it
			w.demolish()
		}
		w = l.newWorld(schedule, disk)
	}
	if !w.watch.isRuined() {
		w.recover(random)
	}
	return l.finish(schedule), nil
}

// newWorld starts a cluster and its clients: a new cluster, or the one on a restored disk.
func (l *lineage) newWorld(schedule Schedule, restored *simdisk.Disk) *world {
	w := &world{lineage: l, generation: len(l.generations) + 1, schedule: schedule,
		network: simnet.New(schedule.Seed), oldRelease: schedule.OldFormat}
	l.generations = append(l.generations, w)
	w.watch = &watch{began: l.began, elected: make(chan *host), founded: restored != nil, result: Result{Totals: newTotals()}}
	w.watch.note(fmt.Sprint("generation ", w.generation, " starts"))
	for i := 1; i <= max(leastHosts, schedule.Nodes); i++ {
		h := &host{world: w, name: fmt.Sprint("n", i), number: i, inUse: i <= schedule.Nodes}
		h.wipe()
		w.hosts = append(w.hosts, h)
	}
	for i, oneWay := range schedule.Remoteness {
		w.network.SetRemoteness(w.hosts[i].name, oneWay)
	}
	if restored != nil {
		w.hosts[0].insert(restored)
	}
	for _, h := range w.hosts[:schedule.Nodes] {
		h.start()
	}
	w.clients = newClients(w)
	w.settle()
	w.clients.start()
	return w
}

// demolish ends what is left of a cluster that was replaced.
func (w *world) demolish() {
	w.clients.stop(false)
	for _, h := range w.hosts {
		h.end(true)
	}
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
	actions := slices.Concat(actions, archiveActions, disasters, zoneActions, distantActions)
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
	if w.watch.isRuined() {
		return
	}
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
	for !w.lost && !w.watch.failed() {
		if w.mendMajority(random); w.awaitGrant() {
			return
		}
		if w.archiveAils() { // the cluster may be at a horizon, or have restarted
			w.watch.note("mend the archive")
			w.archive.SetCondition(simstore.Sound)
		}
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
	if w.archiveAils() {
		defer w.archive.SetCondition(w.archive.Condition())
		w.archive.SetCondition(simstore.Sound)
	}
	for start := time.Now(); time.Since(start) < settleLimit; time.Sleep(100 * time.Millisecond) {
		if err = w.clients.agree(w.where(func(h *host) bool { return h.inUse && !h.removed() })); err == nil {
			return
		}
	}
	w.watch.fail("settling", fmt.Sprintf("after %v with no fault: %v", settleLimit, err))
}
