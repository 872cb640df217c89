package sim

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
	"github.com/ticketd/ticketd/jepsen/sim/internal/simstore"
)

// A Result is what came of one schedule.
type Result struct {
	Totals
	Steps    int                `json:"steps"` // how many were taken
	Findings []checkers.Finding `json:"findings,omitempty"`
	Log      []string           `json:"log,omitempty"` // its end, if there are findings
}

// finish checks each generation of a cluster by itself, and that no two issued the same.
func finish(generations []*world) (r Result) {
	var lines []line
	issued := map[string][][]*history.Op{}
	for _, w := range slices.Backward(generations) {
		own := w.finish()
		r.Add(own.Totals)
		r.Steps, r.Findings = r.Steps+own.Steps, append(r.Findings, own.Findings...)
		w.watch.update(func(*Result) { lines = append(lines, w.watch.lines...) })
		for generator, ops := range w.clients.recorder.Ops() {
			issued[generator] = append(issued[generator], ops)
		}
	}
	for _, ops := range issued {
		r.Findings = append(r.Findings, checkers.AcrossGenerations(ops)...)
	}
	r.Schedules, r.Simulated = 1, time.Since(generations[0].watch.began)
	if len(r.Findings) > 0 {
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
		for _, line := range lines[max(len(lines)-keptLines, 0):] {
			r.Log = append(r.Log, line.String())
		}
	}
	return r
}

// finish ends every fault if the cluster is alive, and checks all that its clients saw.
func (w *world) finish() Result {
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
	complete := w.clients.stop(alive)
	if alive {
		w.settle()
	}
	findings, totals := w.clients.check(complete && !w.restored)

	w.watch.mu.Lock()
	defer w.watch.mu.Unlock()
	r := w.watch.result
	r.Add(totals)
	if r.Findings = slices.Concat(findings, r.Findings); w.lost {
		r.MajoritiesLost++
	}
	return r
}
