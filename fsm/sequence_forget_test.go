package fsm

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

// forget takes every step, and returns how many partitions and rows they freed.
func (m *machine) forget(name, prefix string) (partitions, rows int64, err error) {
	for step := (&Forget{Name: name, Prefix: prefix}); ; step = (&Forget{Name: name, Prefix: prefix, From: step.Next}) {
		err := m.do(step)
		partitions, rows = partitions+step.Partitions, rows+step.Rows
		if err != nil || !step.More {
			return partitions, rows, err
		}
	}
}

func init() {
	verbs["close"] = func(s step) (string, error) {
		return "ok", s.change(&ClosePartitions{Name: s.name, Prefix: s.args["prefix"], Closed: true})
	}
	verbs["reopen"] = func(s step) (string, error) {
		return "ok", s.change(&ClosePartitions{Name: s.name, Prefix: s.args["prefix"]})
	}
	verbs["forget"] = func(s step) (string, error) {
		partitions, rows, err := s.forget(s.name, s.args["prefix"])
		return fmt.Sprintf("%d partitions, %d rows", partitions, rows), err
	}
	verbs["totals"] = func(s step) (string, error) { return fmt.Sprintf("%+v", s.state.Totals()), nil }
}

func TestForgettingNeverLetsANumberBeIssuedAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.must(&RaiseFormat{To: NewestFormat})
		m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: rapid.Bool().Draw(t, "ledger")})
		partition, prefix := rapid.StringMatching("[ab]:1(0|-[12])?"), rapid.StringMatching("[ab](:(1(0|-1?)?)?)?")
		under := func(partition string, prefixes []string) bool {
			return slices.ContainsFunc(prefixes, func(p string) bool {
				rest, ok := strings.CutPrefix(partition, p)
				return ok && (rest == "" || strings.ContainsAny(rest[:1]+p[len(p)-1:], ":-"))
			})
		}
		type saved struct {
			snapshot        []byte
			closed, forever []string
		}
		var now, backup saved
		backup.snapshot, _ = m.state.Snapshot()
		issued, keys := map[string]bool{}, 0
		t.Repeat(map[string]func(*rapid.T){
			"grant": func(t *rapid.T) {
				for _, p := range rapid.SliceOfN(partition, 1, 6).Draw(t, "partitions") {
					keys++
					g := &Grant{Name: "s", Partition: p, Key: fmt.Sprint(keys)}
					err := m.do(g)
					if want := under(p, now.closed) || under(p, now.forever); want != problem.Is(err, problem.Closed) || !want && err != nil {
						t.Fatalf("%s gave %v; closed are %q and %q", p, err, now.closed, now.forever)
					}
					number := fmt.Sprint(p, " ", g.Block.First)
					if err == nil && issued[number] {
						t.Fatalf("%s was issued twice", number)
					}
					issued[number] = true
				}
			},
			"close": func(t *rapid.T) {
				p := prefix.Draw(t, "prefix")
				m.must(&ClosePartitions{Name: "s", Prefix: p, Closed: true})
				now.closed = append(slices.Clone(now.closed), p)
			},
			"reopen": func(t *rapid.T) {
				p := prefix.Draw(t, "prefix")
				others := slices.DeleteFunc(slices.Clone(now.closed), func(other string) bool { return other == p })
				err := m.do(&ClosePartitions{Name: "s", Prefix: p})
				if want := under(p, others) || under(p, now.forever); want != problem.Is(err, problem.Conflict) {
					t.Fatalf("%s gave %v", p, err)
				} else if !want {
					now.closed = others
				}
			},
			"forget": func(t *rapid.T) {
				p := prefix.Draw(t, "prefix")
				_, _, err := m.forget("s", p)
				if want := under(p, now.closed) || under(p, now.forever); want == problem.Is(err, problem.Conflict) {
					t.Fatalf("%s gave %v", p, err)
				} else if want {
					now.forever = append(slices.Clone(now.forever), p)
				}
			},
			"view":    func(*rapid.T) { m.state.View() },
			"restart": func(*rapid.T) { m.restart() },
			"back up": func(*rapid.T) {
				backup = now
				backup.snapshot, _ = m.state.Snapshot()
			},
			"restore": func(t *rapid.T) {
				// As an archive's horizon does, this goes by how far the sequence says that it has come.
				horizon := m.state.lookUp(generatorID{Sequences, "s"}).distance()
				for _, state := range []*State{m.state, m.replica} {
					if err := state.Restore(backup.snapshot); err != nil {
						t.Fatal(err)
					}
					state.lookUp(generatorID{Sequences, "s"}).base().horizon = horizon
					state.SkipAll(func(Kind, string) Skip { return Skip{ToHorizon: true, NowMS: m.header.NowMS} })
				}
				m.elect()
				now = backup
			},
			"": func(t *rapid.T) {
				infos, _, _ := m.state.Partitions("s", Page{Limit: 100})
				s := m.state.lookUp(generatorID{Sequences, "s"}).(*sequence)
				want := Limits{Generators: 1, Partitions: int64(len(infos) + s.closures.Len()), Keys: s.keys.count(), LedgerRows: s.ledgerRows()}
				if got := m.state.Totals(); got != want ||
					slices.ContainsFunc(infos, func(i PartitionInfo) bool { return under(i.Partition, now.forever) }) {
					t.Fatalf("the totals are %+v, want %+v; the partitions are %v", got, want, infos)
				}
			},
		})
	})
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// run applies commands to a state with no replica and no encoding, which large tests cannot afford.
func (s *State) run(t fataler, cmd Command) {
	if err := cmd.apply(&txn{contents: &s.contents, Header: Header{Limits: DefaultLimits()}}); err != nil {
		t.Fatalf("%T: %v", cmd, err)
	}
}

