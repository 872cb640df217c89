package fsm

import (
	"errors"
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

// newArchivedMachine has a sequence "s" that has issued 1 to 10, and a backup of that.
func newArchivedMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&NoteArchive{Event: ArchiveTurnedOn})
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: 1000, Headroom: 500})
	m.mustRecord()
	m.must(&Grant{Name: "s", Size: 10})
	m.shelf.backup, _ = m.state.Snapshot()
	return m
}

func (m *machine) mustRecord() {
	m.t.Helper()
	if _, err := m.record(RecordAll); err != nil {
		m.t.Fatalf("%v", err)
	}
}

func (m *machine) sequenceInfo(name string) SequenceInfo {
	m.t.Helper()
	get := &GetSequence{Name: name}
	m.must(get)
	return get.Info
}

// The skip fell short of the horizon, so IDs up to there may be in use.
func TestEnablingTheArchiveKeepsTheHorizonOfAFrozenSequence(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&Grant{Name: "s", Size: 400})
	m.restoreFromShelf(Skip{Count: 1})
	m.must(&NoteArchive{Event: ArchiveTurnedOff})
	m.must(&NoteArchive{Event: ArchiveTurnedOn})
	if info := m.sequenceInfo("s"); info.Horizon < 410 {
		t.Errorf("410 were issued, and the horizon has fallen to %d", info.Horizon)
	}
}

func TestAnArchiveStaysUntoldUntilItHasANewRecord(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&NoteArchive{Event: ArchiveForcedOff})
	if m.must(&NoteArchive{Event: ArchiveTurnedOn}); !m.state.Archive().Untold {
		t.Error("its last record is out of date, and the state has forgotten that")
	}
	if m.mustRecord(); m.state.Archive().Untold {
		t.Error("it is untold after a record")
	}
}

func TestSettingsSurviveTwoRestoresOfOneBackup(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: 1 << 40})
	for restores := 1; restores <= 2; restores++ {
		m.mustRecord()
		m.restoreFromShelf(Skip{ToHorizon: true})
		if info := m.sequenceInfo("s"); info.Max != 1<<40 {
			t.Fatalf("after restore %d, max is %d", restores, info.Max)
		}
	}
}

// An operator freezes a sequence while IDs past its position are in use elsewhere.
func TestAFreezeSurvivesARestore(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&PutSequence{Name: "young", Start: 1, Step: 1, Max: -1})
	for _, frozen := range []bool{true, false} {
		m.must(&FreezeSequence{Name: "s", Frozen: frozen})
		m.must(&FreezeSequence{Name: "young", Frozen: frozen})
		m.mustRecord()
		m.restoreFromShelf(Skip{ToHorizon: true})
		m.mustRecord()
		for _, name := range []string{"s", "young"} {
			if err := m.do(&Grant{Name: name, Size: 1}); problem.Is(err, problem.Frozen) != frozen {
				t.Errorf("%s had frozen %t, and a grant gives %v", name, frozen, err)
			}
		}
	}
}

// An import moves a code space before the archive knows of it. A later cluster
// then has a space of that name, with another key, and has issued from it.
func TestASpaceThatALaterClusterCreatedAnewKeepsThatKey(t *testing.T) {
	m := newArchivedMachine(t)
	put := func(key byte) {
		m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "digits", Length: 7, Scramble: true, Key: [32]byte{key}}})
	}
	put(1)
	m.must(&ImportCodes{Name: "c", Codes: []string{"1234567"}})
	survivor, _ := m.state.Snapshot()
	m.restoreFromShelf(Skip{ToHorizon: true})
	put(2)
	m.mustRecord()
	m.must(&GrantRange{Name: "c", Node: "a"})

	m.shelf.backup = survivor
	m.restoreFromShelf(Skip{ToHorizon: true})
	get := &GetCodeSpace{Name: "c"}
	if m.must(get); get.Info.Format.Key[0] != 2 {
		t.Error("the space has a key under which the codes issued since are free")
	}
}

