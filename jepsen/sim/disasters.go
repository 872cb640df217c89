package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simdisk"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// aftermath is how long clients go on calling a cluster that a disaster has struck,
// before the operator acts.
const aftermath = 4 * time.Second

// archiveActions are for schedules with an archive. After each disaster, the schedule
// goes on with a new cluster that is restored from the archive, or recovered with it.
var archiveActions = []action{
	{"slow-archive", 3, false, spoilArchive(simstore.Slow)},
	{"hang-archive", 1, false, spoilArchive(simstore.Hung)},
	{"cut-archive", 1, false, spoilArchive(simstore.Away)},
	{"fill-archive", 2, false, spoilArchive(simstore.Full)},
	{"unmount-archive", 1, false, spoilArchive(simstore.Unmounted)},
	{"mend-archive", 2, false, spoilArchive(simstore.Sound)},

	{"lose-all", 2, false, (*world).loseAll},
	{"abandon", 2, false, (*world).abandon},
	{"roll-back", 1, false, (*world).rollBack},
}

func spoilArchive(condition simstore.Condition) func(*world, *host, *rand.Rand) {
	return func(w *world, _ *host, _ *rand.Rand) { w.archive.SetCondition(condition) }
}

func (w *world) archiveAils() bool {
	return w.archive != nil && w.archive.Condition() != simstore.Sound
}

// loseAll ends every node. A careless operator may wipe them, and start them again at once.
func (w *world) loseAll(_ *host, random *rand.Rand) {
	w.watch.ruin()
	careless := random.IntN(3) == 0
	for _, h := range w.hosts {
		if h.end(true); careless {
			h.wipe()
		}
	}
	if careless {
		w.repairAll(random)
		time.Sleep(aftermath)
	}
}

// abandon leaves the cluster running, with its clients, while its successor starts.
func (w *world) abandon(*host, *rand.Rand) { w.watch.ruin() }

// rollBack puts disks back to before the archive's last record. The others stay down.
func (w *world) rollBack(_ *host, random *rand.Rand) {
	w.archive.SetCondition(simstore.Sound)
	copies := map[*host]*simdisk.Disk{}
	for _, h := range w.where(func(h *host) bool { return h.inUse && random.IntN(6) > 0 }) {
		_, disk := h.identity()
		copies[h] = disk.Copy()
	}
	// The first new record may have a mark that the copies have too.
	for range 2 {
		for last := w.lastRecord(); w.lastRecord() == last && !w.lost && !w.watch.failed(); time.Sleep(time.Second) {
			w.recover(random)
		}
	}
	if w.lost || w.watch.failed() {
		return
	}
	w.watch.ruin()
	for _, h := range w.hosts {
		h.end(true)
	}
	for _, h := range w.where(func(h *host) bool { return copies[h] != nil }) {
		h.insert(copies[h])
		w.repair(h, random)
	}
	time.Sleep(aftermath)
}

func (w *world) lastRecord() string {
	names, _ := w.archive.List(context.Background()) // the store is sound
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "record-") })
	return strings.TrimRight(slices.Max(append(names, "")), "ab")
}

// restore does what `recover --archive` does on some node's disk, or else `archive restore`
// on an empty one, both with --force. It returns the disk of the new cluster's first node.
func (w *world) restore(random *rand.Rand) (*simdisk.Disk, error) {
	if w.archive.Condition() != simstore.Slow {
		w.archive.SetCondition(simstore.Sound)
	}
	disk := simdisk.New(random.Uint64())
	if h := oneOf(random, w.hosts...); h.inUse {
		h.end(false)
		_, survivor := h.identity()
		survivor = survivor.Copy()
		err := w.restoreOn(survivor, true)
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
	return restore.Commit(ctx, plan)
}
