package fair

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

// fill takes slots for a tenant, going round so many of its parties, until all are refused.
func fill(p *Pool, tenant uint64, parties int) (slots []Slot) {
	for before := -1; len(slots) > before; {
		before = len(slots)
		for i := range parties {
			if slot, ok := p.Take(context.Background(), tenant, strconv.Itoa(i)); ok {
				slots = append(slots, slot)
			}
		}
	}
	return slots
}

func TestNobodyTakesEverySlot(t *testing.T) {
	for _, c := range []struct {
		parties, want int
		roomForItsOwn bool
	}{{1, 10 + 400, true}, {16, 10 + 600, true}, {5000, 10 + 700, false}} {
		p := &Pool{Open: 10, Shared: 800}
		slots := fill(p, 1, c.parties)
		own, roomForItsOwn := p.Take(t.Context(), 1, "quiet")
		other, roomForOthers := p.Take(t.Context(), 2, "0")
		if len(slots) != c.want || roomForItsOwn != c.roomForItsOwn || !roomForOthers {
			t.Errorf("%d parties took %d slots, want %d; room for the tenant's next party: %t; for another tenant: %t",
				c.parties, len(slots), c.want, roomForItsOwn, roomForOthers)
		}
		for _, slot := range append(slots, own, other) {
			slot.Release()
		}
		if p.open.Load() != 0 || p.shared != 0 || len(p.byParty)+len(p.byTenant) != 0 {
			t.Errorf("after every release, the pool is not empty: %+v", p)
		}
	}
}

func TestWaitersAreServedInTurnAndAQuietPartyPassesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := &Pool{Shared: 8, Patience: 4500 * time.Millisecond}, time.Now()
		served := make([]time.Duration, 22)
		for i := range served {
			go func() {
				served[i] = -1
				if slot, ok := p.Take(t.Context(), 1, "busy"); ok {
					served[i] = time.Since(began) / time.Second
					time.Sleep(time.Second)
					slot.Release()
				}
			}()
			synctest.Wait()
		}
		quiet, ok := p.Take(t.Context(), 1, "quiet")
		if !ok || time.Since(began) > 0 {
			t.Errorf("the quiet party waited %v, and was served: %t", time.Since(began), ok)
		}
		quiet.Release()

		time.Sleep(time.Minute)
		synctest.Wait()
		if want := []time.Duration{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, -1, -1}; !slices.Equal(served, want) {
			t.Errorf("served in the seconds %d, want %d", served, want)
		}
		if p.shared != 0 || len(p.waiters) != 0 {
			t.Errorf("%d slots and %d waiters are left", p.shared, len(p.waiters))
		}
	})
}

func TestTakingAllocatesNothing(t *testing.T) {
	for _, p := range []*Pool{{Open: 1}, {Shared: 8}} {
		if allocations := testing.AllocsPerRun(100, func() {
			slot, _ := p.Take(t.Context(), 1, "orders")
			slot.Release()
		}); allocations > 0 {
			t.Errorf("%v allocations with %d open slots", allocations, p.Open)
		}
	}
}

func TestAQuietTenantWaitsForOneSlotAndNotForTheQueuesOfOthers(t *testing.T) {
	const hold = 900 * time.Millisecond
	for tenants := range uint64(7) {
		synctest.Test(t, func(t *testing.T) {
			p := &Pool{Shared: 8, Patience: 2 * time.Second}
			for i := range uint64(1000) {
				go func() {
					if slot, ok := p.Take(t.Context(), i%(tenants+1), strconv.FormatUint(i, 10)); ok {
						time.Sleep(hold)
						slot.Release()
					}
				}()
			}
			time.Sleep(time.Second)
			began := time.Now()
			if _, ok := p.Take(t.Context(), 99, "quiet"); !ok || time.Since(began) > hold {
				t.Errorf("beside %d busy tenants, a quiet one waited %v, and was served: %t", tenants+1, time.Since(began), ok)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAnOpenSlotGoesToWhoeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := &Pool{Open: 1, Shared: 8, Patience: 5 * time.Second}, time.Now()
		open, _ := p.Take(t.Context(), 1, "busy")
		for range 4 {
			p.Take(t.Context(), 1, "busy")
		}
		time.AfterFunc(time.Second, open.Release)
		slot, ok := p.Take(t.Context(), 1, "busy")
		if !ok || time.Since(began) != time.Second {
			t.Errorf("it waited %v, and was served: %t", time.Since(began), ok)
		}
		if slot.Release(); p.open.Load() != 0 || p.shared != 4 {
			t.Errorf("%d open and %d shared slots are taken, want 0 and 4", p.open.Load(), p.shared)
		}
	})
}