func (s *State) closeAndForget(t fataler, prefix string) (longestStep time.Duration) {
	s.run(t, &ClosePartitions{Name: "s", Prefix: prefix, Closed: true})
	for step := (&Forget{More: true}); step.More; {
		step = &Forget{Name: "s", Prefix: prefix, From: step.Next}
		start := time.Now()
		s.run(t, step)
		longestStep = max(longestStep, time.Since(start))
	}
	return longestStep
}

func dailyInvoices(t fataler) *State {
	s := New()
	s.Upgrade()
	s.run(t, &PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true,
		Ledger: true, HiddenParts: 1, Format: "{partition}-{id:3}{check:luhn}"})
	return s
}

// make test runs a tenth of the tenants for two years. make test-long runs the full size.
func TestTenantsWithDailyCountersRunForYearsInFlatMemory(t *testing.T) {
	tenants, years := 100, 2
	if *fullSize {
		tenants, years = 1000, 5
	}
	s, before := dailyInvoices(t), heapBytes()
	var settled int64
	first := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for day := first; day.Before(first.AddDate(years, 0, 0)); day = day.AddDate(0, 0, 1) {
		for tenant := range tenants {
			// Each text holds its day, so a tenant's texts differ if each day starts at 1 and old days are refused.
			g := &Grant{Name: "s", Partition: fmt.Sprint("t", tenant, day.Format(":2006-01-02")), Key: day.Format("order-20060102")}
			if s.run(t, g); g.Block.First != 1 || g.Replayed {
				t.Fatalf("%+v", g)
			}
		}
		if day.Day() != 1 || day.Before(first.AddDate(0, 2, 0)) {
			continue
		}
		for tenant := range tenants {
			month := fmt.Sprint("t", tenant, day.AddDate(0, -2, 0).Format(":2006-01"))
			s.closeAndForget(t, month)
			late := &Grant{Name: "s", Partition: month + "-15", Key: "late"}
			if err := late.apply(&txn{contents: &s.contents, Header: Header{Limits: DefaultLimits()}}); !problem.Is(err, problem.Closed) {
				t.Fatalf("%+v gave %v", late, err)
			}
		}
		const bytesPerPrefix = 64
		used := heapBytes() - before - bytesPerPrefix*int64(s.lookUp(generatorID{Sequences, "s"}).(*sequence).closures.Len())
		if day.Before(first.AddDate(0, 9, 0)) {
			settled = max(settled, used)
		} else if used > settled*5/4 {
			t.Fatalf("on %v the state takes %d bytes beside its closed prefixes, and in the first months at most %d", day, used, settled)
		}
	}
	t.Logf("%d bytes in the first months; at the end %d in all, with %+v", settled, heapBytes()-before, s.Totals())
}

func TestALargePartitionIsForgottenInSteps(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutSequence{Name: "s", Start: 5, Step: 1, Max: -1, Partitioned: true, Ledger: true})
	for i := range rowsPerForget + 10 {
		m.must(&Grant{Name: "s", Partition: "2026", Key: fmt.Sprint(i)})
	}
	m.must(&Grant{Name: "s", Partition: "2027", Key: "7"})
	m.must(&ClosePartitions{Name: "s", Prefix: "2026", Closed: true})
	step := &Forget{Name: "s", Prefix: "2026"}
	if m.must(step); !step.More || step.Rows != rowsPerForget {
		t.Fatalf("the first step is %+v", step)
	}
	m.restart()
	if partitions, rows, err := m.forget("s", "2026"); partitions != 1 || rows != 11 || err != nil {
		t.Errorf("the rest is %d partitions and %d rows, %v", partitions, rows, err)
	}
	if rows, _ := m.ledger(LedgerQuery{Key: "7", ID: -1, Limit: 10}); len(rows) != 1 || rows[0].Partition != "2027" {
		t.Errorf("the key has the rows %+v", rows)
	}
	m.restart()
}

// BenchmarkForgettingAMillionPartitions forgets one of two years, whose partitions came one after the other or in turns.
func BenchmarkForgettingAMillionPartitions(b *testing.B) {
	const size = 1_000_000
	for order, yearOf := range map[string]func(int) int{"apart": func(i int) int { return i / size },
		"mixed": func(i int) int { return i % 2 }} {
		b.Run(order, func(b *testing.B) {
			for b.Loop() {
				s, empty := dailyInvoices(b), heapBytes()
				for i := range 2 * size {
					s.run(b, &Grant{Name: "s", Partition: fmt.Sprint("acme:", 2026+yearOf(i), "-", i), Key: fmt.Sprintf("%036d", i)})
				}
				full := heapBytes()
				b.ReportMetric(s.closeAndForget(b, "acme:2026").Seconds()*1000, "ms/longest-step")
				b.ReportMetric(200*float64(full-heapBytes())/float64(full-empty), "%freed")
				runtime.KeepAlive(s)
			}
		})
	}
}
