// Package leasekeeper keeps a snowflake generator supplied with a lease. A node
// and the Go client both use it; they differ only in how they reach the cluster.
package leasekeeper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
)

// attemptTimeout bounds one renewal. It outlasts a node's wait for an election.
const attemptTimeout = 7 * time.Second

// Forever is the idle time of a keeper that never gives up its lease.
const Forever time.Duration = math.MaxInt64

var (
	// ErrLost is how a [Source] says that a lease can never be renewed again.
	ErrLost = errors.New("the lease is lost")
	// ErrClosed is returned after [Keeper.Close].
	ErrClosed = errors.New("the generator is closed")
)

// An AheadError means that the clock is past the end of a window that the
// cluster has only just granted.
type AheadError struct {
	Ahead time.Duration
}

func (e *AheadError) Error() string {
	return fmt.Sprintf("the clock is about %v ahead of the cluster's, past the end of a fresh lease", e.Ahead)
}

// Unwrap lets callers treat it as any other end of a window.
func (e *AheadError) Unwrap() error { return snowflake.ErrWindowOver }

// BlamesClock reports whether [Keeper.Fill] failed because of the keeper's own clock.
func BlamesClock(err error) bool {
	return errors.As(err, new(*snowflake.ClockError)) || errors.As(err, new(*AheadError))
}

// A Source grants the leases of one snowflake.
type Source interface {
	// Lease returns a window, and the secret that renews and releases it, or "" with an error.
	Lease(ctx context.Context, ttl time.Duration) (secret string, window snowflake.Window, err error)
	Renew(ctx context.Context, secret string) (snowflake.Window, error)
	Release(ctx context.Context, secret string, lastMS int64) error
}

// A Keeper makes IDs under a lease that it takes when first asked, renews in
// the background and replaces when it is lost. It is safe for concurrent use.
type Keeper struct {
	gen    *snowflake.Generator
	now    func() time.Time
	source Source
	ttl    time.Duration
	idle   time.Duration

	used atomic.Bool   // since the timer last looked
	turn chan struct{} // holds an element while a caller has its turn at gen

	closed atomic.Bool

	mu         sync.Mutex
	refreshing *refresh           // the one under way
	abort      context.CancelFunc // ends the request to the cluster that is under way, if there is one

	busy   chan struct{} // holds an element while someone uses the fields below
	secret string        // of the lease, if there is one
	usedAt time.Time
	due    *time.Timer // keeps the lease up. A goroutine would cost kilobytes, and a node may have 100,000 keepers.
}

// A refresh is one attempt to get a fresh window.
type refresh struct {
	done   chan struct{}
	window snowflake.Window
	err    error
}

// New returns a keeper with no lease yet. It releases a lease that has been unused
// for the idle time, and takes another when it is next asked. The caller must close it.
func New(layout *snowflake.Layout, now func() time.Time, source Source, ttl, idle time.Duration) *Keeper {
	return &Keeper{
		gen: snowflake.NewGenerator(layout, now), now: now, source: source, ttl: ttl, idle: idle, turn: make(chan struct{}, 1),
		busy: make(chan struct{}, 1), usedAt: time.Now(),
	}
}

// Fill fills ids with new IDs. It turns to the cluster only when the window is
// over; if that fails, the error wraps both the cause and [snowflake.ErrWindowOver].
func (k *Keeper) Fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	if !k.used.Load() { // reading alone keeps the callers from fighting over it
		k.used.Store(true)
	}
	err := k.fillInTurn(ctx, ids, fields)
	var fresh snowflake.Window
	// Twice, because the first answer may date from before a pause of this process.
	for try := 0; try < 2 && errors.Is(err, snowflake.ErrWindowOver); try++ {
		fresh, err = k.Refresh(ctx)
		if err != nil {
			return fmt.Errorf("%w: %w", snowflake.ErrWindowOver, err)
		}
		err = k.fillInTurn(ctx, ids, fields)
	}
	if errors.Is(err, snowflake.ErrWindowOver) {
		granted := time.UnixMilli(fresh.UntilMS).Add(-k.ttl)
		return &AheadError{Ahead: k.now().Sub(granted).Round(time.Millisecond)}
	}
	return err
}

