package service_test

import (
	"context"
	"encoding/hex"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/access"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// A budgetRig is a service with one generator of each kind, and a token that has a budget.
type budgetRig struct {
	t *testing.T
	*service.Service
	log    *servicetest.Log
	secret string
}

func withBudget(t *testing.T, perHour int64, test func(*budgetRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &budgetRig{t: t, log: servicetest.NewLog(
			&fsm.PutSequence{Name: "orders", Start: 1, Step: 1, Max: -1},
			&fsm.PutSequence{Name: "small", Start: 1, Step: 1, Max: 20, MaxBlock: 8},
			&fsm.PutSequence{Name: "lost", Start: 1, Step: 1, Max: -1},
			&fsm.PutCodeSpace{Name: "links", Format: fsm.CodeFormat{Alphabet: "base58", Length: 7}},
			&fsm.PutSnowflake{Name: "posts", Definition: fsm.SnowflakeDefinition{Bits: usualBits, TickMS: 1, MaxTTLMS: 60_000}},
		)}
		r.log.Around = func(_ context.Context, cmd fsm.Command) error {
			if grant, ok := cmd.(*fsm.Grant); ok && grant.Name == "lost" {
				return problem.New(problem.OutcomeUnknown, "the leader was lost")
			}
			return r.log.Apply(cmd)
		}
		r.Service = r.log.Serve(t, service.Config{AdminTokens: []string{"admin"}})
		r.secret = r.setBudget(perHour)
		test(r)
	})
}

func (r *budgetRig) setBudget(perHour int64) (secret string) {
	operator := testkit.Must(testkit.Must(r.Authenticate(r.t.Context(), "admin"))(r.t).Operator())(r.t)
	created, _, err := operator.PutToken(r.t.Context(),
		service.TokenDefinition{TokenName: service.TokenName{Name: "shop"}, Role: fsm.RoleIssue, IDsPerHour: &perHour})
	secret = created.Secret
	if err != nil {
		r.t.Fatal(err)
	}
	return secret
}

func (r *budgetRig) issuer(name string) service.Issuer {
	return testkit.Must(testkit.Must(r.Authenticate(r.t.Context(), r.secret))(r.t).Issuer(name))(r.t)
}

// block asks for a block, and expects the refusal with this code, or with "" none.
func (r *budgetRig) block(name string, request service.BlockRequest, want problem.Code) (block fsm.Block, retryAfter time.Duration) {
	r.t.Helper()
	block, _, err := r.issuer(name).Block(r.t.Context(), request)
	if err == nil && want == "" {
		return block, 0
	}
	if !problem.Is(err, want) {
		r.t.Fatalf("%+v of %s: got %v, want %q", request, name, err, want)
	}
	return block, problem.From(err).RetryAfter
}

// hasLeft empties the bucket, which must hold exactly count.
func (r *budgetRig) hasLeft(count int64) {
	r.t.Helper()
	r.block("orders", service.BlockRequest{Size: count}, "")
	r.block("orders", service.BlockRequest{Size: 1}, problem.OverBudget)
}

func TestEveryKindCountsAgainstTheBudget(t *testing.T) {
	withBudget(t, 100, func(r *budgetRig) {
		ctx := r.t.Context()
		takes := map[string]func() error{
			"IDs":        func() error { _, err := r.issuer("orders").IDs(ctx, 2, nil); return err },
			"codes":      func() error { _, err := r.issuer("links").Codes(ctx, 4, nil); return err },
			"snowflakes": func() error { _, err := r.issuer("posts").SnowflakeIDs(ctx, 16, nil); return err },
			"an alias":   func() error { _, _, err := r.issuer("links").ClaimAlias(ctx, "sale", ""); return err },
		}
		for what, take := range takes {
			if err := take(); err != nil {
				r.t.Fatalf("%s: %v", what, err)
			}
		}
		r.block("small", service.BlockRequest{}, "") // its max_block makes the default 8
		r.hasLeft(100 - 2 - 4 - 16 - 1 - 8)
		for what, take := range takes {
			if err := take(); !problem.Is(err, problem.OverBudget) {
				r.t.Errorf("%s from an empty bucket: %v", what, err)
			}
		}
		if taken := r.TakenByToken(); len(taken) != 1 || taken["shop"] != 100 {
			r.t.Errorf("taken: %v", taken)
		}
	})
}

