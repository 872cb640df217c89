package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
)

// A LayoutChoice says how the bits of a snowflake are filled.
type LayoutChoice struct {
	// `twitter`, `discord`, `instagram`, `sonyflake`, or bit fields from the top, such as the default, `time:41,worker:10,sequence:12`.
	Layout string `json:"layout"`
	Epoch  Epoch  `json:"epoch"` // RFC 3339, a date, or Unix milliseconds. The preset's, or else 2025-01-01.
	Tick   string `json:"tick"`  // The unit of the time field. The preset's, or else `1ms`.
}

// A SnowflakeDefinition defines a snowflake.
type SnowflakeDefinition struct {
	Attempt
	LayoutChoice
	MaxTTL  TTL     `json:"max_ttl"` // The longest lease, from `1s` to `1h`. The default is `60s`.
	Workers Workers `json:"workers"` // The workers that may be leased, such as `32-1023`. All at first; the range may be widened.
	Fields  Fields  `json:"fields"`  // Fields that have one fixed value, such as a datacenter.
}

// A Layout is all that decides how an ID's bits are filled.
type Layout struct {
	Bits   string    `json:"layout"` // The bit fields, from the top.
	Epoch  time.Time `json:"epoch"`
	Tick   string    `json:"tick"`   // The unit of the time field.
	Fields Fields    `json:"fields"` // The fields that have one fixed value.
}

func viewLayout(d fsm.SnowflakeDefinition) Layout {
	return Layout{Bits: d.Bits, Epoch: time.UnixMilli(d.EpochMS).UTC(), Tick: durationText(d.TickMS), Fields: d.Fixed}
}

// durationText writes a minute as "60s", which is easier to read than Go's "1m0s".
func durationText(ms int64) string {
	if ms%1000 == 0 {
		return fmt.Sprint(ms/1000, "s")
	}
	return fmt.Sprint(ms, "ms")
}

// A Snowflake is a definition, and how much of it is in use.
type Snowflake struct {
	Name string `json:"name"`
	Layout
	MaxTTL       string    `json:"max_ttl"`
	Workers      string    `json:"workers,omitempty"` // Absent if the layout has no worker field.
	Retired      bool      `json:"retired"`
	Expires      time.Time `json:"expires"`        // When the layout runs out.
	IDsPerSecond float64   `json:"ids_per_second"` // The most that one worker can make.
	WorkerCount  int64     `json:"worker_count"`
	FreeWorkers  int64     `json:"free_workers"`
}

func viewSnowflake(info fsm.SnowflakeInfo) Snowflake {
	d := info.Definition
	view := Snowflake{
		Name: info.Name, Layout: viewLayout(d), MaxTTL: durationText(d.MaxTTLMS), Retired: info.Retired,
		WorkerCount: info.Workers.Count, FreeWorkers: info.FreeWorkers,
	}
	if info.Workers.Count > 0 {
		view.Workers = info.Workers.String()
	}
	if layout, err := d.Layout(); err == nil { // the state holds no other kind
		view.Expires, view.IDsPerSecond = layout.Expires(), float64(layout.Size(snowflake.Sequence)*1000)/float64(d.TickMS)
	}
	return view
}

const defaultMaxTTL = time.Minute

func (g generator) snowflakeCommand(ctx context.Context, d SnowflakeDefinition) (*fsm.PutSnowflake, error) {
	layout, err := snowflake.ParseLayout(d.Layout, string(d.Epoch), d.Tick)
	if err != nil {
		return nil, invalid(err)
	}
	put := &fsm.PutSnowflake{Name: g.name, Workers: fsm.WorkerRange(d.Workers), Definition: fsm.SnowflakeDefinition{
		Bits: layout.String(), EpochMS: layout.Epoch().UnixMilli(), TickMS: layout.Tick().Milliseconds(),
		MaxTTLMS: cmp.Or(time.Duration(d.MaxTTL), defaultMaxTTL).Milliseconds(), Fixed: d.Fields,
	}}
	rand.Read(put.Key[:])
	return put, g.checkNewEpoch(ctx, d.Epoch, put.Definition.EpochMS)
}