// The survivor's last entry was never committed, and the majority used that index for a space with another key.
func TestASpaceFromAnEntryInDoubtGivesWayToTheArchives(t *testing.T) {
	m := newArchivedMachine(t)
	put := func(key byte) Command {
		return &PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "digits", Length: 7, Scramble: true, Key: [32]byte{key}}}
	}
	survivor := New()
	entry, _ := m.leader.Propose(m.header, ParseAll(Encode(put(1)), Encode(&ImportCodes{Name: "c", Codes: []string{"1234567"}})))
	if err := errors.Join(survivor.Restore(m.shelf.backup), survivor.ApplyInDoubt(m.index+1, entry)); err != nil {
		t.Fatal(err)
	}
	m.must(put(2))
	m.mustRecord()

	m.shelf.backup, _ = survivor.Snapshot()
	m.restoreFromShelf(Skip{ToHorizon: true})
	get := &GetCodeSpace{Name: "c"}
	if m.must(get); get.Info.Format.Key[0] != 2 {
		t.Error("the space has a key under which the majority's codes are free")
	}
}

// While the archive is away, the operator changes generators that have issued nothing.
func TestChangesSinceTheLastRecordHoldForAGeneratorThatHasNotMoved(t *testing.T) {
	m := newArchivedMachine(t)
	for _, name := range []string{"replaced", "frozen", "retired", "raised"} {
		m.must(&PutSequence{Name: name, Start: 1, Step: 1, Max: 1000})
	}
	m.mustRecord()
	m.must(&Retire{Kind: Sequences, Name: "replaced"})
	m.must(&PutSequence{Name: "replaced", Start: 50_000_000, Step: 1, Max: -1})
	m.must(&FreezeSequence{Name: "frozen", Frozen: true})
	m.must(&Retire{Kind: Sequences, Name: "retired"})
	m.must(&PutSequence{Name: "raised", Start: 1, Step: 1, Max: 2000})

	m.shelf.backup, _ = m.state.Snapshot()
	m.restoreFromShelf(Skip{ToHorizon: true})
	if info := m.sequenceInfo("replaced"); info.Start != 50_000_000 || info.Used != 0 || info.Frozen {
		t.Errorf("the sequence that was created anew is %+v", info)
	}
	if !m.sequenceInfo("frozen").Frozen || !m.sequenceInfo("retired").Retired || m.sequenceInfo("raised").Max != 2000 {
		t.Error("a freeze, a deletion or a higher max is lost")
	}
	if m.sequenceInfo("frozen").Used == 0 {
		t.Error("another leader may have issued up to the horizon, and that is not skipped")
	}
}

// The majority may have gone on with the old definition, whose IDs the new one would meet.
func TestAReplacementInDoubtComesBackFrozenWithTheRecordedDefinition(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&PutSequence{Name: "new", Start: 1000, Step: 1, Max: -1})
	record, _ := m.record(RecordAll)
	entry, _ := m.leader.Propose(m.header, ParseAll(
		Encode(&Retire{Kind: Sequences, Name: "new"}), Encode(&PutSequence{Name: "new", Start: 1, Step: 1, Max: -1}),
	))
	if err := errors.Join(m.state.ApplyInDoubt(m.index+1, entry), m.state.Recall([]*Record{record})); err != nil {
		t.Fatal(err)
	}
	if info := m.sequenceInfo("new"); info.Start != 1000 || !info.Frozen {
		t.Errorf("got %+v", info)
	}
}

