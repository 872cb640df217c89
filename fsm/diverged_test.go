package fsm

import (
	"errors"
	"testing"
)

// These tests restore a state that has taken a step which the rest of its cluster never took.

var twoDigits = CodeFormat{Alphabet: "digits", Length: 2}

// survivorOf returns the state of a node whose log ends with an entry that is never committed.
func (m *machine) survivorOf(cmd Command) *State {
	m.t.Helper()
	data, _ := m.state.Snapshot()
	survivor := New()
	entry, _ := m.leader.Propose(m.header, ParseAll(Encode(cmd)))
	if err := errors.Join(survivor.Restore(data), survivor.ApplyInDoubt(m.index+1, entry)); err != nil {
		m.t.Fatalf("%v", err)
	}
	m.elect()
	return survivor
}

// recoverFrom goes on from a survivor, with the archive's records if the skip is to the horizon.
func (m *machine) recoverFrom(survivor *State, skip Skip) {
	m.t.Helper()
	if skip.ToHorizon {
		records := make([]*Record, len(m.shelf.records))
		for i, data := range m.shelf.records {
			records[i] = new(Record)
			if err := records[i].UnmarshalBinary(data); err != nil {
				m.t.Fatalf("%v", err)
			}
		}
		if err := survivor.Recall(records); err != nil {
			m.t.Fatalf("%v", err)
		}
	}
	survivor.SkipAll(func(Kind, string) Skip { return skip })
	m.state = survivor
	m.copyToReplica()
}

// drawCodes takes the first free codes of a range of the space "c", and returns the last.
func (m *machine) drawCodes(count int) string {
	m.t.Helper()
	grant := &GrantRange{Name: "c", Node: "a"}
	for records := 0; records < 2 && m.do(grant) != nil; records++ { // a refusal asks for a higher horizon
		m.mustRecord()
	}
	m.must(grant)
	take := &TakeCodes{Name: "c", First: grant.First}
	for offset := uint32(0); len(take.Picks) < count; offset++ {
		if !grant.Used.Contains(offset) {
			take.Picks = append(take.Picks, offset)
		}
	}
	if m.must(take); len(take.Lost) > 0 {
		m.t.Fatalf("%d picks were lost", len(take.Lost))
	}
	codec, first, _ := grant.Codec()
	return string(codec.Append(nil, first+uint64(take.Picks[count-1])))
}

func (m *machine) checkCodeIsUsed(code string) {
	m.t.Helper()
	lookUp := &LookUpCode{Name: "c", Code: code}
	if m.must(lookUp); !lookUp.Used {
		m.t.Fatalf("%s was issued, and is free again", code)
	}
}

func TestGrowthInDoubtLeavesNoIssuedCodeFree(t *testing.T) {
	for name, skip := range map[string]Skip{"a skip": {Count: 1}, "the archive": {ToHorizon: true}} {
		t.Run(name, func(t *testing.T) {
			m := newArchivedMachine(t)
			m.must(&PutCodeSpace{Name: "c", Format: twoDigits, MaxLength: 3})
			m.drawCodes(49)
			survivor := m.survivorOf(&TakeCodes{Name: "c", Picks: []uint32{99}})
			code := m.drawCodes(1)
			m.recoverFrom(survivor, skip)
			m.checkCodeIsUsed(code)
		})
	}
}

func TestAGrowAtInDoubtDoesNotLimitWhatASkipBurns(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&PutCodeSpace{Name: "c", Format: twoDigits})
	survivor := m.survivorOf(&PutCodeSpace{Name: "c", Format: twoDigits, MaxLength: 3, GrowAt: GrowAtScale})
	m.must(&PutCodeSpace{Name: "c", Format: twoDigits, MaxLength: 3, GrowAt: 1})
	m.drawCodes(1)
	code := m.drawCodes(1)
	m.recoverFrom(survivor, Skip{Count: 2})
	m.checkCodeIsUsed(code)
}

