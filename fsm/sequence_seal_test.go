package fsm

import (
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

func TestNoRowIsForgottenThatCameAfterTheDryRun(t *testing.T) {
	setClosed := func(m *machine, prefix string, closed bool) {
		m.must(&ClosePartitions{Name: "s", Prefix: prefix, Closed: closed})
	}
	for name, addRow := range map[string]func(*machine){
		"advance": func(m *machine) { m.must(&Advance{Name: "s", Partition: "2026-1", Past: 50}) },
		"advance of many": func(m *machine) {
			m.must(&AdvancePartitions{Name: "s", Past: []LastID{{Partition: "2026-2", ID: 50}}})
		},
		"reopening": func(m *machine) {
			setClosed(m, "2026", false)
			m.must(&Grant{Name: "s", Partition: "2026-1", Key: "late"})
			setClosed(m, "2026", true)
		},
		"restore": func(m *machine) {
			for _, state := range []*State{m.state, m.replica} {
				state.SkipAll(func(Kind, string) Skip { return Skip{Count: 10, NowMS: m.header.NowMS} })
			}
			m.elect()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.must(&RaiseFormat{To: NewestFormat})
			m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Partitioned: true, Ledger: true})
			m.must(&Grant{Name: "s", Partition: "2026-1", Key: "a"})
			setClosed(m, "2026", true)
			dryRun := &Forget{Name: "s", Prefix: "2026", DryRun: true}
			m.must(dryRun)
			addRow(m)
			m.restart()
			rows := m.state.Totals().LedgerRows
			err := m.do(&Forget{Name: "s", Prefix: "2026", IfSeal: dryRun.Seal})
			if left := m.state.Totals().LedgerRows; !problem.Is(err, problem.Conflict) || left != rows {
				t.Fatalf("forgetting gave %v, and left %d of %d rows", err, left, rows)
			}

			// Work in other partitions does not stand in the way, and a repeat is no conflict.
			m.must(dryRun)
			m.must(&Grant{Name: "s", Partition: "2027-1", Key: "b"})
			m.must(&Advance{Name: "s", Partition: "2027-1", Past: 500})
			setClosed(m, "2025", true)
			m.must(&Forget{Name: "s", Prefix: "2026", IfSeal: dryRun.Seal})
			setClosed(m, "2025", false)
			m.must(&Forget{Name: "s", Prefix: "2026", IfSeal: dryRun.Seal})
		})
	}
}

// A node that is cut off does not hear of a deletion, so its own state must show that none can change the key.
func TestAKeyIsSettledOnlyOnceItsGeneratorHasIssued(t *testing.T) {
	m := newMachine(t)
	m.must(&RaiseFormat{To: NewestFormat})
	key := [32]byte{1}
	m.must(&PutSequence{Name: "s", Start: 1, Step: 1, Max: -1, Key: key})
	if m.state.KeepsKey(Sequences, "s", key[:]) {
		t.Error("a sequence that can yet be deleted and removed keeps its key")
	}
	m.must(&Grant{Name: "s", Key: "a"})
	if !m.state.KeepsKey(Sequences, "s", key[:]) {
		t.Error("a sequence that has issued may lose its key")
	}
}
