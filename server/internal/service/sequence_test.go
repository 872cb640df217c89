package service_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// issuerOn starts a service, and returns its issuer of the generator "s".
func issuerOn(t *testing.T, log *servicetest.Log, config service.Config) (service.Issuer, *service.Service) {
	s := log.Serve(t, config)
	caller, err := s.Authenticate(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	issuer, err := caller.Issuer("s")
	if err != nil {
		t.Fatal(err)
	}
	return issuer, s
}

// loneNode applies each command to a real state. Its reply may then be delayed or lost.
type loneNode struct {
	*servicetest.Log
	transit func(fsm.Command) error
}

func sequencesOn(t *testing.T, put fsm.PutSequence) (service.Issuer, *loneNode) {
	put.Name = "s"
	node := &loneNode{Log: servicetest.NewLog(&put)}
	node.Around = func(_ context.Context, cmd fsm.Command) error {
		if err := node.Apply(cmd); err != nil || node.transit == nil {
			return err
		}
		return node.transit(cmd)
	}
	issuer, _ := issuerOn(t, node.Log, service.Config{})
	return issuer, node
}

func takeIDs(t *testing.T, s service.Issuer, count int64) []int64 {
	ids, err := s.IDs(t.Context(), count, nil)
	if err != nil || int64(len(ids)) != count {
		t.Errorf("asked for %d IDs, got %d: %v", count, len(ids), err)
	}
	return ids
}

func TestIDsRiseOnANodeAndARestartBurnsItsMemory(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 3, Max: -1})
	taken := make([][]int64, 8)
	var all sync.WaitGroup
	for i := range taken {
		all.Go(func() {
			for range 300 {
				taken[i] = append(taken[i], takeIDs(t, s, int64(1+i*i))...)
			}
			if !slices.IsSorted(taken[i]) {
				t.Error("one caller's IDs do not rise")
			}
		})
	}
	all.Wait()
	ids := slices.Sorted(slices.Values(slices.Concat(taken...)))
	for i, id := range ids {
		if id != 1+3*int64(i) {
			t.Fatalf("ID number %d is %d", i, id)
		}
	}
	restarted, _ := issuerOn(t, node.Log, service.Config{})
	if next := takeIDs(t, restarted, 1)[0]; next <= ids[len(ids)-1] {
		t.Errorf("after a restart came %d", next)
	}
}

func TestAnAdvanceReachesMemoryAndALateRefill(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 2, Max: -1})
	takeIDs(t, s, 1)
	if err := node.Apply(&fsm.Advance{Name: "s", Past: 10}); err != nil {
		t.Fatal(err)
	}
	if id := takeIDs(t, s, 1)[0]; id != 11 {
		t.Errorf("got %d, want 11 from memory", id)
	}

	node.transit = func(fsm.Command) error { return node.Apply(&fsm.Advance{Name: "s", Past: 5000}) }
	if id := takeIDs(t, s, 100)[0]; id != 5001 {
		t.Errorf("got %d, want 5001", id)
	}
}

func TestAskingTwiceLeavesNoGapInAPartition(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 1, Max: -1, Partitioned: true})
	node.transit = node.Apply
	for want := int64(1); want <= 3; want++ {
		if block, replayed, err := s.Block(t.Context(), service.BlockRequest{Partition: "p"}); err != nil || block.First != want || replayed {
			t.Errorf("got %+v, %v; want %d", block, err, want)
		}
	}
}
