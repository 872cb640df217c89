package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/formats"
	"github.com/ticketd/ticketd/internal/problem"
)

const defaultMaxTTL = time.Minute

// SnowflakeConfig defines a snowflake. What is left out takes its default.
type SnowflakeConfig struct {
	Layout, Epoch, Tick string // as snowflake.ParseLayout takes them
	MaxTTL              time.Duration
	Workers             fsm.WorkerRange
	Fields              map[string]int64
}

// DefineSnowflake creates a snowflake, widens it, or brings it back from retirement.
func (a Admin) DefineSnowflake(ctx context.Context, attempt Attempt, c SnowflakeConfig) (info fsm.SnowflakeInfo, created bool, err error) {
	layout, err := snowflake.ParseLayout(c.Layout, c.Epoch, c.Tick)
	if err != nil {
		return info, false, invalid(err)
	}
	put := &fsm.PutSnowflake{Name: a.name, Workers: c.Workers, Definition: fsm.SnowflakeDefinition{
		Bits: layout.String(), EpochMS: layout.Epoch().UnixMilli(), TickMS: layout.Tick().Milliseconds(),
		MaxTTLMS: cmp.Or(c.MaxTTL, defaultMaxTTL).Milliseconds(), Fixed: c.Fields,
	}}
	rand.Read(put.Key[:])
	if err = a.checkNewEpoch(ctx, c.Epoch, put.Definition.EpochMS); err == nil {
		err = a.change(ctx, attempt, put)
	}
	return put.Info, put.Created, err
}

// checkNewEpoch refuses an epoch that looks like a mistake, unless the snowflake
// exists: a program may repeat the PUT that made it at every start.
func (a Admin) checkNewEpoch(ctx context.Context, epoch string, epochMS int64) error {
	mistake := formats.CheckEpoch(epoch)
	if mistake == nil {
		return nil
	}
	info, err := Reader{a.generator}.Snowflake(ctx)
	if replaceable := info.Retired && info.Definition.EpochMS != epochMS; replaceable || problem.Is(err, problem.NotFound) {
		return invalid(mistake)
	}
	return err
}

// Snowflake describes a snowflake.
func (r Reader) Snowflake(ctx context.Context) (fsm.SnowflakeInfo, error) {
	get := &fsm.GetSnowflake{Name: r.name}
	err := r.s.do(ctx, get)
	return get.Info, err
}

// Snowflakes describes a page of snowflakes.
func (b Browser) Snowflakes(ctx context.Context, selection Selection) (fsm.Listing[fsm.SnowflakeInfo], error) {
	byName := func(page fsm.Page) (fsm.Listing[fsm.SnowflakeInfo], error) {
		list := &fsm.ListSnowflakes{Page: page}
		err := b.s.do(ctx, list)
		return fsm.Listing[fsm.SnowflakeInfo]{Infos: list.Infos, Next: list.NextPage}, err
	}
	nameOf := func(info fsm.SnowflakeInfo) string { return info.Name }
	return catalogue[fsm.SnowflakeInfo]{byName, (*fsm.State).FullestSnowflakes, nameOf}.browse(ctx, b, selection)
}

// DecodeSnowflake reads the time and the fields in an ID.
func (r Reader) DecodeSnowflake(ctx context.Context, id string) (decoded formats.Decoded, err error) {
	info, err := r.Snowflake(ctx)
	if err != nil {
		return decoded, err
	}
	layout, err := info.Definition.Layout()
	if err == nil {
		decoded, err = formats.DecodeSnowflake(id, layout)
	}
	return decoded, invalid(err)
}

// SnowflakeIDs returns count new IDs with the caller's fields.
func (i Issuer) SnowflakeIDs(ctx context.Context, count int64, fields map[string]int64) ([]int64, error) {
	if err := i.payer.reserve(count); err != nil {
		return nil, err
	}
	ids, err := i.s.snowflakes.take(ctx, i.name, count, fields)
	i.payer.settle(count, count, err)
	i.s.Snowflakes.Issued.Add(uint64(len(ids)))
	return ids, i.s.countClockRefusal(err)
}

// TakeLease leases a worker. A ttl of 0 means the snowflake's max_ttl.
func (i Issuer) TakeLease(ctx context.Context, ttl time.Duration) (fsm.Lease, error) {
	lease, err := i.takeLease(ctx, ttl)
	return lease, i.s.countClockRefusal(err)
}

func (g generator) takeLease(ctx context.Context, ttl time.Duration) (fsm.Lease, error) {
	take := &fsm.TakeLease{Name: g.name, TTLMS: ttl.Milliseconds(), Nonce: rand.Text()}
	err := g.s.do(ctx, take)
	return take.Lease, err
}

// RenewLease lengthens a lease's window.
func (i Issuer) RenewLease(ctx context.Context, secret string) (fsm.Lease, error) {
	renew := &fsm.RenewLease{Name: i.name, Secret: secret}
	err := i.s.do(ctx, renew)
	return renew.Lease, i.s.countClockRefusal(err)
}

// ReleaseLease ends a lease. Without the last time stamped, it hands back nothing of the window.
func (i Issuer) ReleaseLease(ctx context.Context, secret string, lastMS *int64) error {
	return i.s.do(ctx, &fsm.ReleaseLease{Name: i.name, Secret: secret, LastMS: valueOr(lastMS, math.MaxInt64)})
}

// Leases returns the windows that are held.
func (r Reader) Leases(ctx context.Context) ([]snowflake.Window, error) {
	list := &fsm.ListLeases{Name: r.name}
	err := r.s.do(ctx, list)
	return list.Windows, err
}

// countClockRefusal notes a refusal that a clock has caused, and passes on any error.
func (s *Service) countClockRefusal(err error) error {
	if problem.Is(err, problem.ClockSkew) {
		s.ClockRefusals.Add(1)
	}
	return err
}
