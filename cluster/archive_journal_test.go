package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/archive"
	"github.com/ticketd/ticketd/cluster/restore"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
)

func invoice(key string) *fsm.Grant { return &fsm.Grant{Name: "invoices", Key: key, Size: 1} }

// openLedger creates the sequence "invoices", and takes its first number.
func (r *rig) openLedger() {
	r.Helper()
	r.do(0, &fsm.PutSequence{Name: "invoices", Start: 1, Step: 1, Max: -1, Ledger: true})
	r.do(0, invoice("first"))
}

// replay returns the state that the newest backup and the journal give, and what is missing.
func (s *shelf) replay(t *testing.T) (state *fsm.State, gap string) {
	t.Helper()
	a, contents := archive.Archive{Store: s.open(t)}, s.read(t)
	name := contents.Backups[len(contents.Backups)-1]
	file := testkit.Must(a.Get(t.Context(), name))(t)
	defer file.Close()
	state = testkit.Must(restore.ReadBackup(file))(t).State
	backup, _ := archive.ParseBackup(name)
	apply := func(entry fsm.Logged) error {
		_, err := state.Apply(entry.Index, entry.Data)
		return err
	}
	base := archive.Base{Name: name, Generation: backup.Generation, Index: backup.Index}
	return state, testkit.Must(a.Replay(t.Context(), contents, base, apply))(t)
}

// hasInvoices checks that the archive is whole, and has the number of each key.
func (s *shelf) hasInvoices(t *testing.T, told map[string]int64) {
	t.Helper()
	state, gap := s.replay(t)
	if gap != "" {
		t.Fatal(gap)
	}
	leader := state.Lead(fsm.Holder{})
	for key, number := range told {
		repeat := &fsm.ReplayGrant{Grant: invoice(key)}
		result, _ := leader.Serve(fsm.Parse(fsm.Encode(repeat)), 0)
		if fsm.IsHeld(result) {
			result = fsm.ReadHeld(result).Result()
		}
		if err := fsm.ReadResult(repeat, result); err != nil || !repeat.Grant.Replayed || repeat.Grant.Block.First != number {
			t.Fatalf("%s was told %d, and the archive gives %+v: %v", key, number, repeat.Grant, err)
		}
	}
}

func (r *rig) allHaveCaughtUp() {
	r.Helper()
	r.until("all have caught up once", func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool { return n.electors.caughtUpIn.Load() == 0 })
	})
}

func TestNothingShowsAnInvoiceBeforeItsRecordNotEvenANewLeader(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.openLedger()
	r.grant(0)
	r.allHaveCaughtUp()
	leader, followers := r.roles()

	s.hung.Store(true)
	hidden := func(i int) {
		for _, cmd := range []fsm.Command{invoice("a"), &fsm.GetSequence{Name: "invoices"}, &fsm.ListSequences{Page: fsm.Page{Limit: 10}}} {
			if err := r.tryBriefly(i, cmd); err == nil {
				t.Fatalf("n%d has answered %+v", i+1, cmd)
			}
			r.until("the invoice is committed", func() bool { return r.nodes[i].state.Totals().LedgerRows == 2 })
		}
		r.grant(i)
	}
	hidden(followers[0])
	r.kill(leader)
	r.grant(followers[0])
	hidden(followers[0])

	s.hung.Store(false)
	repeat := invoice("a")
	r.do(followers[0], repeat)
	r.killAll()
	s.hasInvoices(t, map[string]int64{"first": 1, "a": 2})
	if repeat.Block.First != 2 {
		t.Errorf("the repeat got %+v", repeat.Block)
	}
}

func TestTheJournalHasEveryInvoiceThroughFailovers(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option)
	r.openLedger()
	var mu sync.Mutex
	told := map[string]int64{}
	for round := range 3 {
		leader, followers := r.roles()
		ctx, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		for client := range 20 {
			clients.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					if grant := invoice(fmt.Sprint(round, "-", client, "-", i)); r.nodes[followers[client%2]].Do(ctx, grant) == nil {
						mu.Lock()
						told[grant.Key] = grant.Block.First
						mu.Unlock()
					}
				}
			})
		}
		more := func() {
			count := func() int { mu.Lock(); defer mu.Unlock(); return len(told) }
			goal := count() + 100
			r.until("more invoices are answered", func() bool { return count() >= goal })
		}
		more()
		r.kill(leader)
		more()
		stop()
		clients.Wait()
		r.start(leader)
		r.ready()
	}
	r.killAll()
	s.hasInvoices(t, told)

	// One copy of each record is enough.
	s.remove(t, "record-*-more.b")
	s.hasInvoices(t, told)

	// The last record says how far the journal must go, so losing one in the middle is noticed.
	records := s.files("record-*-more.a")
	s.remove(t, strings.TrimSuffix(strings.TrimPrefix(records[len(records)-2], s.dir), ".a")+".*")
	if _, gap := s.replay(t); !strings.Contains(gap, "lacks those") {
		t.Errorf("without a record, the gap is %q", gap)
	}
}

