package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

// scanForWorker is the rule by which a worker is picked, or -1, spelled out with no index.
func scanForWorker(format Format, f *flake, nonce string, nowMS int64) int64 {
	for _, s := range f.slots {
		if s.held(nowMS) && strings.HasSuffix(s.lease, "-"+nonce) {
			return s.Worker
		}
	}
	if format >= sinceWorkersInTurn {
		for worker := f.workers.First; worker < f.workers.end(); worker++ {
			if _, used := f.slotPosition(worker); !used {
				return worker
			}
		}
		longest := slices.MinFunc(f.slots, func(a, b slot) int { return int(a.freeAtMS() - b.freeAtMS()) })
		if longest.readyAtMS() <= nowMS {
			return longest.Worker
		}
	}
	var soonest *slot
	unused := f.workers.First
	for _, s := range f.slots {
		if s.Worker == unused {
			unused++
		}
		switch {
		case s.freeAtMS() > nowMS:
		case s.UntilMS <= nowMS:
			return s.Worker
		case soonest == nil || s.UntilMS < soonest.UntilMS:
			soonest = &s
		}
	}
	switch {
	case unused < f.workers.end():
		return unused
	case soonest != nil:
		return soonest.Worker
	}
	return -1
}

func TestTheIndexPicksTheWorkerThatAScanWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		put := &PutSnowflake{Name: "s", Workers: WorkerRange{groupSize - 1, 3}, Definition: SnowflakeDefinition{Bits: "time:41,worker:10,sequence:2", TickMS: 100, MaxTTLMS: 3000}}
		m.must(put)
		current := func() *flake { return m.state.generators[Snowflakes].byName["s"].(*flake) }
		leases := []Lease{{}}
		t.Repeat(upsets(m, put, map[string]func(*rapid.T){
			"lease": func(t *rapid.T) {
				for _, nonce := range rapid.SliceOfN(rapid.StringMatching("([1-3a]-)?[a-h]|a?-"), 1, 6).Draw(t, "nonces") {
					cmd := &TakeLease{Name: "s", TTLMS: rapid.Int64Range(1000, 3000).Draw(t, "ttl"), Nonce: nonce}
					want := scanForWorker(m.state.Format(), current(), nonce, m.header.NowMS)
					if err := m.do(cmd); err == nil && cmd.Lease.Window.Worker == want {
						leases = append(leases, cmd.Lease)
					} else if want >= 0 || !problem.Is(err, problem.NoFreeWorker) {
						t.Fatalf("got %v, %v; want worker %d", cmd.Lease.Window, err, want)
					}
				}
			},
			"renew": func(t *rapid.T) {
				_ = m.do(&RenewLease{Name: "s", Secret: rapid.SampledFrom(leases).Draw(t, "lease").Secret})
			},
			"release": func(t *rapid.T) {
				lease := leases[rapid.IntRange(max(len(leases)-5, 0), len(leases)-1).Draw(t, "lease")]
				_ = m.do(&ReleaseLease{Name: "s", Secret: lease.Secret, LastMS: m.header.NowMS + rapid.Int64Range(-200, 1500).Draw(t, "last")})
			},
			"widen": func(t *rapid.T) {
				below := rapid.Int64Range(0, min(put.Workers.First, 1)).Draw(t, "below")
				put.Workers = WorkerRange{put.Workers.First - below, put.Workers.Count + 1}
				m.must(put)
			},
			"view": func(*rapid.T) { m.state.View() },
			"": func(t *rapid.T) {
				f := current()
				taken := slices.DeleteFunc(slices.Clone(f.slots), func(s slot) bool { return s.freeAtMS() <= m.header.NowMS })
				if free := f.freeWorkers(m.header.NowMS); free != f.workers.Count-int64(len(taken)) {
					t.Fatalf("%d of %v are said to be free, and %d are taken", free, f.workers, len(taken))
				}
			},
		}))
	})
}

func BenchmarkALeaseBesideOthers(b *testing.B) {
	for _, held := range []int64{100, 30_000} {
		b.Run(fmt.Sprint(held), func(b *testing.B) {
			m := newMachine(b)
			m.must(&PutSnowflake{Name: "s", Definition: SnowflakeDefinition{Bits: "time:41,worker:16,sequence:2", TickMS: 1, MaxTTLMS: maxTTLMS}})
			// With this much time between leases, each takes the worker of the oldest.
			take := func() {
				m.header.NowMS += maxTTLMS / held
				m.must(&TakeLease{Name: "s", Nonce: fmt.Sprint(m.index)})
			}
			for range held {
				take()
			}
			for b.Loop() {
				take()
			}
		})
	}
}
