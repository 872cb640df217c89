package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// aftermath is how long clients go on calling a cluster that a disaster has struck, before
// the operator acts. It is enough to elect a leader and to look at the archive.
const aftermath = 2 * time.Second

// archiveActions are for schedules with an archive.
var archiveActions = []action{
	{"slow-archive", 3, false, spoilArchive(simstore.Slow)},
	{"hang-archive", 1, false, spoilArchive(simstore.Hung)},
	{"cut-archive", 1, false, spoilArchive(simstore.Away)},
	{"fill-archive", 2, false, spoilArchive(simstore.Full)},
	{"unmount-archive", 1, false, spoilArchive(simstore.Unmounted)},
	{"mend-archive", 2, false, spoilArchive(simstore.Sound)},
}

// After each disaster, the schedule goes on with a new cluster that is restored from the archive, or recovered with it.
var disasters = []action{
	{"lose-all", 2, false, (*world).loseAll},
	{"abandon", 2, false, (*world).abandon},
	{"roll-back", 2, false, (*world).rollBack},
}

func spoilArchive(condition simstore.Condition) func(*world, *host, *rand.Rand) {
	return func(w *world, _ *host, _ *rand.Rand) {
		if condition == simstore.Away || condition == simstore.Hung || condition == simstore.Unmounted {
			for _, replaced := range w.generations[:w.generation-1] {
				replaced.cutOff.Store(true)
			}
		}
		w.archive.SetCondition(condition)
	}
}

func (w *world) archiveAils() bool {
	return w.archive != nil && w.archive.Condition() != simstore.Sound
}

// loseAll ends every node. A careless operator may wipe them, and start them again at once.
func (w *world) loseAll(_ *host, random *rand.Rand) {
	w.watch.ruin()
	w.wipedAll = random.IntN(3) == 0
	for _, h := range w.hosts {
		h.end(true)
		if w.wipedAll {
			h.wipe()
		}
	}
	if w.wipedAll {
		w.repairAll(random)
		time.Sleep(aftermath)
		c := w.clients.newClient(quickTimeout)
		defer c.close()
		// As a program would when it starts. A new cluster that took this would issue the first IDs again.
		c.send(w.hosts[0], api.Put("/v1/sequences/"+plainSequence, ""), nil)
		c.loggedBlock(w.hosts[0])
	}
}

// abandon leaves the cluster running, with its clients, while its successor starts.
func (w *world) abandon(*host, *rand.Rand) {
	w.leftRunning = true
	w.watch.ruin()
}

// rollBack copies most disks in one instant, and puts the copies back after anything from a millisecond to many records.
// The other hosts stay down. The nodes may find out, or go on as after a power cut; either way they must issue nothing twice.
func (w *world) rollBack(_ *host, random *rand.Rand) {
	copies := map[*host]*simdisk.Disk{}
	for _, h := range w.where(func(h *host) bool { return h.inUse && random.IntN(6) > 0 }) {
		_, disk := h.identity()
		copies[h] = disk.Copy()
	}
	length := oneOf(random, 2*time.Millisecond, 30*time.Millisecond, 300*time.Millisecond, time.Second)
	if random.IntN(12) == 0 {
		length = 30 * time.Second // seldom, since it costs as much as many other disasters
	}
	if random.IntN(2) == 0 {
		w.recover(random) // so that at least one block is granted in between
	}
	time.Sleep(time.Duration(random.Int64N(int64(length))))
	if w.lost || w.watch.failed() {
		return
	}
	w.watch.ruin()
	for _, h := range w.hosts {
		h.end(copies[h] == nil) // after a power cut, clients would spend the aftermath waiting on their old connections
	}
	if random.IntN(2) == 0 {
		w.archive.SetCondition(simstore.Sound)
	}
	w.watch.note("put the disks back")
	for _, h := range w.where(func(h *host) bool { return copies[h] != nil }) {
		h.insert(copies[h])
		w.repair(h, random)
	}
	time.Sleep(aftermath)
	if running := w.where((*host).sound); len(running) > 0 {
		w.noteRollback(oneOf(random, running...))
	}
}

// noteRollback counts what a node has made of a rollback.
func (w *world) noteRollback(h *host) {
	c := w.clients.newClient(quickTimeout)
	defer c.close()
	var archive struct{ State string }
	c.send(h, api.Get("/v1/archive"), &archive) // with no answer, there is nothing to count
	if archive.State == "rolled_back" {
		w.watch.update(func(r *Result) { r.Paths[rollbackSeen]++ })
	} else if c.loggedBlock(h) {
		w.watch.update(func(r *Result) { r.Paths[shortRollback]++ })
	}
}

// restore does what `recover --archive` does on some node's disk, or else `archive restore`
// on an empty one, both with --force. It returns the disk of the new cluster's first node.
func (w *world) restore(random *rand.Rand) (*simdisk.Disk, error) {
	if w.archive.Condition() != simstore.Slow {
		w.archive.SetCondition(simstore.Sound)
	}
	disk := simdisk.New(random.Uint64())
	if h := oneOf(random, w.hosts...); h.inUse && !w.wipedAll {
		h.end(false)
		_, survivor := h.identity()
		survivor = survivor.Copy()
		err := restore.ErrNothingToRecover
		if survivor.Exists(dataDir + "/raft.db") { // its node may have been killed as it first started
			err = w.restoreOn(survivor, true)
		}
		if !errors.Is(err, restore.ErrNothingToRecover) {
			return survivor, err
		}
	}
	return disk, w.restoreOn(disk, false)
}

func (w *world) restoreOn(disk *simdisk.Disk, survivor bool) error {
	ctx := context.Background()
	options := restore.Options{DataDir: dataDir, Name: "n1", Disk: disk, Force: true}
	plan, err := restore.Plan(ctx, restore.Sources{Survivor: survivor, Archive: w.archive}, options)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := restore.Commit(ctx, plan); err != nil || plan.Exact {
		return err
	}
	return fmt.Errorf("it was not exact: %q", plan.Objections)
}
