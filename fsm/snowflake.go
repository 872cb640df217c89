package fsm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/memo"
	"github.com/ticketd/ticketd/internal/problem"
)

// Snowflakes is the kind of generator whose IDs sort by time.
const Snowflakes Kind = "snowflakes"

const (
	// MaxSkewMS is how far the leader's clock may be from the voters' median
	// while it hands out time.
	MaxSkewMS = 2000
	// maxLeadMS is how far ahead of the leader's clock a window may start, or an
	// ID from the log be stamped.
	maxLeadMS = 1000

	minTTLMS = 1000
	maxTTLMS = 60 * 60 * 1000
)

// SnowflakeDefinition is the part of a snowflake that never changes. It spells
// everything out, so that no later preset or default can alter its meaning.
type SnowflakeDefinition struct {
	Bits     string // as in "time:41,worker:10,sequence:12"
	EpochMS  int64
	TickMS   int64
	MaxTTLMS int64
	Fixed    map[string]int64 // callers' fields that have one value
}

func (d *SnowflakeDefinition) fields(c *codec.Codec) {
	c.String(&d.Bits)
	c.Int(&d.EpochMS)
	c.Int(&d.TickMS)
	c.Int(&d.MaxTTLMS)
	fieldValues(c, &d.Fixed)
}

// fieldValues codes a map in the order of its names.
func fieldValues(c *codec.Codec, values *map[string]int64) {
	if c.Reading() {
		*values = map[string]int64{}
	}
	names := slices.Sorted(maps.Keys(*values))
	codec.Slice(c, &names, func(c *codec.Codec, name *string) {
		c.String(name)
		value := (*values)[*name]
		c.Int(&value)
		if c.Reading() {
			(*values)[*name] = value
		}
	})
}

// Equal reports whether two definitions are the same.
func (d *SnowflakeDefinition) Equal(other *SnowflakeDefinition) bool {
	return d.Bits == other.Bits && d.EpochMS == other.EpochMS && d.TickMS == other.TickMS &&
		d.MaxTTLMS == other.MaxTTLMS && maps.Equal(d.Fixed, other.Fixed)
}

// layouts lets snowflakes with one definition share a layout. Its keys are their encodings.
var layouts memo.Table[string, *snowflake.Layout]

// Layout checks the definition and returns its layout, with the fixed fields.
func (d *SnowflakeDefinition) Layout() (*snowflake.Layout, error) {
	return layouts.Get(string(codec.Append(nil, d.fields)), d.parseLayout)
}

func (d *SnowflakeDefinition) parseLayout() (*snowflake.Layout, error) {
	layout, err := snowflake.ParseLayout(d.Bits, strconv.FormatInt(d.EpochMS, 10), fmt.Sprint(d.TickMS, "ms"))
	if err == nil {
		layout, err = layout.Fix(d.Fixed)
	}
	switch {
	case err != nil:
		return nil, problem.New(problem.Invalid, "%v", err)
	case layout.String() != d.Bits:
		return nil, problem.New(problem.Invalid, "the layout must be spelled %s", layout)
	case d.MaxTTLMS < minTTLMS || d.MaxTTLMS > maxTTLMS:
		return nil, problem.New(problem.Invalid, "max_ttl must be from 1s to 1h")
	}
	return layout, nil
}

// A flake is a snowflake generator. (The longer name is the package's.)
//
// It hands out time: as windows of a worker, or, if its layout has no worker,
// ID by ID. A ceiling records what is gone, so no clock can cause a repeat. A
// wrong clock can only waste time, which is why the leader's is checked.
type flake struct {
	common
	SnowflakeDefinition
	layout  *snowflake.Layout // derived from the definition
	workers WorkerRange
	key     [32]byte // for public IDs

	grants  uint64 // leases and runs so far
	floorMS int64  // the ceiling that restores have set for every worker, seen or not
	slots   []slot // the workers that were ever leased, in order; change them with putSlot
	index   slotIndex
	lastID  int64 // of a layout with no worker
}

func (f *flake) state(c *codec.Codec) {
	f.SnowflakeDefinition.fields(c)
	f.workers.fields(c)
	c.Fixed(f.key[:])
	c.Uint(&f.grants)
	c.Int(&f.floorMS)
	previous := int64(-1)
	codec.Slice(c, &f.slots, func(c *codec.Codec, s *slot) {
		s.fields(c)
		c.Require(s.Worker > previous && s.Worker >= f.workers.First && s.Worker < f.workers.end())
		previous = s.Worker
	})
	c.Int(&f.lastID)
	if c.Reading() {
		var err error
		f.layout, err = f.Layout()
		c.Require(err == nil && f.workers.fit(f.layout) && f.lastID >= 0)
		if !c.Failed() {
			f.reindex()
		}
	}
}

