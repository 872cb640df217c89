// Package snowflake packs a time and a few small numbers into a positive
// int64, so that IDs sort by the time at which they were made.
//
// A [Layout] says which bits mean what. A [Generator] stamps IDs inside a
// [Window]: a worker number and a stretch of time. Generators whose windows
// never share both a worker and a tick cannot make the same ID, whatever their
// clocks do. A ticketd cluster leases such windows; package client does the
// asking.
package snowflake

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The fields that ticketd fills in. Every other field is the caller's.
const (
	Time     = "time"
	Worker   = "worker"
	Sequence = "sequence"
)

// ErrExpired means that the layout has no room for so late a time.
var ErrExpired = errors.New("the layout has run out of time")

// A Layout is a split of an ID's bits, an epoch and a tick. It never changes
// and is safe for concurrent use. Get one from [ParseLayout].
type Layout struct {
	spec    string
	epochMS int64
	tickMS  int64
	ticks   int64 // how many ticks fit below the sign bit

	time, worker, sequence field // worker is zero if the layout has none
	callers                []field
	fixed                  map[string]int64 // those of callers that have one value
}

type field struct {
	name        string
	bits, shift int
}

func (f field) size() int64         { return 1 << f.bits }
func (f field) read(id int64) int64 { return id >> f.shift & (f.size() - 1) }

func (f field) place(value int64) (int64, error) {
	if value < 0 || value >= f.size() {
		return 0, fmt.Errorf("field %s has %d bits, so it holds 0 to %d, not %d", f.name, f.bits, f.size()-1, value)
	}
	return value << f.shift, nil
}

// String returns the fields from the top, as in "time:41,worker:10,sequence:12".
func (l *Layout) String() string { return l.spec }

// Epoch returns the time at which the time field is 0.
func (l *Layout) Epoch() time.Time { return time.UnixMilli(l.epochMS).UTC() }

// Tick returns the unit of the time field.
func (l *Layout) Tick() time.Duration { return time.Duration(l.tickMS) * time.Millisecond }

// Expires returns the first time that no longer fits in the time field, or
// that would set the sign bit.
func (l *Layout) Expires() time.Time { return time.UnixMilli(l.startMS(l.ticks)).UTC() }

// Size returns how many values a field holds, or 0 if there is no such field.
func (l *Layout) Size(name string) int64 {
	if name == Time {
		return l.ticks
	}
	if f, ok := l.field(name); ok {
		return f.size()
	}
	return 0
}

// Shift returns how many bits lie below a field, or 0 if there is no such field.
func (l *Layout) Shift(name string) int {
	f, _ := l.field(name)
	return f.shift
}

func (l *Layout) field(name string) (field, bool) {
	for _, f := range append(l.belowTime(), l.time) {
		if f.name == name {
			return f, true
		}
	}
	return field{}, false
}

// Fix returns a copy of the layout in which some of [Layout.CallerFields] have
// one value, such as a datacenter's number. Whoever makes an ID may then leave
// them out, and cannot give them another value.
func (l *Layout) Fix(fields map[string]int64) (*Layout, error) {
	named := slices.DeleteFunc(slices.Clone(l.callers), func(f field) bool {
		_, ok := fields[f.name]
		return !ok
	})
	if _, err := l.pack(named, fields); err != nil {
		return nil, err
	}
	fixed := *l
	fixed.fixed = map[string]int64{}
	maps.Copy(fixed.fixed, l.fixed)
	maps.Copy(fixed.fixed, fields)
	return &fixed, nil
}

// Check reports whether fields are what [Generator.Next] needs: a value that
// fits for each of [Layout.CallerFields] that is not fixed, and nothing else.
func (l *Layout) Check(fields map[string]int64) error {
	_, err := l.pack(l.callers, fields)
	return err
}

// CallerFields returns the names of the fields other than time, worker and
// sequence, from the top.
func (l *Layout) CallerFields() []string {
	names := make([]string, len(l.callers))
	for i, f := range l.callers {
		names[i] = f.name
	}
	return names
}

// Compose returns the ID for a time, rounded down to its tick, and a value for
// each of the other fields.
func (l *Layout) Compose(at time.Time, fields map[string]int64) (int64, error) {
	tick := l.tickAt(at.UnixMilli())
	if tick < 0 {
		return 0, fmt.Errorf("%s is before the epoch, %s", at.UTC().Format(time.RFC3339Nano), l.Epoch().Format(time.RFC3339Nano))
	}
	if tick >= l.ticks {
		return 0, ErrExpired
	}
	rest, err := l.pack(l.belowTime(), fields)
	if err != nil {
		return 0, err
	}
	return tick<<l.time.shift | rest, nil
}

// Decode is the inverse of [Layout.Compose].
func (l *Layout) Decode(id int64) (at time.Time, fields map[string]int64, err error) {
	tick := id >> l.time.shift
	if id < 0 || tick >= l.ticks {
		return time.Time{}, nil, fmt.Errorf("%d does not fit the layout %s", id, l)
	}
	fields = map[string]int64{}
	for _, f := range l.belowTime() {
		fields[f.name] = f.read(id)
	}
	return time.UnixMilli(l.startMS(tick)).UTC(), fields, nil
}

func (l *Layout) belowTime() []field {
	fields := append(slices.Clone(l.callers), l.sequence)
	if l.worker.bits > 0 {
		fields = append(fields, l.worker)
	}
	return fields
}

// pack shifts values into place. They must name the wanted fields and no
// others, but may leave out those that are fixed.
func (l *Layout) pack(wanted []field, values map[string]int64) (int64, error) {
	var packed int64
	stray := len(values)
	for _, f := range wanted {
		value, given := values[f.name]
		fixed, isFixed := l.fixed[f.name]
		switch {
		case given && isFixed && value != fixed:
			return 0, fmt.Errorf("field %s is fixed at %d, so it cannot be %d", f.name, fixed, value)
		case given:
			stray--
		case isFixed:
			value = fixed
		default:
			return 0, l.mismatch(wanted, values, f.name)
		}
		bits, err := f.place(value)
		if err != nil {
			return 0, err
		}
		packed |= bits
	}
	if stray > 0 {
		return 0, l.mismatch(wanted, values, "")
	}
	return packed, nil
}

// mismatch blames a stray name before a missing one: it is often its misspelling.
func (l *Layout) mismatch(wanted []field, values map[string]int64, missing string) error {
	names := slices.Collect(maps.Keys(values))
	slices.Sort(names)
	for _, name := range names {
		switch {
		case slices.ContainsFunc(wanted, func(f field) bool { return f.name == name }):
		case l.Size(name) > 0:
			return fmt.Errorf("field %s is not the caller's to set", name)
		default:
			return fmt.Errorf("the layout %s has no field %.40q", l, name)
		}
	}
	return fmt.Errorf("field %s needs a value", missing)
}

// tickAt returns the tick that holds a Unix millisecond, or -1 before the epoch.
func (l *Layout) tickAt(unixMS int64) int64 {
	if unixMS < l.epochMS {
		return -1
	}
	return (unixMS - l.epochMS) / l.tickMS
}

func (l *Layout) startMS(tick int64) int64 { return l.epochMS + tick*l.tickMS }