// The last record has the generator as it was before it was deleted, and its place was taken.
func TestARemovedGeneratorStaysDeletedOrReplacedAfterARestore(t *testing.T) {
	for _, createdAgain := range []bool{false, true} {
		m := newArchivedMachine(t)
		put := func(name string, key byte) {
			m.must(&PutSequence{Name: name, Start: 1, Step: 1, Max: -1, Key: [32]byte{key}})
		}
		put("unused", 1)
		m.mustRecord()
		m.must(&Retire{Kind: Sequences, Name: "unused"})
		m.header.Limits.Generators = 2
		put("other", 2)
		m.header.Limits.Generators = 3
		if createdAgain {
			put("unused", 3)
		}
		m.shelf.backup, _ = m.state.Snapshot()
		m.restoreFromShelf(Skip{ToHorizon: true})
		if info := m.sequenceInfo("unused"); info.Retired == createdAgain || (info.Key[0] == 3) != createdAgain {
			t.Errorf("created again %t: it has retired %t and key %d", createdAgain, info.Retired, info.Key[0])
		}
	}
}

func TestWideReservedWordsSurviveARestore(t *testing.T) {
	m := newArchivedMachine(t)
	m.must(&PutCodeSpace{Name: "c", Format: CodeFormat{Alphabet: "base36", Length: 7}, Reserved: []string{"Über.uns"}})
	m.mustRecord()
	m.restoreFromShelf(Skip{ToHorizon: true})
	lookUp := &LookUpCode{Name: "c", Code: "über.uns"}
	if m.must(lookUp); !lookUp.Used {
		t.Error("the reserved word is free")
	}
}

func TestAHeadroomThatWasSetBackToItsDefaultStaysSoAfterARestore(t *testing.T) {
	m := newArchivedMachine(t)
	format := CodeFormat{Alphabet: "base58", Length: 7}
	m.must(&PutCodeSpace{Name: "c", Format: format, Headroom: 500})
	m.mustRecord()
	m.must(&ClaimAlias{Name: "c", Alias: "launch"})
	m.shelf.backup, _ = m.state.Snapshot()
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: 1000, AutoHeadroom: true})
	m.must(&PutCodeSpace{Name: "c", Format: format, AutoHeadroom: true})
	m.mustRecord()

	m.restoreFromShelf(Skip{ToHorizon: true})
	for g := range m.state.all() {
		if b := g.base(); b.headroom != 0 {
			t.Errorf("%s has the chosen headroom %d again", b.name, b.headroom)
		}
	}
}

// A program sends its definition at every start, and must be able to start while the archive is away.
func TestAFormatThatIsNoLongerGivenOutMayStillBeRepeatedWithoutTheArchive(t *testing.T) {
	m := newMachine(t)
	put := PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Format: "49{id:6}{luhn}"}
	m.must(&RaiseFormat{To: sinceLedgers})
	m.must(new(put))
	m.must(&RaiseFormat{To: NewestFormat})
	if role := m.state.roleIn(m.header, &put); role != roleReads {
		t.Errorf("the repeat has the role %d, and so needs the archive", role)
	}
}

func TestARedisPrefixOverARemovedSequenceDoesNotStopARestore(t *testing.T) {
	for _, backupIsOlder := range []bool{false, true} {
		m := newArchivedMachine(t)
		holder := &PutSequence{Name: "holder", Start: 1, Step: 1, Max: -1, Partitioned: true}
		m.must(holder)
		m.must(&PutSequence{Name: "inv:typo", Start: 1, Step: 1, Max: -1})
		m.mustRecord()
		m.must(&Grant{Name: "holder", Partition: "a"})
		m.shelf.backup, _ = m.state.Snapshot()
		m.must(&Retire{Kind: Sequences, Name: "inv:typo"})
		m.header.Limits.Generators = m.state.Totals().Generators
		m.must(&PutSequence{Name: "other", Start: 1, Step: 1, Max: -1})
		holder.RedisPrefix = "inv:"
		m.must(holder)
		m.mustRecord()
		if !backupIsOlder {
			m.shelf.backup, _ = m.state.Snapshot()
		}
		m.restoreFromShelf(Skip{ToHorizon: true})
		if counter, _ := m.state.RedisCounter("inv:typo"); counter != (Counter{"holder", "typo"}) {
			t.Errorf("with the older backup %t, the key means %+v", backupIsOlder, counter)
		}
	}
}
