package service_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestAMalformedDefinitionIsNotProposed(t *testing.T) {
	log, ctx := servicetest.NewLog(), t.Context()
	caller := testkit.Must(log.Serve(t, service.Config{}).Authenticate(ctx, ""))(t)
	admin, operator := testkit.Must(caller.Admin("s"))(t), testkit.Must(caller.Operator())(t)
	long := strings.Repeat("a", 1000)
	refused := func(_ any, _ any, err error) {
		t.Helper()
		if !problem.Is(err, problem.Invalid) || log.State().Index() > 0 {
			t.Errorf("got %v, and the log has %d entries", err, log.State().Index())
		}
	}
	refused(admin.DefineCodeSpace(ctx, service.CodeSpaceDefinition{BlockedWords: []string{long}}))
	refused(admin.DefineCodeSpace(ctx, service.CodeSpaceDefinition{Characters: long}))
	refused(admin.DefineSequence(ctx, service.SequenceDefinition{Max: new(int64(0))}))
	refused(admin.DefineSnowflake(ctx, service.SnowflakeDefinition{Workers: service.Workers{Count: 5000}}))
	refused(operator.PutToken(ctx, service.TokenDefinition{TokenName: service.TokenName{Name: "shop"}, Role: fsm.RoleIssue, Prefix: long}))
}

// sonyflake returns the issuer of a snowflake that makes 25,600 IDs a second.
func sonyflake(t *testing.T, ttl time.Duration) (service.Issuer, *servicetest.Log) {
	log := servicetest.NewLog(&fsm.PutSnowflake{Name: "s", Definition: fsm.SnowflakeDefinition{
		Bits: "time:39,sequence:8,worker:16", TickMS: 10, MaxTTLMS: ttl.Milliseconds(),
	}})
	// A generator polls the clock through the end of a tick, and a test's clock would stand still for that.
	issuer, _ := issuerOn(t, log, service.Config{Now: func() time.Time {
		return time.Now().Add(2 * time.Millisecond).Truncate(10 * time.Millisecond)
	}})
	return issuer, log
}

func TestAsManyCallersAsFitGetTheirSnowflakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, _ := sonyflake(t, time.Minute)
		var served, refusedAtOnce atomic.Int64
		var callers sync.WaitGroup
		began := time.Now()
		for range 20 {
			callers.Go(func() {
				if _, err := issuer.SnowflakeIDs(t.Context(), 10_000, nil); err == nil {
					served.Add(1)
				} else if problem.Is(err, problem.Overloaded) && time.Since(began) == 0 {
					refusedAtOnce.Add(1)
				}
			})
		}
		if callers.Wait(); served.Load() != 12 || refusedAtOnce.Load() != 8 {
			t.Errorf("%d were served and %d refused at once, want 12 and 8", served.Load(), refusedAtOnce.Load())
		}
	})
}

func TestANodeGivesUpALeaseThatItDoesNotUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, log := sonyflake(t, time.Second)
		before := testkit.Must(issuer.SnowflakeIDs(t.Context(), 1, nil))(t)
		time.Sleep(5 * time.Second)
		index := log.State().Index()
		time.Sleep(time.Minute) // of synctest's clock, so all that is due has run
		if log.State().Index() != index {
			t.Errorf("%d log entries in an idle minute", log.State().Index()-index)
		}
		if after := testkit.Must(issuer.SnowflakeIDs(t.Context(), 1, nil))(t); after[0] <= before[0] {
			t.Errorf("%d after %d", after, before)
		}
	})
}

func TestCallersThatWaitForIDsAreServedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := servicetest.NewLog(&fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1})
		log.Around = func(_ context.Context, cmd fsm.Command) error {
			time.Sleep(time.Millisecond)
			return log.Apply(cmd)
		}
		issuer, _ := issuerOn(t, log, service.Config{})
		var callers sync.WaitGroup
		next := int64(1)
		for _, count := range []int64{1, 5000, 1, 1, 300, 1} {
			want := next
			callers.Go(func() {
				if ids := takeIDs(t, issuer, count); len(ids) > 0 && ids[0] != want {
					t.Errorf("the caller of %d got them from %d on, want %d", count, ids[0], want)
				}
			})
			next += count
			synctest.Wait()
		}
		callers.Wait()
		time.Sleep(time.Second) // for the refill ahead of need
	})
}
