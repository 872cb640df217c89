package standing

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/store"
)

// A node is what a keeper acts on.
type node struct {
	*Keeper
	identity  store.Identity
	withdrawn bool
	halted    error
}

func (n *node) Identity() store.Identity            { return n.identity }
func (n *node) Update(change func(*store.Identity)) { change(&n.identity) }

func newNode(identity store.Identity) *node {
	n := &node{identity: identity}
	n.Keeper = NewKeeper(n, slog.New(slog.DiscardHandler), func() { n.withdrawn = true }, func(err error) { n.halted = err })
	return n
}

func TestHowAStandingChanges(t *testing.T) {
	events := map[string]func(*node){
		"clear":    func(n *node) { n.NoteRivalry("") },
		"rival":    func(n *node) { n.NoteRivalry("a rival") },
		"drain":    func(n *node) { n.Become(Standing{Phase: Leaving}) },
		"removed":  func(n *node) { n.Become(Removed()) },
		"copied":   func(n *node) { n.Become(Faulty(Copied, "of a copy")) },
		"replaced": func(n *node) { n.Become(Replaced("next")) },
	}
	for _, c := range []struct {
		events  string
		phase   Phase
		refusal string
	}{
		{"", Starting, ""},
		{"drain", Starting, ""},
		{"clear", InService, ""},
		{"clear rival", Rivalled, "a rival"},
		{"rival drain", Rivalled, "a rival"},
		{"rival clear", InService, ""},
		{"clear drain clear", Leaving, ""},
		{"clear drain rival", Rivalled, "a rival"},
		{"clear removed clear drain rival copied", Out, "was removed"},
		{"clear drain copied removed clear", Out, "because of a copy"},
		{"copied replaced clear removed", Exiting, `by the cluster "next"`},
	} {
		n := newNode(store.Identity{})
		for event := range strings.FieldsSeq(c.events) {
			events[event](n)
		}
		s := n.Now()
		if s.Phase != c.phase || (s.Refusal == nil) != (c.refusal == "") || s.Refusal != nil && !strings.Contains(s.Refusal.Error(), c.refusal) {
			t.Errorf("%s: %+v", c.events, s)
		}
		if n.withdrawn == s.Votes() || (n.halted != nil) != (s.Phase == Exiting) {
			t.Errorf("%s: withdrawn: %v, halted: %v", c.events, n.withdrawn, n.halted)
		}
		if restarted := Stored(n.identity); s.Votes() != restarted.Votes() || !s.Votes() && restarted.Refusal.Error() != s.Refusal.Error() {
			t.Errorf("%s: after a restart: %+v", c.events, restarted)
		}
	}
}

func TestHowAProbationEnds(t *testing.T) {
	for name, c := range map[string]struct {
		calls, leads bool
		took         time.Duration
		phase        Phase
	}{
		"nobody calls":        {false, false, ProbationTime, InService},
		"an old node calls":   {true, false, ProbationTime + 3*time.Second, InService},
		"an old leader calls": {true, true, probationStep, Exiting},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(store.Identity{Probation: true})
			n.NoteRivalry("")
			if n.Now().Leads() {
				t.Error("it leads on probation")
			}
			if c.calls {
				n.PredecessorCalled("old", c.leads)
			}
			began := time.Now()
			n.PassProbation(t.Context(), time.Second)
			if took := time.Since(began); took != c.took || n.Now().Phase != c.phase || n.identity.Probation != c.leads {
				t.Errorf("%s: after %v: %+v, %+v", name, took, n.Now(), n.identity)
			}
		})
	}
}
