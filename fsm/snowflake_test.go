package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// Scenarios give times in milliseconds since they began.
var scenarioStartMS = newMachine(nil).header.NowMS

func showWindow(w snowflake.Window) string {
	return fmt.Sprintf("worker %d from %d until %d", w.Worker, w.FromMS-scenarioStartMS, w.UntilMS-scenarioStartMS)
}

func showSnowflake(i SnowflakeInfo) string {
	return fmt.Sprintf("%d workers from %d, %d free, retired %t", i.Workers.Count, i.Workers.First, i.FreeWorkers, i.Retired)
}

// fieldValues returns the arguments that are written .name=value.
func (s step) fieldValues() map[string]int64 {
	values := map[string]int64{}
	for key := range s.args {
		if name, ok := strings.CutPrefix(key, "."); ok {
			values[name] = s.int(key, 0)
		}
	}
	return values
}

func init() {
	verbs["snowflake"] = func(s step) (string, error) {
		cmd := &PutSnowflake{Name: s.name, Workers: WorkerRange{s.int("first", 0), s.int("workers", 0)}, Definition: SnowflakeDefinition{
			Bits: cmp.Or(s.args["layout"], "time:41,worker:10,sequence:12"), EpochMS: scenarioStartMS + s.int("epoch", -1000),
			TickMS: s.int("tick", 1), MaxTTLMS: s.int("max_ttl", 60_000), Fixed: s.fieldValues(),
		}}
		err := s.do(cmd)
		return fmt.Sprintf("created %t, %s", cmd.Created, showSnowflake(cmd.Info)), err
	}
	verbs["workers"] = func(s step) (string, error) {
		cmd := &GetSnowflake{Name: s.name}
		err := s.do(cmd)
		return showSnowflake(cmd.Info), err
	}
	verbs["lease"] = func(s step) (string, error) {
		cmd := &TakeLease{Name: s.name, TTLMS: s.int("ttl", 0), Nonce: s.args["nonce"]}
		err := s.do(cmd)
		return cmd.Lease.Secret + ": " + showWindow(cmd.Lease.Window), err
	}
	verbs["renew"] = func(s step) (string, error) {
		cmd := &RenewLease{Name: s.name, Secret: s.args["lease"]}
		err := s.do(cmd)
		return showWindow(cmd.Lease.Window), err
	}
	verbs["release"] = func(s step) (string, error) {
		lastMS := scenarioStartMS + s.int("last", math.MaxInt64-scenarioStartMS)
		return "ok", s.do(&ReleaseLease{Name: s.name, Secret: s.args["lease"], LastMS: lastMS})
	}
	verbs["leases"] = func(s step) (string, error) {
		cmd := &ListLeases{Name: s.name}
		err := s.do(cmd)
		var windows []string
		for _, w := range cmd.Windows {
			windows = append(windows, showWindow(w))
		}
		return "[" + strings.Join(windows, ", ") + "]", err
	}
	verbs["stamp"] = func(s step) (string, error) {
		cmd := &Stamp{Name: s.name, Count: s.int("count", 1), Fields: s.fieldValues()}
		if err := s.do(cmd); err != nil {
			return "", err
		}
		return fmt.Sprintf("%d..%d, %d ms ahead", cmd.Run.First, cmd.Run.At(cmd.Count-1), cmd.LeadMS), nil
	}
	verbs["skew"] = func(s step) (string, error) {
		s.header.SkewMS, s.header.SkewKnown = s.int("ms", 0), s.name != "unknown"
		return "ok", nil
	}
}

// try runs a command on the snowflake "s", and checks that a refusal changes nothing.
func (m *machine) try(cmd Command) error {
	saved := func() []byte {
		return codec.Append(nil, func(c *codec.Codec) { m.state.generators[Snowflakes].fields(c, Snowflakes) })
	}
	before := saved()
	err := m.do(cmd)
	if err != nil && !bytes.Equal(before, saved()) {
		m.t.Fatalf("%T changed the state, yet was refused: %v", cmd, err)
	}
	return err
}

