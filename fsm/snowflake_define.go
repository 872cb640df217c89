package fsm

import (
	"fmt"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

// A WorkerRange is Count worker numbers from First. It is empty for a layout
// with no worker.
type WorkerRange struct {
	First, Count int64
}

// String returns the range as users write it: "32-1023".
func (r WorkerRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.end()-1) }

func (r WorkerRange) end() int64 { return r.First + r.Count }

func (r WorkerRange) fit(layout *snowflake.Layout) bool {
	return r.First >= 0 && r.Count >= 0 && r.Count <= layout.Size(snowflake.Worker)-r.First
}

func (r *WorkerRange) fields(c *codec.Codec) {
	c.Int(&r.First)
	c.Int(&r.Count)
}

// SnowflakeInfo is a snowflake's definition and how many of its workers are free.
type SnowflakeInfo struct {
	Name        string
	Definition  SnowflakeDefinition
	Workers     WorkerRange
	FreeWorkers int64
	Retired     bool
	Key         [32]byte // for public IDs; a secret
}

func snowflakeInfoFields(c *codec.Codec, i *SnowflakeInfo) {
	c.String(&i.Name)
	i.Definition.fields(c)
	i.Workers.fields(c)
	c.Int(&i.FreeWorkers)
	c.Bool(&i.Retired)
	c.Fixed(i.Key[:])
}

func (f *flake) info(name string, nowMS int64) SnowflakeInfo {
	return SnowflakeInfo{
		Name: name, Definition: f.SnowflakeDefinition, Workers: f.workers,
		FreeWorkers: f.freeWorkers(nowMS), Retired: f.retired, Key: f.key,
	}
}

func (f *flake) definition() Command {
	return &PutSnowflake{Name: f.name, Definition: f.SnowflakeDefinition, Workers: f.workers, Key: f.key}
}

// PutSnowflake creates a snowflake, confirms its definition, widens its range
// of workers, or resumes it.
type PutSnowflake struct {
	Name       string
	Definition SnowflakeDefinition
	Workers    WorkerRange // empty if left out
	Key        [32]byte    // drawn by the proposer; used only if the snowflake is new

	Created bool
	Info    SnowflakeInfo
}

func (p *PutSnowflake) request(c *codec.Codec) {
	c.String(&p.Name)
	p.Definition.fields(c)
	p.Workers.fields(c)
	c.Fixed(p.Key[:])
}

func (p *PutSnowflake) reply(c *codec.Codec) {
	c.Bool(&p.Created)
	snowflakeInfoFields(c, &p.Info)
}

func (p *PutSnowflake) check() (*snowflake.Layout, error) {
	layout, err := p.Definition.Layout()
	switch {
	case err != nil:
		return nil, err
	case p.Workers.fit(layout):
		return layout, CheckName(p.Name)
	case layout.Size(snowflake.Worker) == 0:
		return nil, problem.New(problem.Invalid, "the layout %s has no worker field: leave out workers", layout)
	}
	return nil, problem.New(problem.Invalid, "workers must lie within 0-%d, which is what the worker field holds", layout.Size(snowflake.Worker)-1)
}

func (p *PutSnowflake) apply(t *txn) error {
	layout, err := p.check()
	if err != nil {
		return err
	}
	f, _ := find[*flake](t, Snowflakes, p.Name)
	if f != nil {
		if err := p.conflictWith(f); err != nil {
			if !replaceable(f) {
				return err
			}
			p.Key, f = f.key, nil // public IDs made with the old key must still decrypt
		}
	}
	p.Created = f == nil
	if p.Created {
		f, err = p.create(t, layout)
		if err != nil {
			return err
		}
	}
	if p.Workers.Count > 0 {
		f.workers = p.Workers
	}
	f.retired = false
	p.Info = f.info(p.Name, t.NowMS)
	return nil
}

func (p *PutSnowflake) create(t *txn, layout *snowflake.Layout) (*flake, error) {
	f := &flake{SnowflakeDefinition: p.Definition, layout: layout, workers: WorkerRange{Count: layout.Size(snowflake.Worker)}, key: p.Key}
	if f.EpochMS > t.NowMS {
		return nil, problem.New(problem.Invalid, "the epoch, %s, is in the future: by the leader's clock it is %s", timeText(f.EpochMS), timeText(t.NowMS))
	}
	if f.expiresMS() <= t.NowMS {
		return nil, problem.New(problem.Invalid, "this layout ran out at %s; give time more bits, a later epoch or a longer tick", timeText(f.expiresMS()))
	}
	return f, t.install(Snowflakes, p.Name, f)
}

func (p *PutSnowflake) conflictWith(f *flake) error {
	if !f.Equal(&p.Definition) {
		return problem.New(problem.Conflict,
			"the snowflake %q exists with layout %s, epoch %s, tick %v, max_ttl %v and fields %s, and these never change; give the same or pick another name",
			p.Name, f.Bits, timeText(f.EpochMS), millis(f.TickMS), millis(f.MaxTTLMS), fmt.Sprint(f.Fixed)[len("map"):])
	}
	if p.Workers.Count > 0 && (p.Workers.First > f.workers.First || p.Workers.end() < f.workers.end()) {
		return problem.New(problem.Conflict, "the snowflake %q has workers %v, which can only be widened", p.Name, f.workers)
	}
	return nil
}

// GetSnowflake describes a snowflake.
type GetSnowflake struct {
	Name   string
	Active bool // refuse one that is retired

	Info SnowflakeInfo
}

func (g *GetSnowflake) reply(c *codec.Codec) { snowflakeInfoFields(c, &g.Info) }

func (g *GetSnowflake) request(c *codec.Codec) {
	c.String(&g.Name)
	c.Bool(&g.Active)
}

func (g *GetSnowflake) apply(t *txn) error {
	f, err := find[*flake](t, Snowflakes, g.Name)
	if g.Active {
		f, err = findActive[*flake](t, Snowflakes, g.Name)
	}
	if err == nil {
		g.Info = f.info(g.Name, t.NowMS)
	}
	return err
}

// ListSnowflakes describes a page of snowflakes.
type ListSnowflakes struct {
	Page Page

	Infos    []SnowflakeInfo
	NextPage string
}

func (l *ListSnowflakes) request(c *codec.Codec) { l.Page.fields(c) }

func (l *ListSnowflakes) reply(c *codec.Codec) {
	codec.Slice(c, &l.Infos, snowflakeInfoFields)
	c.String(&l.NextPage)
}

func (l *ListSnowflakes) apply(t *txn) (err error) {
	l.Infos, l.NextPage, err = list(t, Snowflakes, l.Page, snowflakeInfoFields, func(name string, f *flake) SnowflakeInfo {
		return f.info(name, t.NowMS)
	})
	return err
}
