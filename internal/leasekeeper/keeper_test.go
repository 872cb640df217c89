package leasekeeper

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
)

const (
	ttl  = time.Minute
	idle = 20 * ttl
)

var errCutOff = errors.New("cut off")

// source leases worker 1, then worker 2, and so on. Only its newest lease is alive.
type source struct {
	sync.Mutex
	cutOff   bool
	worker   int64
	calls    int
	released []int64
}

func (s *source) change(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

func (s *source) Lease(ctx context.Context, _ time.Duration) (string, snowflake.Window, error) {
	var secret string
	s.change(func() { s.worker++; secret = fmt.Sprint(s.worker) })
	window, err := s.Renew(ctx, secret)
	if err != nil {
		secret = ""
	}
	return secret, window, err
}

func (s *source) Renew(_ context.Context, secret string) (snowflake.Window, error) {
	time.Sleep(time.Millisecond) // the round trip, in the test's fake time
	s.Lock()
	defer s.Unlock()
	s.calls++
	switch {
	case s.cutOff:
		return snowflake.Window{}, errCutOff
	case secret != fmt.Sprint(s.worker):
		return snowflake.Window{}, ErrLost
	}
	return snowflake.Window{Worker: s.worker, UntilMS: time.Now().Add(ttl).UnixMilli()}, nil
}

func (s *source) Release(_ context.Context, _ string, lastMS int64) error {
	s.change(func() { s.released = append(s.released, lastMS) })
	return nil
}

func layoutOf(t *testing.T) *snowflake.Layout {
	layout, err := snowflake.ParseLayout("", "1999-01-01", "")
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func withHolder(t *testing.T, skew time.Duration, test func(*testing.T, *Keeper, *source)) {
	synctest.Test(t, func(t *testing.T) {
		s := new(source)
		h := New(layoutOf(t), func() time.Time { return time.Now().Add(skew) }, s, ttl, idle)
		defer h.Close(t.Context())
		test(t, h, s)
	})
}

// nextWorker makes an ID and returns its worker.
func nextWorker(h *Keeper) (int64, error) {
	var id [1]int64
	err := h.Fill(context.Background(), id[:], nil)
	return id[0] >> 12 & 1023, err
}

func expectWorker(t *testing.T, h *Keeper, want int64) {
	t.Helper()
	if worker, err := nextWorker(h); worker != want || err != nil {
		t.Errorf("got worker %d, %v; want %d", worker, err, want)
	}
}

func TestCallersShareTheFirstLease(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, h *Keeper, s *source) {
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { expectWorker(t, h, 1) })
		}
		wg.Wait()
		if s.calls != 1 {
			t.Errorf("%d calls to the cluster", s.calls)
		}
	})
}

func TestGoesOnAloneUntilTheWindowEnds(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, h *Keeper, s *source) {
		expectWorker(t, h, 1)
		time.Sleep(10 * ttl) // only renewals in the background keep the window open
		s.change(func() { s.cutOff = true })
		time.Sleep(ttl / 2)
		expectWorker(t, h, 1)

		time.Sleep(ttl / 2)
		if _, err := nextWorker(h); !errors.Is(err, snowflake.ErrWindowOver) || !errors.Is(err, errCutOff) {
			t.Errorf("past the window: %v", err)
		}
		s.change(func() { s.cutOff = false })
		expectWorker(t, h, 1)
	})
}

func TestReplacesALostLease(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, h *Keeper, s *source) {
		expectWorker(t, h, 1)
		s.change(func() { s.worker++ })
		time.Sleep(ttl / 2)
		expectWorker(t, h, 3)
	})
}

func TestNamesTheSkewOfAFastClock(t *testing.T) {
	withHolder(t, time.Hour, func(t *testing.T, h *Keeper, _ *source) {
		_, err := nextWorker(h)
		if ahead, ok := errors.AsType[*AheadError](err); !ok || ahead.Ahead != time.Hour {
			t.Errorf("got %v", err)
		}
	})
}

func TestCloseReleasesOnceFromTheLastStamp(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, h *Keeper, s *source) {
		expectWorker(t, h, 1)
		stamped := time.Now().UnixMilli()
		time.Sleep(time.Second)
		if err := errors.Join(h.Close(t.Context()), h.Close(t.Context())); err != nil {
			t.Fatal(err)
		}
		if len(s.released) != 1 || s.released[0] != stamped {
			t.Errorf("released at %v, want once at %d", s.released, stamped)
		}
		if _, err := nextWorker(h); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	})
}

func TestGivesUpOnlyAnIdleLease(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, h *Keeper, s *source) {
		var stamped int64
		for range 4 {
			expectWorker(t, h, 1)
			stamped = time.Now().UnixMilli()
			time.Sleep(idle - ttl)
		}
		time.Sleep(2 * ttl)
		s.change(func() { s.calls = 0 })
		time.Sleep(idle)
		s.change(func() {
			if s.calls != 0 || len(s.released) != 1 || s.released[0] != stamped {
				t.Errorf("%d calls while idle; released at %v, want once at %d", s.calls, s.released, stamped)
			}
		})
		expectWorker(t, h, 2)
	})
}

func TestAKeeperNeedsNoGoroutineBetweenRenewals(t *testing.T) {
	withHolder(t, 0, func(t *testing.T, _ *Keeper, s *source) {
		before := runtime.NumGoroutine()
		const keepers = 100
		for range keepers {
			k := New(layoutOf(t), time.Now, s, ttl, idle)
			defer k.Close(t.Context())
			if _, err := k.Refresh(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		synctest.Wait()
		if more := runtime.NumGoroutine() - before; more >= keepers {
			t.Errorf("%d keepers have %d goroutines", keepers, more)
		}
	})
}