// An import makes the space grow just before its cluster is lost. The next cluster knows nothing of that.
func TestGrowthThatALaterClusterNeverKnewLeavesNoIssuedCodeFree(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "digits", Length: 7}, MaxLength: 8, GrowAt: 10_000})
	m.mustRecord()
	m.shelf.backup, _ = m.state.Snapshot()
	codec, _ := (&CodeFormat{Alphabet: "digits", Length: 7}).Codec()
	for index := uint64(5_000_000); index < 5_100_000; {
		batch := &ImportCodes{Name: "c"}
		for ; len(batch.Codes) < MaxImportBatch; index++ {
			batch.Codes = append(batch.Codes, string(codec.Append(nil, index)))
		}
		m.must(batch)
	}
	grown, _ := m.state.Snapshot()

	m.restoreFromShelf(Skip{ToHorizon: true})
	m.mustRecord()
	m.must(&Freeze{Name: "c"})
	code := m.drawCodes(1)
	if len(code) != 7 {
		t.Fatalf("the later cluster has grown too, to %s", code)
	}
	m.shelf.backup = grown
	m.restoreFromShelf(Skip{ToHorizon: true})
	m.checkCodeIsUsed(code)
}

func TestSettingsInDoubtGiveWayToTheArchives(t *testing.T) {
	sequence := func(format string, highest int64) *PutSequence {
		return &PutSequence{Name: "s", Start: 1, Step: 1, Max: highest, Format: format}
	}
	partitioned := func(prefix string) *PutSequence {
		return &PutSequence{Name: "p", Start: 1, Step: 1, Max: -1, Partitioned: true, RedisPrefix: prefix}
	}
	snowflake := func(workers WorkerRange) *PutSnowflake {
		return &PutSnowflake{Name: "f", Workers: workers, Definition: SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", TickMS: 1, MaxTTLMS: 60_000}}
	}
	for name, laterBy := range map[string]int{"at the same index": 0, "at a later index": 1} {
		start := func(t *testing.T, inDoubt, committed Command) *machine {
			m := newArchivedMachine(t)
			m.must(&PutCodeSpace{Name: "c", Format: twoDigits})
			m.drawCodes(1)
			m.must(partitioned(""))
			m.must(snowflake(WorkerRange{10, 1}))
			m.mustRecord()
			m.must(&Grant{Name: "p", Partition: "a"})
			m.must(&TakeLease{Name: "f", TTLMS: 1000, Nonce: "n"})
			survivor := m.survivorOf(inDoubt)
			m.index += uint64(laterBy)
			m.must(committed)
			m.mustRecord()
			m.recoverFrom(survivor, Skip{ToHorizon: true})
			return m
		}
		t.Run("a format "+name, func(t *testing.T) {
			// The majority's 11 was A111, which the other format would give to 111.
			m := start(t, sequence("A{id}", 3000), sequence("A1{id}", 2000))
			if info := m.sequenceInfo("s"); info.Format != "A1{id}" || info.Max != 3000 {
				t.Errorf("the format is %s, and max is %d", info.Format, info.Max)
			}
		})
		t.Run("a Redis prefix "+name, func(t *testing.T) {
			if info := start(t, partitioned("x:"), partitioned("y:")).sequenceInfo("p"); info.RedisPrefix != "y:" {
				t.Errorf("the prefix is %s", info.RedisPrefix)
			}
		})
		t.Run("workers "+name, func(t *testing.T) {
			get := &GetSnowflake{Name: "f"}
			if start(t, snowflake(WorkerRange{5, 6}), snowflake(WorkerRange{10, 3})).must(get); get.Info.Workers != (WorkerRange{5, 8}) {
				t.Errorf("the workers are %v", get.Info.Workers)
			}
		})
		t.Run("growth "+name, func(t *testing.T) {
			m := start(t, &PutCodeSpace{Name: "c", Format: twoDigits, MaxLength: 5, GrowAt: 900_000}, &PutCodeSpace{Name: "c", Format: twoDigits, MaxLength: 4})
			get := &GetCodeSpace{Name: "c"}
			if m.must(get); get.Info.GrowAt != defaultGrowAt || get.Info.MaxLength != 5 {
				t.Errorf("grow_at is %d millionths, and max_length is %d", get.Info.GrowAt, get.Info.MaxLength)
			}
		})
	}
}
