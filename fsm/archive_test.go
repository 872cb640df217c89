package fsm

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ticketd/ticketd/internal/problem"
)

// A shelf stands in for the archive.
type shelf struct {
	generation uint64
	records    [][]byte
	last       ArchiveMark
	backup     []byte
}

// record does what the leader does for one record.
func (m *machine) record(scope RecordScope) (*Record, error) {
	mark := &PlaceMark{Generation: max(m.shelf.generation, 1), Last: m.shelf.last, Random: m.term<<32 | m.index}
	if m.must(mark); mark.Mark.Number == 0 {
		return nil, new(m.state.Archive()).Stopped()
	}
	r := m.state.NewRecord(scope, m.header.NowMS)
	r.Generation, r.Mark = mark.Generation, mark.Mark
	data, _ := r.MarshalBinary()
	m.shelf.records, m.shelf.last = append(m.shelf.records, data), r.Mark
	for _, raise := range r.Raises() {
		m.must(raise)
	}
	return r, nil
}

// loadBackup replaces the state with the last backup, or with an empty one.
func (m *machine) loadBackup() {
	if m.state, m.replica = New(), New(); m.shelf.backup != nil {
		if err := m.state.Restore(m.shelf.backup); err != nil {
			m.t.Fatalf("%v", err)
		}
	}
	m.copyToReplica()
}

func (m *machine) copyToReplica() {
	data, _ := m.state.Snapshot()
	if err := m.replica.Restore(data); err != nil {
		m.t.Fatalf("%v", err)
	}
	m.restart()
}

// restoreFromShelf does what a restore from the archive does.
func (m *machine) restoreFromShelf(skip Skip) []Skipped {
	m.loadBackup()
	records := make([]*Record, len(m.shelf.records))
	for i, data := range m.shelf.records {
		records[i] = new(Record)
		if err := records[i].UnmarshalBinary(data); err != nil {
			m.t.Fatalf("%v", err)
		}
	}
	if err := m.state.Recall(records); err != nil {
		m.t.Fatalf("%v", err)
	}
	skip.NowMS, skip.CheckHorizon = m.header.NowMS, true
	report := m.state.SkipAll(func(Kind, string) Skip { return skip })
	m.shelf.generation, m.shelf.last = max(m.shelf.generation, 1)+1, ArchiveMark{}
	m.state.ResetArchive(m.shelf.generation)
	m.copyToReplica()
	return report
}

func init() {
	events := map[string]ArchiveEvent{
		"check-due": ArchiveCheckDue, "absent": ArchiveAbsent, "on": ArchiveTurnedOn, "off": ArchiveTurnedOff, "forced-off": ArchiveForcedOff, "taken-over": ArchiveTakenOver,
	}
	verbs["archive"] = func(s step) (string, error) {
		return "ok", s.do(&NoteArchive{Event: events[s.name], Successor: s.args["by"]})
	}
	verbs["record"] = func(s step) (string, error) {
		r, err := s.record(map[string]RecordScope{"wanted": RecordWanted, "due": RecordDue, "all": RecordAll}[s.name])
		if err != nil {
			return "", err
		}
		var horizons []string
		for _, e := range r.entries {
			horizons = append(horizons, fmt.Sprint(e.name, "=", e.horizon))
		}
		return fmt.Sprint(horizons), nil
	}
	verbs["backup"] = func(s step) (string, error) { s.shelf.backup, _ = s.state.Snapshot(); return "ok", nil }
	verbs["roll-back"] = func(s step) (string, error) { s.loadBackup(); return "ok", nil }
	verbs["restore"] = func(s step) (string, error) {
		var lines []string
		for _, skipped := range s.restoreFromShelf(Skip{Count: uint64(s.int("count", 0)), ToHorizon: s.args["short"] == ""}) {
			lines = append(lines, skipped.After.Name+" "+skipped.Summary+map[bool]string{true: " (short)"}[skipped.Short])
		}
		return strings.Join(lines, " | "), nil
	}
	verbs["freeze-sequence"] = func(s step) (string, error) {
		cmd := &FreezeSequence{Name: s.name, Frozen: s.args["frozen"] != "false"}
		err := s.change(cmd)
		return fmt.Sprint("frozen ", cmd.Info.Frozen), err
	}
}

