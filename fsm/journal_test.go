package fsm

import (
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

// newJournalling returns a machine whose archive has every entry so far, and a generator of each sort.
func newJournalling(t *testing.T) *machine {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	m.must(&NoteArchive{Event: ArchiveTurnedOn})
	m.must(plainPut())
	m.must(&PutSequence{Name: "ledger", Start: 1, Step: 1, Max: -1, Ledger: true})
	m.must(&PutSequence{Name: "parts", Start: 1, Step: 1, Max: -1, Partitioned: true})
	m.must(&PutSequence{Name: "quick", Start: 1, Step: 1, Max: -1, Partitioned: true, Headroom: 1000})
	m.must(&PutCodeSpace{Name: "small", Format: CodeFormat{Alphabet: "digits", Length: 5, Scramble: true}})
	m.must(&PutCodeSpace{Name: "large", Format: CodeFormat{Alphabet: "digits", Length: 9, Scramble: true}})
	m.must(&PutToken{Token: Token{Name: "t", Role: RoleIssue, Hash: TokenHash{1}}})
	for range 2 {
		_ = m.do(&GrantRange{Name: "small"}) // it asks for its definition's record, and then for a horizon
		if _, err := m.record(RecordAll); err != nil {
			t.Fatal(err)
		}
	}
	m.must(&GrantRange{Name: "small"})
	m.must(&GrantRange{Name: "large"})
	m.must(invoice("old"))
	m.catchUpJournal()
	return m
}

func (m *machine) catchUpJournal() {
	m.header.Journalled = m.index
	m.must(&NoteArchive{Event: ArchiveCaughtUp})
}

func plainPut() *PutSequence { return &PutSequence{Name: "plain", Start: 1, Step: 1, Max: 1 << 40} }

func invoice(key string) *Grant { return &Grant{Name: "ledger", Key: key} }

func TestWhichCommandsWaitForTheJournal(t *testing.T) {
	mixed := []Draw{{Counter: Counter{Name: "plain"}, Size: 1}, {Counter: Counter{"parts", "a"}, Size: 1}}
	for _, c := range []struct {
		cmd       Command
		waits     bool
		whileAway problem.Code // empty if it is applied
	}{
		{cmd: &Grant{Name: "plain"}},
		{cmd: &Grant{Name: "plain", Key: "k"}},
		{cmd: &Grant{Name: "quick", Partition: "a"}},
		{cmd: &TakeCodes{Name: "large", Picks: []uint32{1}}},
		{cmd: invoice("old")},
		{cmd: plainPut()},
		{cmd: &IfUnchanged{Change: &PutSequence{Name: "plain", Start: 1, Step: 1, Max: -1}, Revision: 1 << 40}},
		{cmd: &GetSequence{Name: "ledger"}},

		{invoice("new"), true, problem.ArchiveBehind},
		{&Grant{Name: "parts", Partition: "a"}, true, problem.ArchiveBehind},
		{&GrantAll{Draws: mixed}, true, problem.ArchiveBehind},
		{&TakeCodes{Name: "small", Picks: []uint32{1}}, true, problem.ArchiveBehind},
		{&ClaimAlias{Name: "large", Alias: "sale"}, true, problem.ArchiveBehind},
		{&ImportCodes{Name: "large", Codes: []string{"sale"}}, true, problem.ArchiveBehind},
		{&Advance{Name: "plain", Past: 5}, true, problem.ArchiveBehind},
		{&PutSequence{Name: "plain", Start: 1, Step: 1, Max: 1 << 41}, true, problem.ArchiveBehind},
		{&PutSequence{Name: "new", Start: 1, Step: 1, Max: -1}, true, problem.ArchiveBehind},
		{&PutToken{Token: Token{Name: "u", Role: RoleIssue, Hash: TokenHash{2}}}, true, problem.ArchiveBehind},
		{&FreezeSequence{Name: "plain"}, true, problem.ArchiveBehind},

		{cmd: &FreezeSequence{Name: "plain", Frozen: true}, waits: true},
		{cmd: &Freeze{Name: "large", Frozen: true}, waits: true},
		{cmd: &IfUnchanged{Change: &Retire{Kind: Sequences, Name: "plain"}, Revision: 1 << 40}, waits: true},
		{cmd: &RevokeToken{Hash: TokenHash{1}}, waits: true},
	} {
		m := newJournalling(t)
		m.must(c.cmd)
		if waits := m.held != nil; waits != c.waits || waits && m.held.Index() != m.index {
			t.Errorf("%T%+v waits for %+v", c.cmd, c.cmd, m.held)
		}

		m = newJournalling(t)
		m.must(&NoteArchive{Event: ArchiveWentAway})
		before := m.distances()
		switch err := m.do(c.cmd); {
		case c.whileAway == "" && err != nil, c.whileAway != "" && !problem.Is(err, c.whileAway):
			t.Errorf("with the archive away, %T%+v gives %v, want %q", c.cmd, c.cmd, err, c.whileAway)
		case err != nil && (m.held != nil || m.distances() != before):
			t.Errorf("the refusal of %T%+v waits, or burns something", c.cmd, c.cmd)
		}
	}
}

func (m *machine) distances() (sum uint64) {
	usages, _ := m.state.Usages(m.header.NowMS)
	for _, u := range usages {
		sum += u.Distance
	}
	return sum
}

func TestWhateverShowsAnEntryWaitsForIt(t *testing.T) {
	page := Page{Limit: 100}
	headroom := &PutSequence{Name: "parts", Start: 1, Step: 1, Max: -1, Partitioned: true, Headroom: 50}
	alias, advance := &ClaimAlias{Name: "large", Alias: "sale", Key: "k"}, &Advance{Name: "plain", Past: 5}
	for _, c := range []struct {
		first, then Command
		waits       bool
	}{
		{invoice("a"), invoice("a"), true},
		{invoice("a"), &ReplayGrant{invoice("a")}, true},
		{invoice("a"), &Grant{Name: "ledger", Key: "a", Size: 7}, true}, // refused for its other size
		{invoice("a"), &GetSequence{Name: "ledger"}, true},
		{invoice("a"), &ListLedger{Name: "ledger", LedgerQuery: LedgerQuery{Limit: 10, ID: -1}}, true},
		{invoice("a"), &ListSequences{Page: page}, true},
		{invoice("a"), &AwaitJournal{Kind: Sequences, Names: []string{"ledger"}}, true},
		{invoice("a"), &AwaitJournal{}, true},
		{alias, alias, true},
		{alias, &ClaimAlias{Name: "large", Alias: "sale"}, true},
		{alias, &LookUpCode{Name: "large", Code: "sale"}, true},
		{advance, &ReadAll{Draws: []Draw{{Counter: Counter{Name: "plain"}}}}, true},
		{&FreezeSequence{Name: "plain", Frozen: true}, &Grant{Name: "plain"}, true},
		{&RevokeToken{Hash: TokenHash{1}}, &FindToken{Hash: TokenHash{1}}, true},
		// A restore that lacked the new headroom would take the sequence for exact.
		{headroom, &Grant{Name: "parts", Partition: "a"}, true},

		{invoice("a"), &GetSequence{Name: "plain"}, false},
		{invoice("a"), &FindToken{}, false},
		{alias, &TakeCodes{Name: "large", Picks: []uint32{1}}, false},
		{advance, &Grant{Name: "plain"}, false},
	} {
		m := newJournalling(t)
		m.must(c.first)
		entry := m.index
		m.restart() // the next leader may have only a snapshot
		err := m.do(c.then)
		if waits := m.held != nil; waits != c.waits || waits && m.held.Index() < entry {
			t.Errorf("after %T, %T%+v gives %v and waits for %+v", c.first, c.then, c.then, err, m.held)
		}
		m.catchUpJournal()
		if _ = m.do(c.then); m.held != nil && m.held.Index() < m.index {
			t.Errorf("after %T, %T still waits once the archive has the entry", c.first, c.then)
		}
	}
}

func TestWhatAWaitingReplyBecomesWhenTheArchiveGoesAway(t *testing.T) {
	m := newJournalling(t)
	answer := func(cmd Command) error {
		_ = m.do(cmd)
		return ReadResult(cmd, m.held.WithoutWaiting(m.header.Journalled))
	}
	if err := answer(invoice("a")); !problem.Is(err, problem.OutcomeUnknown) {
		t.Errorf("the grant gives %v", err)
	}
	for _, cmd := range []Command{invoice("a"), &GetSequence{Name: "ledger"}} {
		if err := answer(cmd); !problem.Is(err, problem.ArchiveBehind) {
			t.Errorf("%T gives %v", cmd, err)
		}
	}
	revoke, retire := &RevokeToken{Hash: TokenHash{1}}, &Retire{Kind: Sequences, Name: "ledger"}
	await := new(AwaitJournal)
	for _, cmd := range []Command{revoke, &IfUnchanged{Change: retire, Revision: m.index}, &FindToken{}, await} {
		if err := answer(cmd); err != nil {
			t.Errorf("%T gives %v", cmd, err)
		}
	}
	if !revoke.ArchiveLacks || !retire.ArchiveLacks || !await.ArchiveLacks {
		t.Errorf("the replies %+v, %+v and %+v do not say what the archive lacks", revoke, retire, await)
	}
}

func TestALogThatHasAMarkButNotAllItsEntriesWasRolledBack(t *testing.T) {
	for _, lost := range []bool{false, true} {
		m := newJournalling(t)
		through := m.index
		if lost {
			through++
		}
		m.restart()
		m.must(&NoteArchive{Event: ArchiveCheckDue}) // another leader's entry takes that index
		m.must(&PlaceMark{Generation: 1, Last: m.shelf.last, LastThrough: through})
		if got := m.state.Archive().RolledBack; got != lost {
			t.Errorf("with an entry lost: %t, it counts as rolled back: %t", lost, got)
		}
	}
}

func TestAnAdvanceIsNoDemand(t *testing.T) {
	m := newJournalling(t)
	advance := &Advance{Name: "plain", Past: 1 << 30}
	_ = m.do(advance) // it asks for a horizon
	_, _ = m.record(RecordWanted)
	m.must(advance)
	usages, _ := m.state.Usages(m.header.NowMS)
	for _, u := range usages {
		if u.Name == "plain" && (u.PerSecond != 0 || !u.Bounded || advance.Info.Headroom != leastHeadroom) {
			t.Errorf("its demand is %g a second, and its headroom %d", u.PerSecond, advance.Info.Headroom)
		}
	}
}
