package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
	"github.com/ticketd/ticketd/internal/httpclient"
	"github.com/ticketd/ticketd/internal/leasekeeper"
)

// releaseTimeout is short because a release is only a courtesy to the next holder.
const releaseTimeout = 2 * time.Second

// ErrClosed is returned by a [SnowflakeGenerator] after its Close, and by a
// [Counter] or [CodeStream] that runs dry after [Client.Close].
var ErrClosed = leasekeeper.ErrClosed

// SnowflakeOptions tune a [SnowflakeGenerator]. The zero value suits most programs.
type SnowflakeOptions struct {
	// TTL is the length of the lease, from a second to the snowflake's max_ttl,
	// which is the default. Without the cluster, the generator goes on for
	// between two thirds of it and all of it.
	TTL time.Duration
	// Now replaces [time.Now] as the generator's clock.
	Now func() time.Time
	// Lazy leaves the first request to the first call of Next or Fill, so that a
	// program can start while the cluster is down.
	Lazy bool
}

// A SnowflakeGenerator makes snowflakes in this process, under a lease that it
// renews in the background and replaces if it is lost. For the same fields its
// IDs rise strictly. It is safe for concurrent use; make one and share it.
type SnowflakeGenerator struct {
	client  *Client
	name    string
	options *SnowflakeOptions

	running atomic.Pointer[runningSnowflake] // nil until the definition has been read
	mu      sync.Mutex                       // orders the setting of running with Close
	closed  bool
}

type runningSnowflake struct {
	layout *snowflake.Layout
	keeper *leasekeeper.Keeper
}

// SnowflakeGenerator leases a worker of a snowflake and returns a generator,
// which the caller must close. ctx bounds only this call.
func (c *Client) SnowflakeGenerator(ctx context.Context, name string, options SnowflakeOptions) (*SnowflakeGenerator, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	g := &SnowflakeGenerator{client: c, name: name, options: &options}
	if options.Lazy {
		return g, nil
	}
	r, err := g.start(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := r.keeper.Refresh(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// start reads the snowflake's definition, unless that has been done.
func (g *SnowflakeGenerator) start(ctx context.Context) (*runningSnowflake, error) {
	if r := g.running.Load(); r != nil {
		return r, nil
	}
	s, err := g.client.Snowflake(ctx, g.name)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, ErrClosed
	}
	if r := g.running.Load(); r != nil {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	layout, err := snowflake.ParseLayout(s.Layout, s.Epoch, s.Tick)
	if err == nil {
		layout, err = layout.Fix(s.Fields)
	}
	maxTTL, ttlErr := time.ParseDuration(s.MaxTTL)
	err = cmp.Or(err, ttlErr)
	if err != nil {
		return nil, fmt.Errorf("the definition of the snowflake %q: %w", g.name, err)
	}
	keeper := leasekeeper.New(layout, g.options.Now, leaseSource{g.client, s}, cmp.Or(g.options.TTL, maxTTL), leasekeeper.Forever)
	g.running.Store(&runningSnowflake{layout, keeper})
	return g.running.Load(), nil
}

// Next returns a new ID without allocating. fields is as for
// [Client.SnowflakeIDs], and usually nil. Next waits when a tick is full.
//
// If the window has ended and the cluster grants no other, the error matches
// [snowflake.ErrWindowOver] and the cause, such as [ErrUnavailable]. If this
// process's clock is far off, it matches [ErrClockSkew], and once the layout has
// run out, [ErrExhausted]. The generator works again as soon as the cause is gone.
func (g *SnowflakeGenerator) Next(ctx context.Context, fields map[string]int64) (int64, error) {
	var id [1]int64
	err := g.Fill(ctx, id[:], fields)
	return id[0], err
}

// Fill is [SnowflakeGenerator.Next] for every element of ids, and quicker than a
// loop. After an error, discard them all.
func (g *SnowflakeGenerator) Fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	r, err := g.start(ctx)
	if err != nil {
		return err
	}
	err = r.keeper.Fill(ctx, ids, fields)
	switch {
	case err == nil:
		return nil
	case leasekeeper.BlamesClock(err):
		return fmt.Errorf("%w: %w", ErrClockSkew, err)
	case errors.Is(err, snowflake.ErrExpired):
		return fmt.Errorf("%w: %w", ErrExhausted, err)
	case errors.Is(err, snowflake.ErrWindowOver) && errors.Is(err, ctx.Err()):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case r.layout.Check(fields) != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return err
}

// Layout returns the snowflake's layout, which decodes its IDs. That of a lazy
// generator is nil until it has reached the cluster.
func (g *SnowflakeGenerator) Layout() *snowflake.Layout {
	if r := g.running.Load(); r != nil {
		return r.layout
	}
	return nil
}

// Close stops the generator and releases its worker. An error means only that
// the worker stays taken until its window ends.
func (g *SnowflakeGenerator) Close() error {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	r := g.running.Load()
	if r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	return r.keeper.Close(ctx)
}

// leaseSource reaches a snowflake's leases over HTTP.
type leaseSource struct {
	client    *Client
	snowflake Snowflake
}

func (s leaseSource) Lease(ctx context.Context, ttl time.Duration) (string, snowflake.Window, error) {
	// A repeat leaves a worker idle for one ttl, at worst.
	return s.ask(ctx, httpclient.Path("snowflakes", s.snowflake.Name, "leases"), map[string]string{"ttl": ttl.String()})
}

func (s leaseSource) Renew(ctx context.Context, secret string) (snowflake.Window, error) {
	_, window, err := s.ask(ctx, httpclient.Path("snowflakes", s.snowflake.Name, "leases", secret, "renew"), map[string]string{})
	return window, markLost(err)
}

func (s leaseSource) Release(ctx context.Context, secret string, lastMS int64) error {
	_, err := s.client.api.Do(ctx, httpclient.Request{
		Method: http.MethodDelete, Path: httpclient.Path("snowflakes", s.snowflake.Name, "leases", secret),
		Query: url.Values{"last_ms": {strconv.FormatInt(lastMS, 10)}}, Repeatable: true,
	})
	return markLost(err)
}

func (s leaseSource) ask(ctx context.Context, path string, body map[string]string) (string, snowflake.Window, error) {
	reply, err := call[struct {
		Secret string `json:"lease"`
		Lease
		SnowflakeConfig
	}](ctx, s.client, httpclient.Request{Method: http.MethodPost, Path: path, Body: body, Repeatable: true})
	if err != nil {
		return "", snowflake.Window{}, err
	}
	// A snowflake can be redefined up to its first lease, and so after it was read.
	if want := s.snowflake; reply.Layout != want.Layout || reply.Epoch != want.Epoch || reply.Tick != want.Tick || !maps.Equal(reply.Fields, want.Fields) {
		return "", snowflake.Window{}, fmt.Errorf("%w: the snowflake %q has a new definition; make a new generator", ErrConflict, want.Name)
	}
	return reply.Secret, snowflake.Window(reply.Lease), nil
}

// markLost marks the refusals after which a lease is of no more use.
func markLost(err error) error {
	for _, final := range []error{ErrLeaseLost, ErrRetired, ErrExhausted, ErrNotFound} {
		if errors.Is(err, final) {
			return fmt.Errorf("%w: %w", leasekeeper.ErrLost, err)
		}
	}
	return err
}
