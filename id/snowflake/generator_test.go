package snowflake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/id/snowflake"
)

const epochMS = 1700000000000

// script is a clock that gives each reading once, in milliseconds after the
// epoch, and then stays at the last.
type script []int64

func (s *script) now() time.Time {
	ms := (*s)[0]
	if len(*s) > 1 {
		*s = (*s)[1:]
	}
	return time.UnixMilli(epochMS + ms)
}

func window(worker, from, until int64) snowflake.Window {
	return snowflake.Window{Worker: worker, FromMS: epochMS + from, UntilMS: epochMS + until}
}

func generator(t *testing.T, list, tick string, w snowflake.Window, clock ...int64) *snowflake.Generator {
	t.Helper()
	g := snowflake.NewGenerator(parse(t, list, fmt.Sprint(epochMS), tick), (*script)(&clock).now)
	if err := g.Use(w); err != nil {
		t.Fatal(err)
	}
	return g
}

func expect(t *testing.T, g *snowflake.Generator, want ...int64) {
	t.Helper()
	for _, w := range want {
		if id, err := g.Next(t.Context(), nil); id != w || err != nil {
			t.Fatalf("Next = %d, %v; want %d", id, err, w)
		}
	}
}

func expectError(t *testing.T, g *snowflake.Generator, want error) {
	t.Helper()
	if id, err := g.Next(t.Context(), nil); !errors.Is(err, want) {
		t.Fatalf("Next = %d, %v; want %v", id, err, want)
	}
}

// tiny has two workers and two IDs a tick.
const tiny = "time:20,worker:1,sequence:1"

func tinyID(tick, worker, sequence int64) int64 { return tick<<2 | worker<<1 | sequence }

func TestKnownIDs(t *testing.T) {
	expect(t, generator(t, "", "", window(1, 0, 9000), 5000, 5000, 5001), 20971524096, 20971524097, 20975718402)
	expect(t, generator(t, "", "", window(2, 0, 9000), 5000), 20971528192)
}

func TestSmallStepBackRepeatsNothing(t *testing.T) {
	g := generator(t, tiny, "", window(0, 0, 9000), 100, 95, 100, 96, 100, 101)
	expect(t, g, tinyID(100, 0, 0), tinyID(100, 0, 1), tinyID(101, 0, 0))
}

func TestLargeStepBackIsRefusedAndResetsNothing(t *testing.T) {
	g := generator(t, tiny, "", window(0, 0, 9000), 8000, 1000, 8000)
	expect(t, g, tinyID(8000, 0, 0))
	_, err := g.Next(t.Context(), nil)
	if behind, ok := errors.AsType[*snowflake.ClockError](err); !ok || behind.Behind != 7*time.Second {
		t.Fatalf("got %v, want a clock 7s behind", err)
	}
	expect(t, g, tinyID(8000, 0, 1))
}

func TestStampsOnlyWholeTicksOfItsWindow(t *testing.T) {
	g := generator(t, tiny, "10ms", window(1, 101, 139), 50, 129, 130)
	expect(t, g, tinyID(11, 1, 0), tinyID(12, 1, 0))
	expectError(t, g, snowflake.ErrWindowOver)
}

func TestRenewalKeepsTheSequenceAndANewWorkerKeepsTheOrder(t *testing.T) {
	g := generator(t, tiny, "", window(1, 0, 200), 100, 100, 101, 101, 102)
	expect(t, g, tinyID(100, 1, 0))
	if err := g.Use(window(1, 0, 300)); err != nil {
		t.Fatal(err)
	}
	expect(t, g, tinyID(100, 1, 1), tinyID(101, 1, 0))
	if err := g.Use(window(0, 0, 300)); err != nil {
		t.Fatal(err)
	}
	expect(t, g, tinyID(102, 0, 0))
}

func TestStopReportsTheLastStamp(t *testing.T) {
	g := generator(t, tiny, "", window(0, 0, 200), 150, 120)
	expect(t, g, tinyID(150, 0, 0), tinyID(150, 0, 1))
	if last := g.Stop(); last != epochMS+150 {
		t.Errorf("Stop = %d", last)
	}
	expectError(t, g, snowflake.ErrWindowOver)
}