func (f *flake) fork() generator {
	next := *f
	next.slots = slices.Clone(f.slots) // a view does not use the index
	return &next
}

func (*flake) dropTables() {} // its workers are few

func (f *flake) distance() uint64 { return f.grants }

// stock is empty: what a snowflake uses up is time.
func (*flake) stock() (used, left uint64) { return 0, 0 }

// extent is empty: a snowflake has no horizon, since that would be a wait after each restore.
func (*flake) extent() extent { return extent{grain: 1} }

func (f *flake) expiresMS() int64 { return f.layout.Expires().UnixMilli() }

// tickStart returns the start of the tick that holds a time, or the epoch.
func (f *flake) tickStart(ms int64) int64 {
	return f.EpochMS + (max(ms, f.EpochMS)-f.EpochMS)/f.TickMS*f.TickMS
}

// tickEnd returns the start of the tick after the one that holds a time.
func (f *flake) tickEnd(ms int64) int64 { return f.tickStart(ms + f.TickMS) }

func (f *flake) describe(u *Usage, nowMS int64) {
	u.ExpiresMS, u.Workers, u.FreeWorkers = f.expiresMS(), f.workers.Count, f.freeWorkers(nowMS)
	u.Share = min(max(float64(nowMS-f.EpochMS)/float64(u.ExpiresMS-f.EpochMS), 0), 1)
}

// skip ignores the count: whatever was issued lies in the past, or in a window
// that the old cluster granted before now.
func (f *flake) skip(skip Skip) string {
	// A window may reach a tick further than its ttl, so the floor does too.
	f.floorMS = max(f.floorMS, f.tickEnd(skip.NowMS+f.MaxTTLMS+MaxSkewMS))
	for i := range f.slots {
		f.slots[i].lease = "" // the worker may have had another holder since
	}
	f.reindex()
	f.grants++
	return fmt.Sprintf("ends every lease and issues nothing before %s", timeText(f.floorMS))
}

// ErrClockUnchecked is the refusal of a leader that has only just met its voters.
var ErrClockUnchecked = &problem.Error{Code: problem.ClockSkew, Detail: "the leader has not yet compared its clock with a majority's; try again"}

// findTimely returns a snowflake that may hand out time by the entry's clock.
func findTimely(t *txn, name string) (*flake, error) {
	f, err := find[*flake](t, Snowflakes, name)
	switch {
	case err != nil:
		return nil, err
	case f.retired:
		return findActive[*flake](t, Snowflakes, name) // for its refusal
	case !t.SkewKnown:
		return nil, ErrClockUnchecked
	case t.SkewMS > MaxSkewMS || t.SkewMS < -MaxSkewMS:
		side := "ahead of"
		if t.SkewMS < 0 {
			side = "behind"
		}
		return nil, problem.New(problem.ClockSkew, "the leader's clock is %v %s the voters' median, and %v is allowed; set it right, or move the lead with `ticketd leader transfer`",
			millis(t.SkewMS).Abs(), side, millis(MaxSkewMS))
	case max(t.NowMS, f.floorMS) >= f.expiresMS():
		return nil, snowflakeExhausted(name, f.layout)
	}
	return f, t.checkHorizon(f, 0)
}

// HandsOutTime reports whether a request would lease or stamp snowflakes.
func HandsOutTime(request Request) bool {
	switch request.cmd.(type) {
	case *TakeLease, *RenewLease, *Stamp:
		return true
	}
	return false
}

// granted counts a lease or a run. Call it once nothing can refuse the command.
func (f *flake) granted(nowMS int64) {
	markProgress(f, nowMS)
	f.grants++
}

func snowflakeExhausted(name string, layout *snowflake.Layout) error {
	return problem.New(problem.Exhausted, "the layout of the snowflake %q has no time left from %s on; create another snowflake",
		name, timeText(layout.Expires().UnixMilli()))
}

// SnowflakeRetired reports whether this node must stop serving a snowflake from memory.
func (s *State) SnowflakeRetired(name string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f, ok := s.generators[Snowflakes].byName[name].(*flake)
	return ok && f.retired
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func timeText(unixMS int64) string { return time.UnixMilli(unixMS).UTC().Format(time.RFC3339Nano) }
