package stock

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

func idsOn(t *testing.T, maxID int64) (*Stock[int64], *log) {
	l := newLog(t, links)
	l.must(t, &fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: maxID})
	return NewIDs(l, new(Flow)), l
}

func TestMemoryHoldsLittleOfASmallSequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 20_000
		s, _ := idsOn(t, size)
		for left := size - 1; left >= 0; left-- {
			if _, err := s.Take(t.Context(), "s", 1, nil); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if held(s) > left/1000 {
				t.Fatalf("it holds %d of the last %d", held(s), left)
			}
		}
		if _, err := s.Take(t.Context(), "s", 1, nil); !problem.Is(err, problem.Exhausted) {
			t.Errorf("at the end: %v", err)
		}
	})
}

func TestALostRefillIsBurned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := idsOn(t, -1)
		l.around = func(_ fsm.Command, apply func() error) error {
			_ = apply()
			return problem.New(problem.OutcomeUnknown, "lost")
		}
		if ids, err := s.Take(t.Context(), "s", 1, nil); !problem.Is(err, problem.NoQuorum) {
			t.Errorf("got %v, %v", ids, err)
		}
		l.around = nil
		if ids, err := s.Take(t.Context(), "s", 1, nil); err != nil || ids[0] != int64(2+idPace.minSpare) {
			t.Errorf("got %v, %v", ids, err)
		}
	})
}

func TestMistypedNamesTakeNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := idsOn(t, -1)
		for i := range 100 {
			if _, err := s.Take(t.Context(), fmt.Sprint("typo", i), 1, nil); !problem.Is(err, problem.NotFound) {
				t.Fatal(err)
			}
		}
		synctest.Wait()
		for name := range s.buffers.Range {
			t.Errorf("%s has a buffer", name)
		}
	})
}