func TestIDsStayPositiveAtBothEnds(t *testing.T) {
	g := generator(t, "time:12,worker:12,sequence:40", "", window(0, 0, 9000), 0, 1, 2047, 2048)
	expect(t, g, 1<<52, 2047<<52|1)
	expectError(t, g, snowflake.ErrExpired)
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tick := range []string{"1ms", "1m"} {
		g := generator(t, tiny, tick, window(0, 0, 1e6), 60_000)
		if err := g.Fill(ctx, make([]int64, 3), nil); !errors.Is(err, context.Canceled) {
			t.Errorf("tick %s: got %v", tick, err)
		}
	}
}

// evenly fails unless every remainder comes equally often.
func evenly(t *testing.T, ids []int64, shards int64) {
	t.Helper()
	counts := make([]int, shards)
	for _, id := range ids {
		counts[id%shards]++
	}
	if slices.Min(counts) != slices.Max(counts) {
		t.Errorf("%d shards got from %d to %d IDs", shards, slices.Min(counts), slices.Max(counts))
	}
}

func TestTheLowBitsAreEvenAtAnyRate(t *testing.T) {
	for _, perTick := range []int{1, 2, 7, 100, 2048} {
		var clock []int64
		for i := range 4096 {
			clock = append(clock, int64(1+i/perTick))
		}
		g := generator(t, "", "", window(1, 0, 9000), clock...)
		ids := make([]int64, len(clock))
		for i := range ids {
			if err := g.Fill(t.Context(), ids[i:i+1], nil); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.IsSorted(ids) {
			t.Errorf("at %d a tick, the IDs do not rise", perTick)
		}
		evenly(t, ids, 1024)
	}
}

func TestProcessesThatMakeOneIDEachSpreadTheirLowBits(t *testing.T) {
	ids := make([]int64, 1024)
	for i := range ids {
		start := int64(1 + 3*i)
		if err := generator(t, "", "", window(1, start, 9000), start).Fill(t.Context(), ids[i:i+1], nil); err != nil {
			t.Fatal(err)
		}
	}
	evenly(t, ids, 1024)
}

func TestABusyGeneratorHasEveryNumberOfATick(t *testing.T) {
	// The clock stops at its last reading, and the context has ended, so a call that had to wait would fail.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g := generator(t, "", "", window(1, 0, 9000), 1, 2, 3)
	for _, count := range slices.Concat([]int{5, 4096}, slices.Repeat([]int{1}, 4096)) {
		if err := g.Fill(ctx, make([]int64, count), nil); err != nil {
			t.Fatal(err)
		}
	}
}

func realTime(t *testing.T, list string) *snowflake.Generator {
	t.Helper()
	g := snowflake.NewGenerator(parse(t, list, "", ""), time.Now)
	if err := g.Use(snowflake.Window{Worker: 1, UntilMS: time.Now().Add(time.Hour).UnixMilli()}); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestConcurrentCallersShareNoID(t *testing.T) {
	g := realTime(t, "sonyflake")
	ids := make([]int64, 2000)
	var wg sync.WaitGroup
	for part := range slices.Chunk(ids, 500) {
		wg.Go(func() {
			if err := g.Fill(t.Context(), part, nil); err != nil || !slices.IsSorted(part) {
				t.Errorf("sorted: %v, error: %v", slices.IsSorted(part), err)
			}
		})
	}
	wg.Wait()
	slices.Sort(ids)
	if n := len(slices.Compact(ids)); n != 2000 {
		t.Errorf("%d distinct IDs of 2000", n)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	g := realTime(t, "twitter")
	ctx := t.Context()
	allocs := testing.AllocsPerRun(1000, func() {
		if _, err := g.Next(ctx, fields{"datacenter": 3}); err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func ExampleLayout_Decode() {
	layout, _ := snowflake.ParseLayout("discord", "", "")
	at, fields, _ := layout.Decode(175928847299117063)
	fmt.Println(at, fields)
	// Output: 2016-04-30 11:18:25.796 +0000 UTC map[process:0 sequence:7 worker:1]
}
