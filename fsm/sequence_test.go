package fsm

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

func showSequence(i SequenceInfo) string {
	text := fmt.Sprintf("used %d, remaining %d", i.Used, i.Remaining)
	if next, ok := i.Next(); ok {
		text += fmt.Sprintf(", next %d", next)
	}
	if i.Retired {
		text += ", retired"
	}
	return text
}

func init() {
	verbs["sequence"] = func(s step) (string, error) {
		cmd := &PutSequence{Name: s.name, Start: s.int("start", 1), Step: s.int("step", 1), Max: s.int("max", -1),
			MaxBlock: s.int("max_block", 0), KeepKeys: s.int("keep_keys", 0), Headroom: s.int("headroom", 0), Partitioned: s.args["partitioned"] == "true"}
		cmd.Key[0] = byte(s.index) // as each proposer draws its own
		err := s.change(cmd)
		return fmt.Sprintf("created %t, %s", cmd.Created, showSequence(cmd.Info)), err
	}
	verbs["block"] = func(s step) (string, error) {
		var cmd *Grant
		var err error
		for range s.int("times", 1) {
			cmd = &Grant{Name: s.name, Partition: s.args["partition"], Key: s.args["key"], Size: s.int("size", 0),
				Consecutive: s.args["consecutive"] == "true", Refill: s.args["spare"] != "", Spare: s.int("spare", 0), RetryKey: s.args["retry"] == "true"}
			err = s.do(cmd)
		}
		text := fmt.Sprintf("%d..%d", cmd.Block.First, cmd.Block.Last())
		if cmd.Replayed {
			text += " replayed"
		}
		return text, err
	}
	verbs["advance"] = func(s step) (string, error) {
		cmd := &Advance{Name: s.name, Partition: s.args["partition"], Past: s.int("past", 0)}
		err := s.do(cmd)
		return showSequence(cmd.Info), err
	}
	verbs["show"] = func(s step) (string, error) {
		cmd := &GetSequence{Name: s.name, Partition: s.args["partition"]}
		err := s.do(cmd)
		return showSequence(cmd.Info), err
	}
	verbs["sequences"] = func(s step) (string, error) {
		cmd := &ListSequences{Page: Page{Prefix: s.args["prefix"], After: s.args["after"], Limit: s.int("limit", 100)}}
		err := s.do(cmd)
		var names []string
		for _, info := range cmd.Infos {
			names = append(names, info.Name)
		}
		return fmt.Sprintf("[%s] next page %q", strings.Join(names, " "), cmd.NextPage), err
	}
	verbs["entries"] = func(s step) (string, error) { return fmt.Sprint(s.index), nil }
}

// The model is one number, the next ID. Only a change of leader may open a gap.
func TestSequenceAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		start, step := rapid.Int64Range(0, 9).Draw(t, "start"), rapid.Int64Range(1, 3).Draw(t, "step")
		limit := rapid.SampledFrom([]int64{3000, 2_000_000, math.MaxInt64}).Draw(t, "max")
		put := func() { m.must(&PutSequence{Name: "s", Start: start, Step: step, Max: limit}) }
		put()
		next, mayGap := start, false
		replies := map[string]Block{}

		arrive := func(id int64) {
			if id < next || id > next && !mayGap || (id-start)%step != 0 {
				t.Fatalf("got %d; the model is at %d", id, next)
			}
			next, mayGap = id, false
		}
		grant := func(key string, size int64) {
			cmd := &Grant{Name: "s", Key: key, Size: size}
			err := m.do(cmd)
			first, known := replies[key]
			switch {
			case known && first.Size != size:
				if !problem.Is(err, problem.KeyMismatch) {
					t.Fatalf("a key with another size gave %v", err)
				}
			case known:
				if err != nil || !cmd.Replayed || cmd.Block != first {
					t.Fatalf("a retry gave %v, %v; want %v", cmd.Block, err, first)
				}
			case problem.Is(err, problem.Exhausted) && (mayGap || next+(size-1)*step > limit):
			case err != nil || cmd.Block.Size != size || cmd.Block.Last() > limit:
				t.Fatalf("asked for %d, got %v, %v", size, cmd.Block, err)
			default:
				arrive(cmd.Block.First)
				next += size * step
				if key != "" {
					replies[key] = cmd.Block
				}
			}
		}
		size := rapid.Int64Range(1, 5)
		t.Repeat(map[string]func(*rapid.T){
			"burst": func(t *rapid.T) {
				n := size.Draw(t, "size")
				for range rapid.SampledFrom([]int{1, 3, 120}).Draw(t, "times") {
					grant("", n)
				}
			},
			"keyed": func(t *rapid.T) { grant(rapid.StringMatching("[a-f]").Draw(t, "key"), size.Draw(t, "size")) },
			"advance": func(t *rapid.T) {
				past := next + rapid.Int64Range(-20, 400).Draw(t, "by")
				m.must(&Advance{Name: "s", Past: past})
				for next <= past {
					next += step
				}
			},
			"get": func(*rapid.T) {
				cmd := &GetSequence{Name: "s"}
				m.must(cmd)
				if id, ok := cmd.Info.Next(); ok {
					arrive(id)
				}
			},
			"retire and resume": func(t *rapid.T) {
				m.must(&Retire{Kind: Sequences, Name: "s"})
				if err := m.do(&Grant{Name: "s", Size: 1}); !problem.Is(err, problem.Retired) {
					t.Fatalf("a retired sequence gave %v", err)
				}
				put()
			},
			"wait":    func(t *rapid.T) { m.header.NowMS += rapid.Int64Range(-1500, 2500).Draw(t, "ms") },
			"elect":   func(*rapid.T) { m.elect(); mayGap = true },
			"restart": func(*rapid.T) { m.restart(); mayGap = true },
		})
		m.restart()
	})
}

// Several leaders serve and propose at once, and their entries land late or never.
func TestReservationsOfRivalLeadersNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachineOfAnyFormat(t)
		m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
		seen := map[int64]bool{}
		receive := func(result []byte) {
			var g Grant
			if err := ReadResult(&g, result); err != nil || seen[g.Block.First] {
				t.Fatalf("got %v again, or %v", g.Block, err)
			}
			seen[g.Block.First] = true
		}
		request := Encode(&Grant{Name: "s", Size: 1})
		var leaders [3]*Leader
		var pending [3]func()
		for i := range leaders {
			m.elect()
			leaders[i] = m.leader
		}
		which := rapid.IntRange(0, 2)
		t.Repeat(map[string]func(*rapid.T){
			"serve": func(t *rapid.T) {
				if result, ok := leaders[which.Draw(t, "leader")].Serve(Parse(request), m.header.NowMS); ok {
					receive(result)
				}
			},
			"propose": func(t *rapid.T) {
				i := which.Draw(t, "leader")
				if pending[i] != nil {
					return
				}
				requests := make([][]byte, rapid.SampledFrom([]int{1, busyGrants / 2, busyGrants}).Draw(t, "count"))
				for j := range requests {
					requests[j] = request
				}
				data, applied := leaders[i].Propose(m.header, ParseAll(requests...))
				pending[i] = func() {
					for _, result := range applied(m.commit(data)) {
						receive(result)
					}
				}
			},
			"land": func(t *rapid.T) {
				if i := which.Draw(t, "leader"); pending[i] != nil {
					pending[i]()
					pending[i] = nil
				}
			},
		})
	})
}