// noWait makes the generator fail where it would wait for the next tick.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// fillInTurn serves callers in the order of their arrival. If they all drew at once,
// each would get a part of every tick, and under too much demand none would finish.
func (k *Keeper) fillInTurn(ctx context.Context, ids []int64, fields map[string]int64) error {
	if len(ids) == 1 && len(k.turn) == 0 { // the commonest call needs no turn unless the tick is full
		if err := k.gen.Fill(noWait, ids, fields); !errors.Is(err, context.Canceled) {
			return err
		}
	}
	select {
	case k.turn <- struct{}{}: // a free turn wins over a context that has ended
	default:
		select {
		case k.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-k.turn }()
	return k.gen.Fill(ctx, ids, fields)
}

// Refresh renews the lease, or takes one, and returns its window. Callers that
// arrive together share one request to the cluster.
func (k *Keeper) Refresh(ctx context.Context) (snowflake.Window, error) {
	r := k.startRefresh()
	select {
	case <-r.done:
		return r.window, r.err
	case <-ctx.Done():
		return snowflake.Window{}, ctx.Err()
	}
}

func (k *Keeper) startRefresh() *refresh {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.refreshing != nil {
		return k.refreshing
	}
	r := &refresh{done: make(chan struct{})}
	k.refreshing = r
	go func() {
		r.window, r.err = k.keepUp()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.refreshing = nil
		close(r.done)
	}()
	return r
}

// Close stops the keeper and hands back the rest of its window. If that fails,
// the worker comes free when the window ends.
func (k *Keeper) Close(ctx context.Context) error {
	k.closed.Store(true)
	k.replaceAbort(nil)
	k.busy <- struct{}{}
	defer func() { <-k.busy }()
	if k.due != nil {
		k.due.Stop()
	}
	err := k.release(ctx)
	if errors.Is(err, ErrLost) {
		return nil
	}
	return err
}

// requestContext bounds one request to the cluster, and ends at Close. The caller must be busy, and call done.
func (k *Keeper) requestContext() (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	k.replaceAbort(cancel)
	if k.closed.Load() {
		cancel()
	}
	return ctx, func() { k.replaceAbort(nil) }
}

// replaceAbort ends the request under way, and notes how to end the next.
func (k *Keeper) replaceAbort(next context.CancelFunc) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.abort != nil {
		k.abort()
	}
	k.abort = next
}

// release stops the generator before it hands back what that has not stamped.
func (k *Keeper) release(ctx context.Context) error {
	secret, lastMS := k.secret, k.gen.Stop()
	k.secret = ""
	if secret == "" {
		return nil
	}
	return k.source.Release(ctx, secret, lastMS)
}

// onDue renews the lease, or gives it up if it has been idle.
func (k *Keeper) onDue() {
	k.busy <- struct{}{}
	defer func() { <-k.busy }()
	if k.used.Swap(false) || len(k.turn) > 0 {
		k.usedAt = time.Now()
	}
	switch {
	case k.closed.Load(), k.secret == "": // there is nothing to keep up
	case time.Since(k.usedAt) < k.idle:
		k.startRefresh()
	default:
		ctx, done := k.requestContext()
		defer done()
		_ = k.release(ctx) // failing that, the worker comes free when the window ends
	}
}

// keepUp makes one attempt, and sets the time for the next.
func (k *Keeper) keepUp() (window snowflake.Window, err error) {
	k.busy <- struct{}{}
	defer func() { <-k.busy }()
	if !k.closed.Load() {
		window, err = k.attempt()
	}
	if k.closed.Load() {
		return snowflake.Window{}, ErrClosed
	}
	pause := k.ttl / 3
	if err != nil {
		pause = min(k.ttl/10, time.Second)
	}
	if k.due == nil {
		k.due = time.AfterFunc(pause, k.onDue)
	} else {
		k.due.Reset(pause)
	}
	return window, err
}

// attempt renews the lease, or takes another if there is none to renew.
func (k *Keeper) attempt() (window snowflake.Window, err error) {
	ctx, done := k.requestContext()
	defer done()
	if k.secret != "" {
		window, err = k.source.Renew(ctx, k.secret)
		if errors.Is(err, ErrLost) {
			k.gen.Stop()
			k.secret = ""
		}
	}
	if k.secret == "" {
		k.secret, window, err = k.source.Lease(ctx, k.ttl)
	}
	if err != nil {
		return window, err
	}
	return window, k.gen.Use(window)
}