// DefineSnowflake creates a snowflake, widens it, or brings it back from retirement.
func (a Admin) DefineSnowflake(ctx context.Context, d SnowflakeDefinition) (_ Snowflake, created bool, err error) {
	put, err := a.snowflakeCommand(ctx, d)
	if err != nil {
		return Snowflake{}, false, err
	}
	err = a.change(ctx, d.Attempt, put)
	return viewSnowflake(put.Info), put.Created, err
}

// checkNewEpoch refuses an epoch that looks like a mistake, unless the snowflake
// exists: a program may repeat the PUT that made it at every start.
func (g generator) checkNewEpoch(ctx context.Context, epoch Epoch, epochMS int64) error {
	mistake := formats.CheckEpoch(string(epoch))
	if mistake == nil {
		return nil
	}
	info, err := g.snowflakeInfo(ctx)
	replaceable := info.Retired && info.Definition.EpochMS != epochMS
	if replaceable || problem.Is(err, problem.NotFound) {
		return invalid(mistake)
	}
	return err
}

// Snowflake describes a snowflake.
func (r Reader) Snowflake(ctx context.Context) (Snowflake, error) {
	info, err := r.snowflakeInfo(ctx)
	return viewSnowflake(info), err
}

func (g generator) snowflakeInfo(ctx context.Context) (fsm.SnowflakeInfo, error) {
	get := &fsm.GetSnowflake{Name: g.name}
	err := g.s.do(ctx, get)
	return get.Info, err
}

// A SnowflakePage is one page of a list of snowflakes.
type SnowflakePage struct {
	Snowflakes []Snowflake `json:"snowflakes"`
	More
}

// Snowflakes describes a page of snowflakes.
func (b Browser) Snowflakes(ctx context.Context, selection Selection) (SnowflakePage, error) {
	byName := func(page fsm.Page) ([]fsm.SnowflakeInfo, string, error) {
		list := &fsm.ListSnowflakes{Page: page}
		err := b.s.do(ctx, list)
		return list.Infos, list.NextPage, err
	}
	nameOf := func(info fsm.SnowflakeInfo) string { return info.Name }
	all := catalogue[fsm.SnowflakeInfo]{fsm.Snowflakes, byName, (*fsm.State).FullestSnowflakes, nameOf}
	infos, more, err := all.browse(ctx, b, selection)
	return SnowflakePage{viewAll(infos, viewSnowflake), more}, err
}

// A SnowflakeQuery asks about one ID of a snowflake.
type SnowflakeQuery struct {
	ID string `path:"id"`
}

// DecodeSnowflake reads the time and the fields in an ID.
func (r Reader) DecodeSnowflake(ctx context.Context, query SnowflakeQuery) (decoded formats.Decoded, err error) {
	info, err := r.snowflakeInfo(ctx)
	if err != nil {
		return decoded, err
	}
	layout, err := info.Definition.Layout()
	if err == nil {
		decoded, err = formats.DecodeSnowflake(query.ID, layout)
	}
	return decoded, invalid(err)
}

// SnowflakeIDs returns count new IDs with the caller's fields.
func (i Issuer) SnowflakeIDs(ctx context.Context, count int64, fields Fields) ([]int64, error) {
	if err := i.caller.Reserve(count); err != nil {
		return nil, err
	}
	ids, err := i.s.snowflakes.take(ctx, i.name, count, fields)
	i.caller.Settle(count, count, err)
	i.s.Snowflakes.Issued.Add(uint64(len(ids)))
	return ids, i.s.countClockRefusal(err)
}

// countClockRefusal notes a refusal that a clock has caused, and passes on any error.
func (s *Service) countClockRefusal(err error) error {
	if problem.Is(err, problem.ClockSkew) {
		s.ClockRefusals.Add(1)
	}
	return err
}