// upsets are what may happen between any two commands.
func upsets(m *machine, put *PutSnowflake, actions map[string]func(*rapid.T)) map[string]func(*rapid.T) {
	maps.Copy(actions, map[string]func(*rapid.T){
		"wait":    func(t *rapid.T) { m.header.NowMS += rapid.Int64Range(0, 1500).Draw(t, "ms") },
		"jump":    func(t *rapid.T) { m.header.NowMS += rapid.Int64Range(-4000, 4000).Draw(t, "ms") },
		"restart": func(*rapid.T) { m.restart() },
		"retire and resume": func(*rapid.T) {
			m.must(&Retire{Kind: Snowflakes, Name: "s"})
			m.must(put)
		},
	})
	return actions
}

// The model is the time that each holder may have stamped. Holders release and
// renew leases that they lost long ago, and commands are repeated late.
func TestWindowsNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		tick := rapid.SampledFrom([]int64{1, 10, 700, 5000}).Draw(t, "tick")
		put := &PutSnowflake{Name: "s", Workers: WorkerRange{1, 2}, Definition: SnowflakeDefinition{Bits: "time:41,worker:2,sequence:2", EpochMS: 3, TickMS: tick, MaxTTLMS: 3000}}
		m.must(put)
		windows, released := map[string]snowflake.Window{}, map[string]bool{}
		secrets := []string{"", "1-", "1-1-wrong"}

		receive := func(lease Lease) {
			w := lease.Window
			if old, known := windows[lease.Secret]; !known {
				secrets = append(secrets, lease.Secret)
			} else if released[lease.Secret] || w.Worker != old.Worker || w.FromMS != old.FromMS || w.UntilMS < old.UntilMS {
				t.Fatalf("the window %v became %v", old, w)
			}
			if w.Worker < 1 || w.Worker > 2 || w.UntilMS <= w.FromMS || (w.FromMS-3)%tick != 0 || (w.UntilMS-3)%tick != 0 {
				t.Fatalf("%v is not whole ticks of a worker in range", w)
			}
			windows[lease.Secret] = w
			for secret, other := range windows {
				if secret != lease.Secret && other.Worker == w.Worker && max(w.FromMS, other.FromMS) < min(w.UntilMS, other.UntilMS) {
					t.Fatalf("%v overlaps %v", w, other)
				}
			}
		}
		t.Repeat(upsets(m, put, map[string]func(*rapid.T){
			"lease": func(t *rapid.T) {
				get := &GetSnowflake{Name: "s"}
				m.must(get)
				cmd := &TakeLease{Name: "s", TTLMS: rapid.Int64Range(1000, 3000).Draw(t, "ttl"), Nonce: rapid.StringMatching("[a-e]").Draw(t, "nonce")}
				if err := m.try(cmd); err == nil {
					receive(cmd.Lease)
				} else if !problem.Is(err, problem.NoFreeWorker) || get.Info.FreeWorkers > 0 {
					t.Fatalf("with %d workers free: %v", get.Info.FreeWorkers, err)
				}
			},
			"renew": func(t *rapid.T) {
				cmd := &RenewLease{Name: "s", Secret: rapid.SampledFrom(secrets).Draw(t, "lease")}
				if err := m.try(cmd); err == nil {
					receive(cmd.Lease)
				} else if !problem.Is(err, problem.LeaseLost) {
					t.Fatal(err)
				}
			},
			"release": func(t *rapid.T) {
				secret := rapid.SampledFrom(secrets).Draw(t, "lease")
				w, known := windows[secret]
				lastMS := w.FromMS + rapid.Int64Range(-6000, 6000).Draw(t, "last")
				if err := m.try(&ReleaseLease{Name: "s", Secret: secret, LastMS: lastMS}); err == nil && !known {
					t.Fatalf("%q released a lease", secret)
				}
				if known && !released[secret] {
					w.UntilMS = min(w.UntilMS, lastMS+1)
					windows[secret], released[secret] = w, true
				}
			},
		}))
		m.restart()
	})
}