func TestAJournalThatTheLogHasOutrunStartsAgainFromABackup(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s, func(c *Config) { c.SnapshotEntries = 8 })
	r.openLedger()
	r.grant(0)
	s.away.Store(true)
	outrun := r.nodes[0].state.Index() + 20
	r.until("the log is compacted", func() bool {
		r.do(0, &fsm.Grant{Name: "s", Size: 1})
		return testkit.Must(r.nodes[0].store.FirstIndex())(t) > outrun
	})
	r.kill(0)
	s.away.Store(false)
	r.start(0)
	r.do(0, invoice("a"))
	r.kill(0)
	s.hasInvoices(t, map[string]int64{"first": 1, "a": 2})
}

func TestWhileTheArchiveIsAwayOnlyWhatWouldWaitIsRefused(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.openLedger()
	r.grant(0)
	token := fsm.Token{Name: "t", Role: fsm.RoleIssue, Hash: fsm.TokenHash{1}}
	r.do(0, &fsm.PutToken{Token: token})

	s.away.Store(true)
	n, revoke := r.nodes[0], &fsm.RevokeToken{Hash: token.Hash}
	if err := n.Do(t.Context(), revoke); err != nil || !revoke.ArchiveLacks {
		t.Fatalf("the revocation gives %+v: %v", revoke, err)
	}
	r.until("the state knows", func() bool { return n.state.Archive().Away })
	before := n.state.Index()
	if err := n.Do(t.Context(), invoice("a")); !problem.Is(err, problem.ArchiveBehind) || n.state.Index() > before+2 {
		t.Fatalf("an invoice gives %v, after %d entries", err, n.state.Index()-before)
	}
	found := &fsm.FindToken{Hash: token.Hash}
	for _, cmd := range []fsm.Command{found, oneBlock(), invoice("first"), &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1}} {
		if err := n.Do(t.Context(), cmd); err != nil || found.Found {
			t.Fatalf("%+v: %v", cmd, err)
		}
	}

	s.away.Store(false)
	r.do(0, invoice("b"))
	r.kill(0)
	s.hasInvoices(t, map[string]int64{"b": 2})
	if state, _ := s.replay(t); len(state.Tokens()) > 0 {
		t.Error("the archive still has the token")
	}
}

func TestAnOldClusterWinsNoInvoiceAfterATakeover(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s, countHalts(new(atomic.Int64)))
	r.openLedger()
	r.takeOver(s)
	if grant := invoice("a"); r.nodes[0].Do(t.Context(), grant) == nil {
		t.Errorf("it has granted %+v", grant.Block)
	}
	r.until("it knows why", func() bool { return r.nodes[0].state.Archive().Successor != "" })
}

func TestALogThatLacksAJournalledEntryIssuesNothing(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.openLedger()
	var rollBack func()
	for tries := 0; rollBack == nil; tries++ { // until no new mark lies between the copy and the invoice
		recorded := r.nodes[0].state.Archive().Recorded
		copied := r.copyOf(0)
		r.do(0, invoice(fmt.Sprint(tries)))
		r.kill(0)
		if s.read(t).Last(1).Mark.Number == recorded {
			rollBack = copied
		} else {
			r.start(0)
			r.do(0, invoice("first"))
		}
	}
	rollBack()
	r.start(0)
	r.behind(0, invoice("other"), "rolled back")
}

func TestOfTwoCopiesOfAClusterThatWriteToOneArchiveOneStops(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.openLedger()
	dir := r.copyDir(0)
	r.add(s.option, func(c *Config) { c.DataDir, c.Join = dir, nil })
	r.until("one has stopped", func() bool { return r.nodes[0].state.Archive().RolledBack || r.nodes[1].state.Archive().RolledBack })
}

