package fsm

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

func init() {
	verbs["prefixed"] = func(s step) (string, error) {
		cmd := &PutSequence{Name: s.name, Start: s.int("start", 1), Step: 1, Max: -1, Partitioned: s.args["partitioned"] != "false", RedisPrefix: s.args["prefix"]}
		err := s.change(cmd)
		return fmt.Sprintf("created %t, prefix %q", cmd.Created, cmd.Info.RedisPrefix), err
	}
	verbs["redis-key"] = func(s step) (string, error) {
		if counter, known := s.state.RedisCounter(s.name); known {
			return fmt.Sprintf("sequence %s, partition %q", counter.Name, counter.Partition), nil
		}
		return "unknown", nil
	}
}

// The model is the first meaning that each key was seen to have.
func TestNoRedisKeyChangesItsMeaning(t *testing.T) {
	keys := []string{""}
	for i := 0; len(keys[i]) < 4; i++ {
		keys = append(keys, keys[i]+"a", keys[i]+"b")
	}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.must(&RaiseFormat{To: NewestFormat})
		m.must(&NoteArchive{Event: ArchiveTurnedOn})
		name, meanings := rapid.StringMatching("[ab]{1,3}"), map[string]Counter{}
		t.Repeat(map[string]func(*rapid.T){
			"define": func(t *rapid.T) {
				put := &PutSequence{Name: name.Draw(t, "name"), Start: rapid.Int64Range(0, 1).Draw(t, "start"), Step: 1, Max: -1, Partitioned: rapid.Bool().Draw(t, "partitioned")}
				if put.Partitioned {
					put.RedisPrefix = rapid.StringMatching("[ab]{0,3}").Draw(t, "prefix")
				}
				if err := m.do(put); problem.Is(err, problem.Conflict) {
					return
				} else if err != nil {
					t.Fatal(err)
				}
				if got, _ := m.state.RedisCounter(put.RedisPrefix + "x"); put.RedisPrefix != "" && got != (Counter{put.Name, "x"}) {
					t.Fatalf("the new prefix %q leads to %v", put.RedisPrefix, got)
				}
			},
			"retire":  func(t *rapid.T) { _ = m.do(&Retire{Kind: Sequences, Name: name.Draw(t, "name")}) },
			"restart": func(*rapid.T) { m.restart() },
			"backup":  func(*rapid.T) { m.shelf.backup, _ = m.state.Snapshot() },
			"restore": func(*rapid.T) {
				_, _ = m.record(RecordAll)
				m.restoreFromShelf(Skip{ToHorizon: true})
			},
			"": func(t *rapid.T) {
				for _, key := range keys {
					counter, known := m.state.RedisCounter(key)
					if first, seen := meanings[key]; seen && (!known || counter != first) {
						t.Fatalf("%q meant %v, and now means %v (known: %t)", key, first, counter, known)
					}
					if known {
						meanings[key] = counter
					}
				}
			},
		})
	})
}

func TestARedisPrefixIsVisibleText(t *testing.T) {
	for _, prefix := range []string{" a:", "a: ", "a:\r", "\uFEFFa:", "a\xff", strings.Repeat("a", maxNameLength+1)} {
		if err := Validate(&PutSequence{Name: "s", Step: 1, Max: -1, Partitioned: true, RedisPrefix: prefix}); !problem.Is(err, problem.Invalid) {
			t.Errorf("%q: got %v", prefix, err)
		}
	}
}
