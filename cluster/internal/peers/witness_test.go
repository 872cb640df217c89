package peers

import "testing"

func TestALateReportLeavesALaterStartUnclaimed(t *testing.T) {
	w, all, start := NewWitness(nil), Members{{ID: "a"}}, Start{Boot: 2, Nonce: 7, Number: 1}
	w.NoteRun(all, "a", Report{Boot: 2, Nonce: 7, Unclaimed: map[string]Start{"a": start}})
	w.NoteRun(all, "a", Report{Boot: 1, Nonce: 6})
	if got := w.Unclaimed(); got["a"] != start {
		t.Errorf("after a report of the run before, it has %v", got)
	}
	w.NoteRun(all, "a", Report{Boot: 2, Nonce: 7})
	if got := w.Unclaimed(); len(got) > 0 {
		t.Errorf("after the run has claimed its start, it has %v", got)
	}
}
