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
