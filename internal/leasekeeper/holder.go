// Package leasekeeper keeps a snowflake generator supplied with a lease. A node
// and the Go client both use it; they differ only in how they reach the cluster.
package leasekeeper

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
)

// attemptTimeout bounds one renewal. It outlasts a node's wait for an election.
const attemptTimeout = 7 * time.Second

var (
	// ErrLost is how a [Source] says that a lease can never be renewed again.
	ErrLost = errors.New("the lease is lost")
	// ErrClosed is returned after [Holder.Close].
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

// BlamesClock reports whether [Holder.Fill] failed because of the holder's own clock.
func BlamesClock(err error) bool {
	return errors.As(err, new(*snowflake.ClockError)) || errors.As(err, new(*AheadError))
}

// A Lease is a window and the secret that renews and releases it.
type Lease struct {
	Secret string
	Window snowflake.Window
}

// A Source grants the leases of one snowflake.
type Source interface {
	Lease(ctx context.Context, ttl time.Duration) (Lease, error)
	Renew(ctx context.Context, secret string) (Lease, error)
	Release(ctx context.Context, secret string, lastMS int64) error
}

// A Holder makes IDs under a lease that it takes when first asked, renews in
// the background and replaces when it is lost. It is safe for concurrent use.
type Holder struct {
	gen    *snowflake.Generator
	now    func() time.Time
	source Source
	ttl    time.Duration

	requests chan chan<- outcome // callers who wait for a fresh window
	stop     context.CancelFunc
	stopped  chan struct{}
	closing  sync.Once

	lease Lease // belongs to run until stopped is closed
}

// outcome is the result of one attempt to get a fresh window.
type outcome struct {
	window snowflake.Window
	err    error
}

// New returns a holder with no lease yet. The caller must close it.
func New(layout *snowflake.Layout, now func() time.Time, source Source, ttl time.Duration) *Holder {
	ctx, stop := context.WithCancel(context.Background())
	h := &Holder{
		gen: snowflake.NewGenerator(layout, now), now: now, source: source, ttl: ttl,
		requests: make(chan chan<- outcome), stop: stop, stopped: make(chan struct{}),
	}
	go h.run(ctx)
	return h
}

// Fill fills ids with new IDs. It turns to the cluster only when the window is
// over; if that fails, the error wraps both the cause and [snowflake.ErrWindowOver].
func (h *Holder) Fill(ctx context.Context, ids []int64, fields map[string]int64) error {
	err := h.gen.Fill(ctx, ids, fields)
	var fresh snowflake.Window
	// Twice, because the first answer may date from before a pause of this process.
	for try := 0; try < 2 && errors.Is(err, snowflake.ErrWindowOver); try++ {
		if fresh, err = h.Refresh(ctx); err != nil {
			return fmt.Errorf("%w: %w", snowflake.ErrWindowOver, err)
		}
		err = h.gen.Fill(ctx, ids, fields)
	}
	if errors.Is(err, snowflake.ErrWindowOver) {
		granted := time.UnixMilli(fresh.UntilMS).Add(-h.ttl)
		return &AheadError{Ahead: h.now().Sub(granted).Round(time.Millisecond)}
	}
	return err
}

// Refresh renews the lease, or takes one, and returns its window. Callers that
// arrive together share one request to the cluster.
func (h *Holder) Refresh(ctx context.Context) (snowflake.Window, error) {
	answer := make(chan outcome, 1)
	for requests := h.requests; ; requests = nil {
		select {
		case requests <- answer:
		case o := <-answer:
			return o.window, o.err
		case <-h.stopped:
			return snowflake.Window{}, ErrClosed
		case <-ctx.Done():
			return snowflake.Window{}, ctx.Err()
		}
	}
}

// Close stops the holder and hands back the rest of its window. If that fails,
// the worker comes free when the window ends.
func (h *Holder) Close(ctx context.Context) (err error) {
	h.closing.Do(func() {
		h.stop()
		<-h.stopped
		if lastMS := h.gen.Stop(); h.lease.Secret != "" {
			err = h.source.Release(ctx, h.lease.Secret, lastMS)
		}
	})
	if errors.Is(err, ErrLost) {
		return nil
	}
	return err
}

func (h *Holder) run(ctx context.Context) {
	defer close(h.stopped)
	var due <-chan time.Time
	for {
		var first chan<- outcome
		select {
		case first = <-h.requests:
		case <-due:
		case <-ctx.Done():
			return
		}
		err := h.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		for _, asker := range h.waiting(first) {
			asker <- outcome{h.lease.Window, err}
		}

		switch {
		case h.lease.Secret == "":
			due = nil // nothing to keep alive; the next caller tries again
		case err != nil:
			due = time.After(min(h.ttl/10, time.Second))
		default:
			due = time.After(h.ttl / 3)
		}
	}
}

// waiting returns first, if there is one, and everyone who has asked since.
func (h *Holder) waiting(first chan<- outcome) (askers []chan<- outcome) {
	if first != nil {
		askers = append(askers, first)
	}
	for {
		select {
		case asker := <-h.requests:
			askers = append(askers, asker)
		default:
			return askers
		}
	}
}

func (h *Holder) attempt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if h.lease.Secret != "" {
		err := h.adopt(h.source.Renew(ctx, h.lease.Secret))
		if !errors.Is(err, ErrLost) {
			return err
		}
		h.gen.Stop()
		h.lease = Lease{}
	}
	return h.adopt(h.source.Lease(ctx, h.ttl))
}

func (h *Holder) adopt(lease Lease, err error) error {
	if err != nil {
		return err
	}
	h.lease = lease
	return h.gen.Use(lease.Window)
}