// The model is the highest ID issued in each partition, and the ranges of codes that were granted.
func TestNoRestoreFromTheArchiveIssuesAnythingAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.must(&RaiseFormat{To: NewestFormat})
		m.must(&NoteArchive{Event: ArchiveTurnedOn})
		limit := rapid.SampledFrom([]int64{500, math.MaxInt32, math.MaxInt64}).Draw(t, "max")
		headroom := rapid.SampledFrom([]int64{0, 0, 1, 5000}).Draw(t, "headroom")
		highest, pickedFrom, spent := map[string]int64{}, map[uint64]bool{}, map[uint64]bool{}
		var codeKey [32]byte

		// try reports whether a command has succeeded, perhaps after the raise that it asks for.
		try := func(cmd Command) bool {
			err := m.do(cmd)
			if problem.Is(err, problem.ArchiveBehind) && rapid.Bool().Draw(t, "the archive answers") {
				_, _ = m.record(RecordWanted)
				if err = m.do(cmd); problem.Is(err, problem.ArchiveBehind) {
					_, _ = m.record(RecordWanted) // the first had only the definition
					err = m.do(cmd)
				}
				if problem.Is(err, problem.ArchiveBehind) {
					t.Fatalf("%T is refused after its raise: %v", cmd, err)
				}
			}
			return err == nil
		}
		grant := func(name, partition string, size int64) {
			cmd := &Grant{Name: name, Partition: partition, Size: size}
			if cmd.Refill = partition == "" && rapid.Bool().Draw(t, "refill"); cmd.Refill {
				cmd.Spare = 1 << 40
			}
			if try(cmd) {
				if cmd.Block.First <= highest[name+partition] || cmd.Block.Size < size {
					t.Fatalf("%s%s: got %v after %d", name, partition, cmd.Block, highest[name+partition])
				}
				highest[name+partition] = cmd.Block.Last()
			}
		}
		size := rapid.SampledFrom([]int64{1, 7, 100_000})
		t.Repeat(map[string]func(*rapid.T){
			"define": func(*rapid.T) {
				key := [32]byte{byte(m.index)}
				m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: limit, Headroom: headroom, Key: key})
				m.must(&PutSequence{Name: "p", Start: 1, Step: 1, Max: limit, Headroom: headroom, Key: key, Partitioned: true})
				m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "digits", Length: 7, Scramble: true, Key: key}, Headroom: headroom})
				m.must(&Freeze{Name: "c"})
			},
			"block":     func(t *rapid.T) { grant("s", "", size.Draw(t, "size")) },
			"partition": func(t *rapid.T) { grant("p", rapid.StringMatching("[a-c]").Draw(t, "partition"), size.Draw(t, "size")) },
			"rush": func(t *rapid.T) {
				for range 3 * busyGrants / 2 { // which leaves a part of the reservation
					if cmd := (&Grant{Name: "s", Size: 100}); m.do(cmd) == nil {
						if cmd.Block.First <= highest["s"] {
							t.Fatalf("got %v after %d", cmd.Block, highest["s"])
						}
						highest["s"] = cmd.Block.Last()
					}
				}
			},
			"hand over": func(*rapid.T) { m.handOver() },
			"advance": func(t *rapid.T) {
				if past := highest["s"] + size.Draw(t, "size"); try(&Advance{Name: "s", Past: past}) {
					highest["s"] = past
				}
			},
			"range": func(t *rapid.T) {
				if cmd := (&GrantRange{Name: "c", Node: rapid.StringMatching("[a-e]").Draw(t, "node")}); try(cmd) {
					if spent[cmd.First] || len(pickedFrom) > 0 && cmd.Format.Key != codeKey {
						t.Fatalf("the range at %d was picked from before the restore, or the key is another", cmd.First)
					}
					pickedFrom[cmd.First], codeKey = true, cmd.Format.Key
				}
			},
			"record": func(*rapid.T) { _, _ = m.record(RecordDue) },
			"backup": func(*rapid.T) { m.shelf.backup, _ = m.state.Snapshot() },
			"elect":  func(*rapid.T) { m.restart() },
			"disaster": func(*rapid.T) {
				m.restoreFromShelf(Skip{ToHorizon: true})
				for first := range pickedFrom {
					spent[first] = true
				}
			},
		})
	})
}

func TestARestoreBurnsAtMostAHundredthOfWhatWasLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.must(&RaiseFormat{To: NewestFormat})
		m.must(&NoteArchive{Event: ArchiveTurnedOn})
		limit := rapid.Int64Range(1000, math.MaxInt32).Draw(t, "max")
		m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: limit})
		size, last := rapid.Int64Range(1, min(limit/1000, defaultMaxBlock)).Draw(t, "size"), int64(0)
		for i := range rapid.IntRange(1, 900).Draw(t, "grants") {
			cmd := &Grant{Name: "s", Size: size}
			if i%50 == 0 || m.do(&Grant{Name: "s", Size: size}) != nil {
				_, _ = m.record(RecordDue)
			}
			if m.do(cmd) == nil {
				last = cmd.Block.Last()
			}
		}
		get := &GetSequence{Name: "s"}
		m.must(get)
		last = max(last, int64(get.Info.Used))
		m.restoreFromShelf(Skip{ToHorizon: true})
		if m.must(get); int64(get.Info.Used)-last > (limit-last)/100+size {
			t.Fatalf("of %d, %d were issued, and the restore went on to %d", limit, last, get.Info.Used)
		}
	})
}
