package service_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/metrics"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/servertest"
)

// A flakeRig is an issuer on a real node, with a clock and a leader's refusals
// that the test controls.
type flakeRig struct {
	service.Node
	*service.Snowflakes
	t        *testing.T
	metrics  *metrics.Set
	offset   atomic.Int64
	refusals chan error // each answers one command that would hand out time
	meantime func()     // runs once, just before such a command
}

func newFlakeRig(t *testing.T, bits string) *flakeRig {
	r := &flakeRig{Node: servertest.Start(t, 1).Server(0).Node, t: t, metrics: metrics.New(), refusals: make(chan error, 8)}
	r.Snowflakes = service.NewSnowflakes(r, func() time.Time { return time.Now().Add(time.Duration(r.offset.Load())) }, r.metrics)
	t.Cleanup(r.Close)
	r.define(bits)
	return r
}

func (r *flakeRig) Do(ctx context.Context, cmd fsm.Command) error {
	switch cmd.(type) {
	case *fsm.TakeLease, *fsm.Stamp:
		if meantime := r.meantime; meantime != nil {
			r.meantime = nil
			meantime()
		}
		select {
		case err := <-r.refusals:
			return err
		default:
		}
	}
	return r.Node.Do(ctx, cmd)
}

func (r *flakeRig) must(cmd fsm.Command) {
	r.t.Helper()
	if err := r.Do(r.t.Context(), cmd); err != nil {
		r.t.Fatal(err)
	}
}

func (r *flakeRig) define(bits string) {
	r.must(&fsm.PutSnowflake{Name: "s", Definition: fsm.SnowflakeDefinition{Bits: bits, EpochMS: 1735689600000, TickMS: 1, MaxTTLMS: 60_000}})
}

func (r *flakeRig) next() int64 {
	r.t.Helper()
	ids, err := r.IDs(r.t.Context(), "s", 1, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return ids[0]
}

func (r *flakeRig) refuses(code problem.Code, words string) {
	r.t.Helper()
	if _, err := r.IDs(r.t.Context(), "s", 1, nil); !problem.Is(err, code) || !strings.Contains(err.Error(), words) {
		r.t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func (r *flakeRig) clockRefusals() float64 {
	families, _ := r.metrics.Registry.Gather()
	for _, family := range families {
		if family.GetName() == "ticketd_clock_refusals_total" {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	return -1
}

const usualBits = "time:41,worker:10,sequence:12"

func TestAWrongClockIsNamedAndCounted(t *testing.T) {
	t.Parallel()
	r := newFlakeRig(t, usualBits)
	r.refusals <- problem.New(problem.ClockSkew, "the leader's clock is 9s ahead")
	r.refuses(problem.ClockSkew, "9s ahead")
	before := r.next()
	for offset, words := range map[time.Duration]string{
		-90 * time.Minute:          "the clock is 1h",
		90 * time.Minute:           "ahead of the cluster's",
		100 * 365 * 24 * time.Hour: "the leader's is not",
	} {
		r.offset.Store(int64(offset))
		r.refuses(problem.ClockSkew, words)
	}
	r.offset.Store(0)
	if after := r.next(); after <= before || r.clockRefusals() != 4 {
		t.Errorf("%d after %d, with %v refusals counted", after, before, r.clockRefusals())
	}
}

func TestWaitsForANewLeaderToCompareClocks(t *testing.T) {
	t.Parallel()
	r := newFlakeRig(t, "time:41,sequence:12")
	r.refusals <- fsm.ErrClockUnchecked
	if r.next(); r.clockRefusals() != 0 {
		t.Errorf("%v refusals counted", r.clockRefusals())
	}
}

func TestALeaseOfUnknownOutcomeIssuedNothing(t *testing.T) {
	t.Parallel()
	r := newFlakeRig(t, usualBits)
	r.refusals <- problem.New(problem.OutcomeUnknown, "the leader was lost")
	r.refuses(problem.NoQuorum, "try another node")
}

func TestForgetsALayoutThatWasReplacedBeforeUse(t *testing.T) {
	t.Parallel()
	r := newFlakeRig(t, "time:41,shard:4,worker:6,sequence:12")
	r.refuses(problem.Invalid, "shard needs a value")
	r.must(&fsm.Retire{Kind: fsm.Snowflakes, Name: "s"})
	r.define(usualBits)
	r.next()
}

func TestForgetsALayoutThatWasReplacedDuringItsFirstRequest(t *testing.T) {
	t.Parallel()
	r := newFlakeRig(t, "time:41,shard:2,sequence:12")
	r.meantime = func() {
		r.must(&fsm.Retire{Kind: fsm.Snowflakes, Name: "s"})
		r.define("time:41,shard:10,sequence:12")
	}
	for _, shard := range []int64{1, 1000} {
		if _, err := r.IDs(t.Context(), "s", 1, map[string]int64{"shard": shard}); err != nil {
			t.Errorf("shard %d: %v", shard, err)
		}
	}
}
