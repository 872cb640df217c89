package objectstore

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHungFileSystemHoldsNoCallerAndFewGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirectory(t.TempDir())
		recovered := make(chan struct{})
		var stuck atomic.Int64
		wantTimeout := func(call func(context.Context) error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want a timeout", err)
			}
		}
		for range 2 * maxCalls {
			wantTimeout(func(ctx context.Context) error {
				return d.run(ctx, func() error { stuck.Add(1); <-recovered; return nil })
			})
		}
		if stuck.Load() != maxCalls {
			t.Errorf("%d goroutines are stuck, want %d", stuck.Load(), maxCalls)
		}
		wantTimeout(func(ctx context.Context) error { _, err := d.ListAfter(ctx, ""); return err })
		wantTimeout(func(ctx context.Context) error { _, err := d.Get(ctx, "a"); return err })
		wantTimeout(func(ctx context.Context) error { return d.Create(ctx, "a", strings.NewReader("x"), 1) })
		wantTimeout(func(ctx context.Context) error { return d.Delete(ctx, "a") })

		close(recovered)
		if err := Check(t.Context(), d); err != nil {
			t.Error(err)
		}
	})
}
