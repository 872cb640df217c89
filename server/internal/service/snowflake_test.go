package service_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// A flakeRig is a service with a clock and a leader's refusals that the test controls.
type flakeRig struct {
	*servicetest.Log
	service.Issuer
	t        *testing.T
	counts   *service.Counts
	offset   atomic.Int64
	refusals chan error // each answers one command that would hand out time
	meantime func()     // runs once, just before such a command
}

func newFlakeRig(t *testing.T, bits string) *flakeRig {
	r := &flakeRig{Log: servicetest.NewLog(), t: t, refusals: make(chan error, 8)}
	r.Around = r.around
	issuer, s := issuerOn(t, r.Log, service.Config{Now: func() time.Time { return time.Now().Add(time.Duration(r.offset.Load())) }})
	r.Issuer, r.counts = issuer, &s.Counts
	r.define(bits)
	return r
}

func (r *flakeRig) around(_ context.Context, cmd fsm.Command) error {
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
	return r.Apply(cmd)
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
	ids, err := r.SnowflakeIDs(r.t.Context(), 1, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return ids[0]
}

func (r *flakeRig) refuses(code problem.Code, words string) {
	r.t.Helper()
	if _, err := r.SnowflakeIDs(r.t.Context(), 1, nil); !problem.Is(err, code) || !strings.Contains(err.Error(), words) {
		r.t.Errorf("got %v, want %s with %q", err, code, words)
	}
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
	if after := r.next(); after <= before || r.counts.ClockRefusals.Load() != 4 {
		t.Errorf("%d after %d, with %v refusals counted", after, before, r.counts.ClockRefusals.Load())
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
		if _, err := r.SnowflakeIDs(t.Context(), 1, map[string]int64{"shard": shard}); err != nil {
			t.Errorf("shard %d: %v", shard, err)
		}
	}
}
