package fsm

import (
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

func (m *machine) usage(name string) Usage {
	usages, _ := m.state.Usages(m.header.NowMS)
	for _, u := range usages {
		if u.Name == name {
			return u
		}
	}
	m.t.Fatalf("there is no %s", name)
	return Usage{}
}

func (m *machine) jump(last *Record) {
	for _, cmd := range Jump(last) {
		m.must(cmd)
	}
}

func TestAfterACrashOnlyWhatAHorizonBoundsJumps(t *testing.T) {
	m := newJournalling(t)
	m.must(&PutSequence{Name: "frozen", Start: 1, Step: 1, Max: -1})
	testkit.Must(m.record(RecordAll))(t)
	m.must(&FreezeSequence{Name: "frozen", Frozen: true})
	jumps := map[string]bool{"plain": true, "quick": true, "large": true, "ledger": false, "parts": false, "small": false, "frozen": false}
	before := map[string]Usage{}
	for name := range jumps {
		before[name] = m.usage(name)
	}

	m.must(&NoteArchive{Event: ArchiveJumpDue})
	m.restart() // the next leader must know of it too
	if err := m.do(&Grant{Name: "plain"}); !problem.Is(err, problem.ArchiveBehind) {
		t.Errorf("before the jump, a grant gets %v", err)
	}
	mark := &PlaceMark{Generation: 1, Last: m.shelf.last, Random: 1}
	m.must(mark)
	if err := m.do(&raiseHorizons{mark: mark.Mark}); !problem.Is(err, problem.Conflict) {
		t.Errorf("a record ends the wait before the jump, with %v", err)
	}
	m.jump(nil)
	for name, jumps := range jumps {
		was, is := before[name], m.usage(name)
		if jumps && (was.BeforeHorizon == 0 || is.BeforeHorizon > 0) || !jumps && is.Distance != was.Distance {
			t.Errorf("%s has gone from %+v to %+v", name, was, is)
		}
	}

	testkit.Must(m.record(RecordDue))(t)
	moved := m.distances()
	m.jump(nil) // a late copy
	if m.distances() != moved {
		t.Error("one crash made two jumps")
	}
	m.must(&Grant{Name: "plain"})
	m.must(&GrantRange{Name: "large"}) // unlike after a restore from a backup, it is not frozen
}

func TestAJumpGoesToAHorizonWhoseRaiseTheLogHasLost(t *testing.T) {
	m := newJournalling(t)
	known := m.usage("plain").BeforeHorizon
	if err := m.do(&Advance{Name: "plain", Past: int64(known) * 3}); !problem.Is(err, problem.ArchiveBehind) {
		t.Fatalf("an advance past the horizon gets %v", err)
	}
	stored := m.state.NewRecord(RecordWanted, m.header.NowMS)

	m.must(&NoteArchive{Event: ArchiveJumpDue})
	m.jump(stored)
	if got := m.usage("plain").Distance; got != stored.entries[0].horizon || got <= known*3 {
		t.Errorf("it stands at %d, and the record has the horizon %d", got, stored.entries[0].horizon)
	}
}

func TestDisablingTheArchiveAfterACrashStillJumps(t *testing.T) {
	m := newJournalling(t)
	horizon := m.usage("plain").BeforeHorizon
	m.must(&NoteArchive{Event: ArchiveJumpDue})
	m.must(&NoteArchive{Event: ArchiveForcedOff})
	grant := &Grant{Name: "plain"}
	m.must(grant)
	if grant.Block.First != int64(horizon)+1 {
		t.Errorf("it goes on at %d, with a horizon of %d", grant.Block.First, horizon)
	}
}

func TestAfterACrashSnowflakesWaitByTheVotersClock(t *testing.T) {
	const ttlMS, yearMS = 600_000, 365 * 24 * 3600 * 1000
	for _, skewMS := range []int64{0, yearMS, -yearMS} {
		m := newJournalling(t)
		m.must(&PutSnowflake{Name: "s",
			Definition: SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", EpochMS: 1, TickMS: 1, MaxTTLMS: ttlMS}})
		m.must(&NoteArchive{Event: ArchiveJumpDue})
		nowMS := m.header.NowMS
		m.header.SkewKnown = false
		if err := m.do(&jump{final: true}); !problem.Is(err, problem.ClockSkew) {
			t.Errorf("a leader that has not checked its clock jumps with %v", err)
		}
		m.header.NowMS, m.header.SkewMS, m.header.SkewKnown = nowMS+skewMS, skewMS, true
		m.jump(nil)
		if waitMS := m.state.lookUp(generatorID{Snowflakes, "s"}).(*flake).floorMS - nowMS; waitMS < ttlMS || waitMS > ttlMS+2*MaxSkewMS {
			t.Errorf("with a clock %d ms ahead, they wait for %d ms", skewMS, waitMS)
		}
	}
}

// A jump passes over a generator that the log has as frozen or retired, or lacks. So the entry
// that lets one issue must be in the archive first, where a log that has lost it is found out.
func TestDrawsWaitForTheEntryThatLetsAGeneratorIssue(t *testing.T) {
	for name, changes := range map[string][]Command{
		"resumed":      {&FreezeSequence{Name: "plain", Frozen: true}, &FreezeSequence{Name: "plain"}},
		"brought back": {&Retire{Kind: Sequences, Name: "plain"}, plainPut()},
		"replaced":     {&Retire{Kind: Sequences, Name: "plain"}, &PutSequence{Name: "plain", Start: 7, Step: 1, Max: -1}},
	} {
		m := newJournalling(t)
		m.must(changes[0])
		m.catchUpJournal()
		m.must(changes[1])
		opened := m.index
		testkit.Must(m.record(RecordAll))(t) // a full record has horizons, and no entries
		for range 3 * busyGrants {           // the later ones could come from a reservation
			m.must(&Grant{Name: "plain", Size: 1})
			if m.held == nil || m.held.Index() != opened {
				t.Fatalf("%s in entry %d, its grant waits for %+v", name, opened, m.held)
			}
		}
		m.catchUpJournal()
		m.must(&Grant{Name: "plain", Size: 1})
		if m.held != nil {
			t.Errorf("%s and journalled, its grant waits for %+v", name, m.held)
		}
	}
}

func TestPlainDrawsDoNotWaitForTheFirstBackupOfANewJournal(t *testing.T) {
	for name, begin := range map[string]func(*machine){
		"enabled again": func(m *machine) {
			m.must(&NoteArchive{Event: ArchiveTurnedOff})
			m.must(&NoteArchive{Event: ArchiveTurnedOn})
		},
		"restored": func(m *machine) {
			m.state.SkipAll(func(Kind, string) Skip { return Skip{Exact: true} })
			m.state.ResetArchive(2)
			m.shelf.last = ArchiveMark{}
		},
	} {
		m := newJournalling(t)
		m.must(&PutSequence{Name: "parts", Start: 1, Step: 1, Max: -1, Partitioned: true, Headroom: 1000})
		m.catchUpJournal()
		m.header.Journalled = 0
		begin(m)
		testkit.Must(m.record(RecordAll))(t)
		for _, grant := range []*Grant{{Name: "plain"}, {Name: "parts", Partition: "a"}} {
			m.must(grant)
			if m.held != nil {
				t.Errorf("%s, a grant of %s waits for %+v", name, grant.Name, m.held)
			}
		}
	}
}
