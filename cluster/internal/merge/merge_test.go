package merge

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	gatherTime = time.Millisecond
	roundTrip  = time.Second
	maxBlock   = 100
)

// A leader has one sequence, which counts in tens from 10. It cuts a block at once, and answers after roundTrip.
type leader struct {
	*Merger
	mu      sync.Mutex
	used    int64
	left    int64
	failure error
	asked   []int64 // the size of each grant
}

// newLeader returns a leader with a grant of 1 under way, so that the next ones merge.
func newLeader(t *testing.T, left int64) *leader {
	l := &leader{left: 1 + left}
	l.Merger = New(Config{Do: l.do, Patience: time.Minute, MaxBlock: func(string) int64 { return maxBlock }})
	l.gather = func() { time.Sleep(gatherTime) }
	l.ask(t.Context(), fsm.Grant{Size: 1})
	return l
}

func (l *leader) do(ctx context.Context, cmd fsm.Command) error {
	err := l.cut(cmd.(*fsm.Grant))
	select {
	case <-time.After(roundTrip):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *leader) cut(g *fsm.Grant) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked = append(l.asked, g.Size)
	if g.Size > l.left {
		return problem.New(problem.Exhausted, "too few")
	}
	g.Block = fsm.Block{First: 10 + 10*l.used, Step: 10, Size: g.Size, Format: "{id}"}
	l.used, l.left = l.used+g.Size, l.left-g.Size
	return l.failure
}

type call struct {
	fsm.Grant
	err error
}

// ask returns once the call has gone as far as it can without time passing.
func (l *leader) ask(ctx context.Context, g fsm.Grant) *call {
	c := &call{Grant: g}
	go func() { c.err = l.Do(ctx, &c.Grant) }()
	synctest.Wait()
	return c
}

// finish lets every call end, and returns the sizes that the leader was asked for after the first, in rising order.
func (l *leader) finish() []int64 {
	time.Sleep(time.Hour)
	synctest.Wait()
	return slices.Sorted(slices.Values(l.asked[1:]))
}

func (c *call) expect(t *testing.T, first int64) {
	t.Helper()
	want := fsm.Block{First: first, Step: 10, Size: c.Size, Format: "{id}"}
	if c.err != nil || c.Block != want {
		t.Errorf("got %+v, %v; want %+v", c.Block, c.err, want)
	}
}

func TestCallersShareOnlyAGrantThatIsSentAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t, 1000)
		a, b, c := l.ask(t.Context(), fsm.Grant{Size: 2}), l.ask(t.Context(), fsm.Grant{Size: 3}), l.ask(t.Context(), fsm.Grant{Size: 4})
		time.Sleep(2 * gatherTime)
		late := l.ask(t.Context(), fsm.Grant{Size: 5})
		if asked := l.finish(); !slices.Equal(asked, []int64{5, 9}) {
			t.Errorf("the leader was asked for %d", asked)
		}
		a.expect(t, 20)
		b.expect(t, 40)
		c.expect(t, 70)
		late.expect(t, 110)
	})
}

func TestAGrantThatDiffersGoesAlone(t *testing.T) {
	for _, other := range []fsm.Grant{
		{Size: 3, Key: "k"}, {Size: 3, Partition: "p"}, {Size: 3, Refill: true}, {Size: 3, Consecutive: true}, {Size: 3, Name: "other"},
		{Size: 0}, {Size: -1}, {Size: maxBlock - 1}, {Size: 1<<63 - 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLeader(t, 1000)
			l.ask(t.Context(), fsm.Grant{Size: 2})
			l.ask(t.Context(), other)
			if asked := l.finish(); !slices.Equal(asked, []int64{min(2, other.Size), max(2, other.Size)}) {
				t.Errorf("with %+v, the leader was asked for %d", other, asked)
			}
		})
	}
}

func TestSequencesInOneLaneShareNothing(t *testing.T) {
	m, shared := New(Config{MaxBlock: func(string) int64 { return maxBlock }}), new(lane)
	orders, _ := m.join(shared, &fsm.Grant{Name: "orders", Size: 2})
	users, offset := m.join(shared, &fsm.Grant{Name: "users", Size: 3})
	if users == orders || offset != 0 || orders.sum.Size != 2 {
		t.Errorf("got %+v and %+v, at %d", orders.sum, users.sum, offset)
	}
}

func TestARefusalOfTheSumIsNotPassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t, 5)
		large, small := l.ask(t.Context(), fsm.Grant{Size: 6}), l.ask(t.Context(), fsm.Grant{Size: 5})
		l.finish()
		small.expect(t, 20)
		if !problem.Is(large.err, problem.Exhausted) {
			t.Errorf("got %v", large.err)
		}
	})
}

func TestALostLeaderFailsTheWholeRoundOnce(t *testing.T) {
	for _, code := range []problem.Code{problem.NoQuorum, problem.OutcomeUnknown} {
		synctest.Test(t, func(t *testing.T) {
			l := newLeader(t, 1000)
			l.failure = problem.New(code, "no leader")
			a, b := l.ask(t.Context(), fsm.Grant{Size: 2}), l.ask(t.Context(), fsm.Grant{Size: 3})
			if asked := l.finish(); !slices.Equal(asked, []int64{5}) || !problem.Is(a.err, code) || !problem.Is(b.err, code) {
				t.Errorf("the leader was asked for %d, and the callers got %v and %v", asked, a.err, b.err)
			}
		})
	}
}

func TestCallersWhoLeaveCostTheOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeader(t, 1000)
		leaving, leave := context.WithCancel(t.Context())
		l.ask(leaving, fsm.Grant{Size: 2})
		gone, staying := l.ask(leaving, fsm.Grant{Size: 3}), l.ask(t.Context(), fsm.Grant{Size: 4})
		leave()
		l.finish()
		staying.expect(t, 70)
		if !problem.Is(gone.err, problem.OutcomeUnknown) {
			t.Errorf("got %v", gone.err)
		}
	})
}
