package tests

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/client"
)

func draw(t testing.TB, counter *client.Counter, n int) []int64 {
	t.Helper()
	ids := make([]int64, n)
	for i := range ids {
		var err error
		if ids[i], err = counter.Next(t.Context()); err != nil {
			t.Errorf("draw %d of %d: %v", i+1, n, err)
			break
		}
	}
	return ids
}

// drain draws until the first error.
func drain(t *testing.T, counter *client.Counter) (ids []int64, err error) {
	t.Helper()
	for range 1_000_000 {
		id, err := counter.Next(t.Context())
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	t.Fatal("the counter never failed")
	return nil, nil
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestCounterHandsOutEveryIDOnceAndInOrder(t *testing.T) {
	for _, maxBlock := range []int64{1, 2, 7, 10_000_000} {
		fake, c := newFakeSequence(t)
		fake.next, fake.step, fake.maxBlock = 0, 3, maxBlock
		counter := c.Counter("orders")
		drawn := make([][]int64, 8)
		var wg sync.WaitGroup
		for i := range drawn {
			wg.Go(func() { drawn[i] = draw(t, counter, int(min(20*maxBlock, 20_000))) })
		}
		wg.Wait()
		for _, ids := range drawn {
			if !slices.IsSorted(ids) {
				t.Errorf("max_block %d: one caller's IDs do not rise", maxBlock)
			}
		}
		for i, id := range slices.Sorted(slices.Values(slices.Concat(drawn...))) {
			if id != int64(3*i) {
				t.Fatalf("max_block %d: ID number %d is %d, want %d", maxBlock, i, id, 3*i)
			}
		}
	}
}

func TestCounterAsksBeforeItRunsDry(t *testing.T) {
	fake, c := newFakeSequence(t)
	counter := c.Counter("orders")
	draw(t, counter, 8)
	if sizes := fake.sizes(); !slices.Equal(sizes, []int64{16}) {
		t.Fatalf("after half a block it has asked for %v", sizes)
	}
	fake.edit(func() { fake.gate = make(chan struct{}) })
	draw(t, counter, 1)
	waitFor(t, "the second request", func() bool { return len(fake.sizes()) == 2 })
	if ids := draw(t, counter, 7); ids[6] != 16 { // while that request hangs
		t.Errorf("got %v", ids)
	}
}

func TestCounterGrowsItsBlocks(t *testing.T) {
	fake, c := newFakeSequence(t)
	draw(t, c.Counter("orders"), 200_000)
	if sizes := fake.sizes(); len(sizes) > 12 {
		t.Errorf("200,000 IDs took blocks of %v", sizes)
	}
}

func TestCounterDoesNotAllocate(t *testing.T) {
	_, c := newFakeSequence(t)
	counter := c.Counter("orders")
	draw(t, counter, 100_000)
	ctx := t.Context()
	if allocs := testing.AllocsPerRun(10_000, func() { _, _ = counter.Next(ctx) }); allocs != 0 {
		t.Errorf("Next allocates %v times", allocs)
	}
}

func TestCounterStopsForGoodWhenTheSequenceGoesBack(t *testing.T) {
	for _, next := range []int64{1, 16} { // to the start, and by one ID
		fake, c := newFakeSequence(t)
		counter := c.Counter("orders")
		draw(t, counter, 1)
		fake.edit(func() { fake.next = next })
		ids, err := drain(t, counter)
		if !errors.Is(err, client.ErrWentBack) || len(ids) > 15 {
			t.Fatalf("back to %d: got %v, then %v", next, ids, err)
		}
		fake.edit(func() { fake.next = 1_000_000 })
		if id, err := counter.Next(t.Context()); !errors.Is(err, client.ErrWentBack) {
			t.Errorf("back to %d: a later call got %d, %v", next, id, err)
		}
	}
}

func TestCounterTakesASmallSequenceToItsLastID(t *testing.T) {
	fake, c := newFakeSequence(t)
	fake.max = 10
	draw(t, c.Counter("orders"), 1) // a process that then ends must burn nothing
	c.DropCounter("orders")
	ids, err := drain(t, c.Counter("orders"))
	if !errors.Is(err, client.ErrExhausted) || !slices.Equal(ids, []int64{2, 3, 4, 5, 6, 7, 8, 9, 10}) {
		t.Errorf("got %v, then %v", ids, err)
	}
}

func TestCounterFollowsLimitsThatChange(t *testing.T) {
	fake, c := newFakeSequence(t)
	counter := c.Counter("orders")
	draw(t, counter, 1)
	fake.edit(func() { fake.maxBlock = 5 })
	draw(t, counter, 100)
	fake.edit(func() { fake.next = fake.max - 2 })
	ids, err := drain(t, counter)
	if !errors.Is(err, client.ErrExhausted) || len(ids) < 3 || ids[len(ids)-1] != fake.max {
		t.Errorf("got %v, then %v", ids, err)
	}
}

func TestCounterRecoversFromAFailedRefill(t *testing.T) {
	fake, c := newFakeSequence(t)
	counter := c.Counter("orders")
	draw(t, counter, 1)
	fake.edit(func() { fake.refusal = "retired" })
	if ids, err := drain(t, counter); !errors.Is(err, client.ErrRetired) || len(ids) != 15 {
		t.Fatalf("got %v, then %v", ids, err)
	}
	fake.edit(func() { fake.refusal = "" })
	if ids := draw(t, counter, 1); ids[0] != 17 {
		t.Errorf("it went on at %d", ids[0])
	}
}

func TestOneCallersContextDoesNotEndTheRefill(t *testing.T) {
	fake, c := newFakeSequence(t)
	fake.gate = make(chan struct{})
	counter := c.Counter("orders")
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := counter.Next(ctx)
		failed <- err
	}()
	waitFor(t, "the request", func() bool { return len(fake.sizes()) == 1 })
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	close(fake.gate)
	if ids := draw(t, counter, 1); ids[0] != 1 || len(fake.sizes()) != 1 {
		t.Errorf("got %v after requests for %v", ids, fake.sizes())
	}
}

func TestCloseEndsARefill(t *testing.T) {
	fake, c := newFakeSequence(t, client.WithTimeout(time.Hour))
	fake.gate = make(chan struct{})
	failed := make(chan error)
	go func() {
		_, err := c.Counter("orders").Next(context.Background())
		failed <- err
	}()
	waitFor(t, "the request", func() bool { return len(fake.sizes()) == 1 })
	c.Close()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkNext sets Next, with its refills over HTTP, beside a bare atomic add.
func BenchmarkNext(b *testing.B) {
	var bare atomic.Int64
	_, c := newFakeSequence(b)
	counter, ctx := c.Counter("orders"), b.Context()
	b.Run("alone/atomic", func(b *testing.B) {
		for b.Loop() {
			bare.Add(1)
		}
	})
	b.Run("alone/Next", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := counter.Next(ctx); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("contended/atomic", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				bare.Add(1)
			}
		})
	})
	b.Run("contended/Next", func(b *testing.B) {
		b.ReportAllocs()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, err := counter.Next(ctx); err != nil {
					b.Error(err)
					return
				}
			}
		})
	})
}
