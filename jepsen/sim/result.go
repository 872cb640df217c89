package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// A Result is what came of one schedule.
type Result struct {
	Totals
	Steps    int                `json:"steps"` // how many were taken
	Findings []checkers.Finding `json:"findings,omitempty"`
	Log      []string           `json:"log,omitempty"` // its end, if there are findings
}

// finish ends each generation of a cluster, the newest first, and checks all that their clients saw.
func (l *lineage) finish(schedule Schedule) (r Result) {
	var lines []line
	complete := false
	for _, w := range slices.Backward(l.generations) {
		complete = w.finish() || complete
		w.watch.update(func(own *Result) {
			r.Add(own.Totals)
			r.Steps, r.Findings = r.Steps+own.Steps, append(r.Findings, own.Findings...)
			lines = append(lines, w.watch.lines...)
		})
	}
	findings, totals := schedule.check(l.recorder.Ops(), complete)
	r.Add(totals)
	r.Findings = slices.Concat(findings, r.Findings)
	r.Schedules, r.Simulated = 1, time.Since(l.began)
	if len(r.Findings) > 0 {
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
		for _, line := range lines[max(len(lines)-keptLines, 0):] {
			r.Log = append(r.Log, line.String())
		}
	}
	return r
}

// finish ends every fault if the cluster is alive. It reports whether every call with a key, to any generation, was seen through.
func (w *world) finish() (complete bool) {
	alive := !w.lost && !w.watch.failed() && !w.watch.isRuined()
	if alive {
		w.schedule.Wipes = 0
		w.setDNS(false)
		if w.archiveAils() {
			w.archive.SetCondition(simstore.Sound)
		}
		for range 2 { // a disk that is mended may have cost its node its life in that instant
			w.repairAll(rand.New(rand.NewPCG(0, 0)))
			time.Sleep(time.Second)
		}
	}
	complete = w.clients.stop(alive)
	if alive {
		w.settle()
	}
	if alive && w.generation > 1 {
		w.generations[w.generation-2].demolish() // if it was left running, it has answered since the last recheck
		w.clients.recheck()
	}
	formatRose := w.clients.formatRose()
	w.watch.update(func(r *Result) {
		r.Paths[replayedKey] = int(w.clients.replays.Load())
		if formatRose {
			r.Paths[formatRise]++
		}
		if w.lost {
			r.MajoritiesLost++
		}
	})
	return complete && !w.watch.failed()
}
