package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Hooks show the work of a client's Counters and CodeStreams, for metrics. Either
// may be nil. They are called from many goroutines, and should return quickly.
type Hooks struct {
	// Fetched is called after each request for more of a generator, with how many
	// IDs or codes it brought.
	Fetched func(name string, count int64, took time.Duration, err error)
	// Waited is called each time that Next had nothing in memory and waited for a fetch.
	Waited func(name string, took time.Duration)
}

// fetched reports a fetch that has ended, and returns the error for those who wait for it.
func (c *Client) fetched(name string, count int64, began time.Time, err error) error {
	switch {
	case err == nil:
	case c.open.Err() != nil && !errors.Is(err, ErrWentBack):
		return fmt.Errorf("%w: %w", ErrClosed, c.open.Err())
	case errors.Is(err, ErrOutcomeUnknown):
		// What may have been granted is burned, so for a caller of Next nothing changed.
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err != nil {
		c.logger.Warn("a fetch from ticketd failed", "generator", name, "error", err)
	}
	if c.hooks.Fetched != nil {
		c.hooks.Fetched(name, count, time.Since(began), err)
	}
	return err
}

// await waits for a fetch to be done. One that is done wins over a context that has ended.
func (c *Client) await(ctx context.Context, name string, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	if c.hooks.Waited != nil {
		defer func(began time.Time) { c.hooks.Waited(name, time.Since(began)) }(time.Now())
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		if c.open.Err() != nil {
			return fmt.Errorf("%w: %w", ErrClosed, ctx.Err())
		}
		return fmt.Errorf("%w: nothing of %q came in time: %w", ErrUnavailable, name, ctx.Err())
	}
}
