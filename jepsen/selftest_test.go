package main

import (
	"slices"
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/checkers"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func TestOnlyWhatClientsSawCatchesABug(t *testing.T) {
	diverged := checkers.Run(&history.Run{Nodes: 2, Complete: true, States: []history.State{{Digest: "a"}, {Digest: "b"}}})
	if !checkers.Violated(diverged) || slices.ContainsFunc(diverged, catches) {
		t.Errorf("unequal states must be a violation, but no catch: %+v", diverged)
	}
	twice := checkers.Unique([]*history.Op{{Outcome: history.Done, Texts: []string{"a", "a"}}})
	if !slices.ContainsFunc(twice, catches) {
		t.Errorf("a duplicate is no catch: %+v", twice)
	}
}
