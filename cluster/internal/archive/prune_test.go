package archive

import (
	"slices"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
	"github.com/ticketd/ticketd/internal/testkit"
)

func span(mark, after, through uint64) RecordName {
	return RecordName{Generation: 1, Mark: fsm.ArchiveMark{Number: mark}, After: after, Through: through}
}

func more(mark, after, through uint64) RecordName {
	name := span(mark, after, through)
	name.Continues = true
	return name
}

func full(mark uint64) RecordName {
	return RecordName{Generation: 1, Mark: fsm.ArchiveMark{Number: mark}, Full: true}
}

func backupAt(minute int, index uint64) string {
	return Backup{Generation: 1, Time: time.Date(2027, 1, 1, 0, minute, 0, 0, time.UTC), Index: index}.String()
}

func TestRecordsAreKeptBackToTheSecondNewestBackupAndTheLastFullOne(t *testing.T) {
	names := []RecordName{full(1), more(1, 0, 10), span(2, 10, 20), more(2, 20, 30), full(3), more(3, 30, 40), span(4, 40, 50)}
	for _, c := range []struct {
		full    RecordName
		backups []string
		stale   []RecordName
	}{
		{full(3), nil, names[:1]},
		{full(3), []string{backupAt(0, 5), backupAt(60, 25), backupAt(120, 45)}, names[:3]},
		{full(3), []string{backupAt(0, 50)}, []RecordName{names[0], names[1], names[2], names[3], names[5]}},
		{RecordName{}, []string{backupAt(0, 30)}, []RecordName{names[1], names[3]}},
	} {
		r := Retention{Last: Link{RecordName: span(4, 40, 50)}, Full: c.full}
		if got := r.staleRecords(names, c.backups); !slices.Equal(got, c.stale) {
			t.Errorf("with the backups %q, %v are pruned, want %v", c.backups, got, c.stale)
		}
	}
}

func TestTheBackupsOfABusyJournalDoNotPushOutTheScheduledOnes(t *testing.T) {
	r := Retention{Backups: 5, Every: time.Hour}
	var kept []string
	for minute := 0; minute <= 200; minute += 10 {
		kept = r.keptBackups(append(kept, backupAt(minute, 1)))
	}
	want := []string{backupAt(60, 1), backupAt(120, 1), backupAt(180, 1), backupAt(190, 1), backupAt(200, 1)}
	if !slices.Equal(kept, want) {
		t.Errorf("it keeps %q, want %q", kept, want)
	}
}

func TestAReplayTakesTheLaterOfTwoRecordsAndStopsAtAGap(t *testing.T) {
	c := &Contents{names: []RecordName{more(1, 0, 10), more(1, 10, 25), span(2, 10, 20), full(3), more(3, 20, 30), span(4, 35, 40)}}
	want := []piece{{more(1, 0, 10), 10}, {span(2, 10, 20), 20}, {more(3, 20, 30), 30}}
	if got := c.pieces(1, 5); !slices.Equal(got, want) {
		t.Errorf("it replays %v, want %v", got, want)
	}
}

func TestOnlyEachMembersLastStartIsKeptAndItGivesEveryOlderCopyAway(t *testing.T) {
	ctx, a := t.Context(), Archive{testkit.Must(objectstore.Open(t.TempDir()))(t)}
	testkit.Must(0, a.Open(ctx, Generation{Number: 1, Cluster: "c"}))(t)
	claim := func(s Start, wantWon bool, wantLast uint64) {
		t.Helper()
		if won, last, err := a.ClaimStart(ctx, s); won != wantWon || last != wantLast || err != nil {
			t.Fatalf("%+v has won: %t, the last is %d: %v", s, won, last, err)
		}
	}
	prune := func(want int, members ...string) {
		t.Helper()
		last := testkit.Must(a.Survey(ctx))(t).Link(1)
		last.Generation = 1
		testkit.Must(0, a.Prune(ctx, Retention{Last: last, Members: members}))(t)
		if left := testkit.Must(a.ListAfter(ctx, "start-"))(t); len(left) != want {
			t.Fatalf("with the members %q it keeps %q", members, left)
		}
	}
	for number := uint64(1); number <= 3; number++ {
		claim(Start{Node: "member", Number: number, Nonce: 1}, true, number)
		claim(Start{Node: "removed", Number: number, Nonce: 1}, true, number)
	}
	prune(2)
	prune(1, "member")
	for number := uint64(1); number <= 3; number++ {
		claim(Start{Node: "member", Number: number, Nonce: 2}, false, 3)
	}
	claim(Start{Node: "member", Number: 4, Nonce: 2}, true, 4)
}