func TestStampsRiseStrictly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		bits := rapid.SampledFrom([]string{"time:41,shard:2,sequence:2", "time:41,sequence:2,shard:2", "time:60,shard:2,sequence:2"}).Draw(t, "layout")
		put := &PutSnowflake{Name: "s", Definition: SnowflakeDefinition{Bits: bits, EpochMS: 3, TickMS: rapid.SampledFrom([]int64{1, 10, 300}).Draw(t, "tick"), MaxTTLMS: 1000}}
		m.must(put)
		layout, _ := put.Definition.Layout()
		var last int64
		t.Repeat(upsets(m, put, map[string]func(*rapid.T){
			"stamp": func(t *rapid.T) {
				for _, shard := range rapid.SliceOfN(rapid.Int64Range(0, 3), 1, 4).Draw(t, "shards") {
					cmd := &Stamp{Name: "s", Count: rapid.Int64Range(1, 9).Draw(t, "count"), Fields: map[string]int64{"shard": shard}}
					if err := m.try(cmd); err != nil {
						if at, _, _ := layout.Decode(last); at.UnixMilli() < m.header.NowMS {
							t.Fatalf("with the clock past the last ID: %v", err)
						}
						continue
					}
					for i := range cmd.Count {
						id := cmd.Run.At(i)
						at, fields, err := layout.Decode(id)
						lead := at.UnixMilli() - m.header.NowMS
						if err != nil || id <= last || fields["shard"] != shard || lead <= -put.Definition.TickMS || lead > min(cmd.LeadMS, maxLeadMS) {
							t.Fatalf("after %d came %d, with %v, %d ms ahead: %v", last, id, fields, lead, err)
						}
						last = id
					}
				}
			},
		}))
		m.restart()
	})
}

// The old cluster goes on after the backup, on a clock as fast as is allowed.
func TestRestoredWindowsStartAfterTheOldClusters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, restored := newMachine(t), newMachine(t)
		put := &PutSnowflake{Name: "s", Definition: SnowflakeDefinition{
			Bits: "time:41,worker:1,sequence:2", TickMS: rapid.Int64Range(1, 6000).Draw(t, "tick"), MaxTTLMS: rapid.Int64Range(1000, 3000).Draw(t, "ttl"),
		}}
		old.must(put)
		restored.must(put)
		var endMS int64
		for i := range rapid.IntRange(1, 6).Draw(t, "leases") {
			old.header.NowMS += rapid.Int64Range(0, 2000).Draw(t, "wait")
			cmd := &TakeLease{Name: "s", Nonce: strconv.Itoa(i)}
			if old.do(cmd) == nil {
				endMS = max(endMS, cmd.Lease.Window.UntilMS)
				old.must(&ReleaseLease{Name: "s", Secret: cmd.Lease.Secret, LastMS: cmd.Lease.Window.FromMS})
			}
		}
		restored.header.NowMS = old.header.NowMS - MaxSkewMS
		restored.skip(0)
		cmd := &TakeLease{Name: "s", Nonce: "new"}
		for problem.Is(restored.do(cmd), problem.NoFreeWorker) {
			restored.header.NowMS += 250
		}
		if cmd.Lease.Window.FromMS < endMS {
			t.Fatalf("%v starts before %d", cmd.Lease.Window, endMS)
		}
	})
}

func TestLeasesHeldAtOnceAreBounded(t *testing.T) {
	m := newMachine(t)
	m.must(&PutSnowflake{Name: "s", Definition: SnowflakeDefinition{Bits: "time:41,worker:20,sequence:2", TickMS: 1, MaxTTLMS: 1000}})
	f := m.state.generators[Snowflakes].byName["s"].(*flake)
	for worker := range int64(maxSlots) {
		f.putSlot(slot{Window: snowflake.Window{Worker: worker, UntilMS: m.header.NowMS + 1000}, lease: "held"})
	}
	if err := m.do(&TakeLease{Name: "s", Nonce: "a"}); !problem.Is(err, problem.LimitReached) {
		t.Errorf("got %v", err)
	}
}

func TestEightWorkersOutliveAHundredVanishedHolders(t *testing.T) {
	m := newMachine(t)
	m.must(&PutSnowflake{Name: "s", Definition: SnowflakeDefinition{Bits: "time:41,worker:3,sequence:12", TickMS: 1, MaxTTLMS: 1000}})
	for i := range 100 {
		m.must(&TakeLease{Name: "s", Nonce: fmt.Sprint("vanished", i)})
		m.header.NowMS += 130
	}
	m.header.NowMS += 1000
	for i := range 8 {
		m.must(&TakeLease{Name: "s", Nonce: fmt.Sprint("live", i)})
	}
	if err := m.try(&TakeLease{Name: "s", Nonce: "ninth"}); !problem.Is(err, problem.NoFreeWorker) {
		t.Errorf("the ninth got %v", err)
	}
}