func TestABucketFillsInAnHourAndNoFurther(t *testing.T) {
	withBudget(t, 3600, func(r *budgetRig) {
		r.hasLeft(3600)
		if _, wait := r.block("orders", service.BlockRequest{Size: 225}, problem.OverBudget); wait != 225*time.Second {
			r.t.Errorf("told to wait %v", wait)
		}
		time.Sleep(225 * time.Second)
		r.hasLeft(225)
		time.Sleep(90 * time.Minute)
		r.block("orders", service.BlockRequest{Size: 3601}, problem.OverBudget)
		r.hasLeft(3600)
	})
}

func TestOnlyWhatMayHaveBeenIssuedIsCharged(t *testing.T) {
	withBudget(t, 100, func(r *budgetRig) {
		r.block("small", service.BlockRequest{Size: 9}, problem.Invalid)
		r.block("none", service.BlockRequest{Size: 9}, problem.NotFound)
		r.block("lost", service.BlockRequest{Size: 30}, problem.OutcomeUnknown)
		r.block("orders", service.BlockRequest{Size: 10, Key: "k"}, "")
		r.block("orders", service.BlockRequest{Size: 10, Key: "k"}, "")
		r.hasLeft(60)
	})
}

func TestAKeyIsReplayedFromAnEmptyBucket(t *testing.T) {
	withBudget(t, 11, func(r *budgetRig) {
		keyed := service.BlockRequest{Size: 10, Key: "k"}
		first, _ := r.block("orders", keyed, "")
		for _, wantReplay := range []bool{false, true} {
			if _, replayed, err := r.issuer("links").ClaimAlias(r.t.Context(), "sale", "k"); err != nil || replayed != wantReplay {
				r.t.Errorf("the alias: replayed %t, %v", replayed, err)
			}
		}
		if again, _ := r.block("orders", keyed, ""); again != first {
			r.t.Errorf("%v, then %v", first, again)
		}
		r.block("orders", service.BlockRequest{Size: 9, Key: "k"}, problem.KeyMismatch)
		r.block("orders", service.BlockRequest{Size: 10, Key: "new"}, problem.OverBudget)
		if _, _, err := r.issuer("links").ClaimAlias(r.t.Context(), "other", "new"); !problem.Is(err, problem.OverBudget) {
			r.t.Errorf("a new alias: %v", err)
		}
	})
}

func TestAChangedBudgetKeepsWhatWasSpent(t *testing.T) {
	withBudget(t, 100, func(r *budgetRig) {
		r.hasLeft(100)
		if secret := r.setBudget(1000); secret != "" {
			r.t.Error("a change returned a secret")
		}
		r.hasLeft(900)
		r.setBudget(10)
		time.Sleep(30 * time.Minute)
		r.hasLeft(5)
		r.setBudget(0)
		r.block("orders", service.BlockRequest{Size: 1_000_000}, "")
	})
}

func TestANewSecretBringsNoNewBudget(t *testing.T) {
	withBudget(t, 100, func(r *budgetRig) {
		r.hasLeft(100)
		operator := testkit.Must(testkit.Must(r.Authenticate(r.t.Context(), "admin"))(r.t).Operator())(r.t)
		secret, sum := access.NewSecret()
		_, _, err := operator.PutToken(r.t.Context(), service.TokenDefinition{
			TokenName: service.TokenName{Name: "shop"}, Role: fsm.RoleIssue, SHA256: []string{hex.EncodeToString(sum[:])},
		})
		if err != nil {
			r.t.Fatal(err)
		}
		r.secret = secret
		r.block("orders", service.BlockRequest{Size: 1}, problem.OverBudget)
	})
}
