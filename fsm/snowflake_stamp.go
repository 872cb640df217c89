package fsm

import (
	"maps"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A Run is Count IDs that differ only in time and sequence: First, then the
// rest of its tick, then whole ticks.
type Run struct {
	First, Count int64

	timeShift, sequenceShift, perTick int64
}

// At returns the run's ID number i, from 0.
func (r *Run) At(i int64) int64 {
	start := r.First >> r.sequenceShift % r.perTick
	ticks, sequence := (start+i)/r.perTick, (start+i)%r.perTick
	return r.First + ticks<<r.timeShift + (sequence-start)<<r.sequenceShift
}

func (r *Run) fields(c *codec.Codec) {
	c.Int(&r.First)
	c.Int(&r.Count)
	c.Int(&r.timeShift)
	c.Int(&r.sequenceShift)
	c.Int(&r.perTick)
}

// Stamp issues IDs of a layout with no worker. Each lies above all before it,
// whatever its fields, so a lower shard than the last one's takes a new tick.
type Stamp struct {
	Name   string
	Count  int64
	Fields map[string]int64

	Run    Run
	LeadMS int64 // how far the last ID's time is ahead of the leader's clock
}

func (s *Stamp) request(c *codec.Codec) {
	c.String(&s.Name)
	c.Int(&s.Count)
	fieldValues(c, &s.Fields)
}

func (s *Stamp) reply(c *codec.Codec) {
	s.Run.fields(c)
	c.Int(&s.LeadMS)
}

// check returns the lowest ID that has the request's fields.
func (s *Stamp) check(f *flake) (lowest int64, err error) {
	if f.workers.Count > 0 {
		return 0, problem.New(problem.Invalid, "the snowflake %q has a worker field, so its IDs come from leases", s.Name)
	}
	if most := (maxLeadMS/f.TickMS + 1) * f.layout.Size(snowflake.Sequence); s.Count < 1 || s.Count > most {
		return 0, problem.New(problem.Invalid, "count must be from 1 to %d: the layout of the snowflake %q holds no more in %v", most, s.Name, millis(maxLeadMS))
	}
	if err := f.layout.Check(s.Fields); err != nil {
		return 0, problem.New(problem.Invalid, "%v", err)
	}
	fields := map[string]int64{snowflake.Sequence: 0}
	maps.Copy(fields, s.Fields)
	return f.layout.Compose(f.layout.Epoch(), fields)
}

func (s *Stamp) apply(t *txn) error {
	f, err := findTimely(t, s.Name)
	if err != nil {
		return err
	}
	lowest, err := s.check(f)
	if err != nil {
		return err
	}
	run := Run{
		Count: s.Count, perTick: f.layout.Size(snowflake.Sequence),
		timeShift: int64(f.layout.Shift(snowflake.Time)), sequenceShift: int64(f.layout.Shift(snowflake.Sequence)),
	}
	lastTick := f.lastID >> run.timeShift
	tick := max((f.tickStart(max(t.NowMS, f.floorMS))-f.EpochMS)/f.TickMS, lastTick)
	if err := s.checkClock(t, f, f.EpochMS+tick*f.TickMS-t.NowMS); err != nil {
		return err
	}

	// Find the first sequence number that gives an ID above the last. It is
	// perTick, and so the start of the next tick, if there is none.
	var sequence int64
	if behind := f.lastID - (tick<<run.timeShift | lowest); behind >= 0 {
		sequence = min(behind>>run.sequenceShift+1, run.perTick)
	}
	if t.format >= sinceEvenStamps && sequence%run.perTick == 0 { // a tick begins
		sequence += f.layout.FirstSequence(f.lastID>>run.sequenceShift%run.perTick+1, s.Count)
	}
	endMS := f.EpochMS + (tick+(sequence+s.Count-1)/run.perTick)*f.TickMS
	switch {
	case endMS >= f.expiresMS():
		return snowflakeExhausted(s.Name, f.layout)
	case endMS-t.NowMS > maxLeadMS:
		return problem.New(problem.Overloaded, "the snowflake %q is asked for IDs faster than its layout has room for them; try again in %v",
			s.Name, millis(endMS-t.NowMS-maxLeadMS))
	}
	run.First = (tick+sequence/run.perTick)<<run.timeShift | lowest | sequence%run.perTick<<run.sequenceShift

	f.granted(t.NowMS)
	f.lastID = run.At(s.Count - 1)
	s.Run, s.LeadMS = run, max(endMS-t.NowMS, 0)
	return nil
}

// checkClock refuses to stamp a time further ahead than demand alone can push it.
func (s *Stamp) checkClock(t *txn, f *flake, aheadMS int64) error {
	switch {
	case aheadMS <= maxLeadMS:
		return nil
	case f.floorMS > f.EpochMS+f.lastID>>f.layout.Shift(snowflake.Time)*f.TickMS:
		return problem.New(problem.ClockSkew,
			"after %s, the snowflake %q waits for the clock to pass all that the old cluster may have stamped; try again in %v",
			t.causeOfFloor(), s.Name, millis(aheadMS-maxLeadMS))
	}
	return problem.New(problem.ClockSkew, "the leader's clock is %v behind the last ID of the snowflake %q; it issues again once the clock has caught up", millis(aheadMS), s.Name)
}
