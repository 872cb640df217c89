package fsm

import "testing"

// A leader places a mark for each try at a full archive. If the other disks are then put back, a survivor
// has forgotten the numbers under which their cluster goes on, and a restore from it would reissue their IDs.
func TestASurvivorPassesThroughNoRecordWhoseMarkItHasForgotten(t *testing.T) {
	s := New()
	for i := range uint64(keptMarks) {
		s.archive.marks = append(s.archive.marks, ArchiveMark{100 + i, 1})
	}
	if s.HasRecord(ArchiveMark{99, 2}, 0) {
		t.Error("it claims a record of which it knows nothing")
	}
	if !s.HasRecord(ArchiveMark{100, 1}, 0) {
		t.Error("it denies a record whose mark it has")
	}
}

// runAhead places marks whose records a full archive refuses, and returns them. Leaders change after so many tries.
func runAhead(m *machine, tries, triesPerLeader uint64) (marks []ArchiveMark) {
	for try := range tries {
		mark := &PlaceMark{Generation: 1, Last: m.shelf.last, Random: 1000 + try/triesPerLeader}
		m.must(mark)
		marks = append(marks, mark.Mark)
	}
	return marks
}

// The disks were put back, their cluster stored more records, and now the disks that had run ahead are started again.
func TestALogThatRanAheadOfAFullArchiveIsNotTakenForAnothers(t *testing.T) {
	for _, triesPerLeader := range []uint64{1, 100} {
		m := newJournalling(t)
		runAhead(m, 100, triesPerLeader)
		m.restart()
		if a := m.state.archive; a.RolledBack || len(a.marks) > keptMarks+1 {
			t.Fatalf("with %d marks, it counts as rolled back: %t", len(a.marks), a.RolledBack)
		}
		m.must(&PlaceMark{Generation: 1, Last: ArchiveMark{m.shelf.last.Number + 5, 7}})
		if !m.state.Archive().RolledBack {
			t.Errorf("with %d tries for each leader, it goes on from another log's record", triesPerLeader)
		}
	}
}

func TestATryThatIsStoredLateIsKnown(t *testing.T) {
	m := newJournalling(t)
	late := runAhead(m, 300, 100)[2]
	m.must(&PlaceMark{Generation: 1, Last: late, Random: 7})
	if m.state.Archive().RolledBack || !m.state.HasRecord(late, 0) {
		t.Error("it takes its own record for another log's")
	}
}
