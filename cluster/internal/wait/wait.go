// Package wait has the ways in which a node's goroutines wait, and wake each other.
package wait

import (
	"context"
	"time"
)

// Future waits for one of Raft's futures, or for the context: a future may hang when Raft
// shuts down (hashicorp/raft#498).
func Future(ctx context.Context, future interface{ Error() error }) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sleep waits for d and reports whether the context is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Signal wakes whoever waits on a channel of capacity 1, now or next.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
