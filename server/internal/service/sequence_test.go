package service

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
)

// loneNode applies each command to a real state. Its reply may then be delayed or lost.
type loneNode struct {
	mu      sync.Mutex
	state   *fsm.State
	transit func(fsm.Command) error
}

func (n *loneNode) State() *fsm.State             { return n.state }
func (n *loneNode) Format() fsm.Format            { return n.State().Format() }
func (n *loneNode) CatchUp(context.Context) error { return nil }

func (n *loneNode) apply(cmd fsm.Command) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	entry, applied := n.state.Lead(fsm.Holder{Term: 1}).Propose(fsm.Header{Limits: fsm.DefaultLimits()}, [][]byte{fsm.Encode(cmd)})
	results, err := n.state.Apply(n.state.Index()+1, entry)
	if err != nil {
		return err
	}
	return fsm.ReadResult(cmd, applied(results)[0])
}

func (n *loneNode) Do(_ context.Context, cmd fsm.Command) error {
	if err := n.apply(cmd); err != nil || n.transit == nil {
		return err
	}
	return n.transit(cmd)
}

func sequencesOn(t *testing.T, put fsm.PutSequence) (*Sequences, *loneNode) {
	node := &loneNode{state: fsm.New()}
	put.Name = "s"
	if err := node.apply(&put); err != nil {
		t.Fatal(err)
	}
	return NewSequences(node, metrics.New()), node
}

func takeIDs(t *testing.T, s *Sequences, count int64) []int64 {
	ids, err := s.IDs(t.Context(), "s", count, nil)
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
	if next := takeIDs(t, NewSequences(node, metrics.New()), 1)[0]; next <= ids[len(ids)-1] {
		t.Errorf("after a restart came %d", next)
	}
}

func TestAnAdvanceReachesMemoryAndALateRefill(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 2, Max: -1})
	takeIDs(t, s, 1)
	if err := node.apply(&fsm.Advance{Name: "s", Past: 10}); err != nil {
		t.Fatal(err)
	}
	if id := takeIDs(t, s, 1)[0]; id != 11 {
		t.Errorf("got %d, want 11 from memory", id)
	}

	node.transit = func(fsm.Command) error { return node.apply(&fsm.Advance{Name: "s", Past: 5000}) }
	if id := takeIDs(t, s, 100)[0]; id != 5001 {
		t.Errorf("got %d, want 5001", id)
	}
}

func TestMemoryHoldsLittleOfASmallSequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 20_000
		s, _ := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 1, Max: size})
		for left := int64(size - 1); left >= 0; left-- {
			takeIDs(t, s, 1)
			synctest.Wait()
			if held := s.buffers["s"].held; held > left/1000 {
				t.Fatalf("it holds %d of the last %d", held, left)
			}
		}
		if _, err := s.IDs(t.Context(), "s", 1, nil); !problem.Is(err, problem.Exhausted) {
			t.Errorf("at the end: %v", err)
		}
	})
}

func TestALostRefillIsBurned(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 1, Max: -1})
	node.transit = func(fsm.Command) error { return problem.New(problem.OutcomeUnknown, "lost") }
	if ids, err := s.IDs(t.Context(), "s", 1, nil); !problem.Is(err, problem.NoQuorum) {
		t.Errorf("got %v, %v", ids, err)
	}
	node.transit = nil
	if id := takeIDs(t, s, 1)[0]; id != 2+minSpare {
		t.Errorf("got %d", id)
	}
}

func TestMistypedNamesTakeNoMemory(t *testing.T) {
	s, _ := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 1, Max: -1})
	for i := range 100 {
		if _, err := s.IDs(t.Context(), fmt.Sprint("typo", i), 1, nil); !problem.Is(err, problem.NotFound) {
			t.Fatal(err)
		}
	}
	if len(s.buffers) != 0 {
		t.Errorf("%d buffers are left", len(s.buffers))
	}
}

func TestAskingTwiceLeavesNoGapInAPartition(t *testing.T) {
	s, node := sequencesOn(t, fsm.PutSequence{Start: 1, Step: 1, Max: -1, Partitioned: true})
	node.transit = node.apply
	for want := int64(1); want <= 3; want++ {
		grant := &fsm.Grant{Name: "s", Partition: "p"}
		if err := s.Block(t.Context(), grant); err != nil || grant.Block.First != want || grant.Replayed {
			t.Errorf("got %+v, %v; want %d", grant, err, want)
		}
	}
}
