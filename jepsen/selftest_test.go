package main

import (
	"testing"
	"time"

	"github.com/ticketd/ticketd/jepsen/internal/bugs"
	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func TestOnlyWhatClientsSawCatchesABug(t *testing.T) {
	diverged := checkers.Run(&history.Run{Nodes: 2, Complete: true, States: []history.State{{Digest: "a"}, {Digest: "b"}}})
	if !checkers.Violated(diverged) || catch(bugs.Bug{}, diverged) != nil {
		t.Errorf("unequal states must be a violation, but no catch: %+v", diverged)
	}
	twice := checkers.Unique([]*history.Op{{Outcome: history.Done, Texts: []string{"a", "a"}}})
	if catch(bugs.Bug{}, twice) == nil {
		t.Errorf("a duplicate is no catch: %+v", twice)
	}
	stall := checkers.Liveness([]history.Majority{{Nodes: []string{"n1"}, End: time.Minute, Calls: []*history.Op{{Outcome: history.Refused}}}})
	if stalls := (bugs.Bug{Stalls: true}); catch(stalls, stall) == nil || catch(stalls, twice) != nil || catch(bugs.Bug{}, stall) != nil {
		t.Errorf("a stall must catch the bugs that stall, and nothing else may: %+v", stall)
	}
}