// A versioned bucket takes long to list the places of pruned records.
func TestARecordTakesTwoRoundTripsAndARestartListsOnlyTheNewest(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.openLedger()
	r.kill(0)
	s.slowToListAll.Store(true)
	r.start(0)
	r.grant(0)
	r.until("it has begun to prune", func() bool { return s.listsOfAll.Load() > 0 })

	lists, checks, files := s.lists.Load(), s.checks.Load(), len(s.files("record-*"))
	for i := range 20 {
		r.do(0, invoice(fmt.Sprint(i)))
	}
	r.kill(0)
	records := (len(s.files("record-*")) - files) / 2
	if lists, checks := s.lists.Load()-lists, int(s.checks.Load()-checks); lists > 1 || records < 20 || records > 23 || checks > records+3 {
		t.Errorf("20 invoices took %d records, %d checks and %d listings", records, checks, lists)
	}
}

func TestAnArchiveIsNotUsedUntilTheVotersCanReadIt(t *testing.T) {
	r, s, unshared := newRig(t), newShelf(t), newShelf(t)
	for range 3 {
		r.add(func(c *Config) { c.BootstrapExpect = 3 })
	}
	r.ready()
	r.do(0, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
	r.killAll()
	s.away.Store(true) // until all three run
	unshared.away.Store(true)
	for i, own := range []*shelf{s, s, unshared} {
		own.option(&r.configs[i])
		r.start(i)
	}
	r.until("all run", func() bool { return r.nodes[0].LastOverview().FailuresToSpare == 1 })
	s.away.Store(false)
	unshared.away.Store(false)
	r.until("the status says why", func() bool {
		return strings.Contains(strings.Join(r.nodes[0].archiveProblems(), " "), "until the voters can read")
	})
	r.grant(0) // it has run without an archive so far
	if files := append(s.files("[bgr]*"), unshared.files("[bgr]*")...); len(files) > 0 {
		t.Fatalf("the leader has written %q", files)
	}

	r.stop(2)
	r.until("the others use it", func() bool { return r.nodes[0].state.Archive().Recorded > 0 })
	r.start(2)
	r.until("the third is no spare", func() bool {
		o := r.nodes[0].LastOverview()
		return o.FailuresToSpare == 0 && strings.Contains(strings.Join(o.Warnings, " "), "n3 cannot read the archive")
	})
}

func TestAFullArchiveIsPrunedAndReported(t *testing.T) {
	r, s := newRig(t), newShelf(t)
	r.addLone(s)
	r.grant(0)
	r.kill(0)
	for hour := range 3 {
		old := archive.Backup{Generation: 1, Time: time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC)}
		r.check(os.WriteFile(s.dir+"/"+old.String(), nil, 0o600))
	}
	s.refuses.Store(new(""))
	r.configs[0].Archive.Backups = 1
	r.start(0)
	r.until("it is pruned", func() bool { return len(s.files("backup-*")) == 1 })

	s.refuses.Store(new("backup-"))
	r.grant(0)
	r.kill(0)
	r.configs[0].Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	r.start(0)
	testkit.Eventually(t, func() error {
		if problems := strings.Join(r.nodes[0].archiveProblems(), " "); !strings.Contains(problems, "cannot write a backup") {
			return errors.New("the problems are: " + problems)
		}
		return nil
	})
}

func TestTheJournalBeginsWithTheUpgrade(t *testing.T) {
	s := newShelf(t)
	r := startRig(t, s.option, func(c *Config) { c.MaxFormat = 2 })
	r.openLedger()
	r.until("there is a backup", func() bool { return len(s.files("backup-*")) > 0 })
	r.killAll()
	if contents := s.read(t); contents.Journalled() || contents.JournalEnd(1) > 0 || len(s.files("backup-*Z")) == 0 {
		t.Fatalf("an archive of format 2 has %q", s.files("*"))
	}
	for i := range r.nodes {
		r.configs[i].MaxFormat = fsm.NewestFormat
		r.start(i)
	}
	r.ready()
	testkit.Eventually(t, func() error { _, err := r.nodes[0].FinishUpgrade(t.Context()); return err })
	r.do(0, invoice("a"))
	r.killAll()
	s.hasInvoices(t, map[string]int64{"first": 1, "a": 2})
}
