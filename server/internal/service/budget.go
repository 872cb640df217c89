package service

import (
	"context"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/auth"
)

// maxAccounts is twice the tokens that a cluster can have, so that dropping the
// accounts of revoked ones always makes room.
const maxAccounts = 20_000

// accounts holds what this node knows of each token that it has seen.
type accounts struct {
	mu     sync.RWMutex
	byHash map[fsm.TokenHash]*account
	opened uint64

	anonymous account // of all callers, if no tokens are checked
}

// An account is what one token has taken at this node. A restart forgets it.
type account struct {
	number uint64
	name   string
	taken  atomic.Uint64

	mu      sync.Mutex
	spent   float64 // what the token's bucket lacked, at the time spentAt
	spentAt time.Time
}

func (a *accounts) of(token auth.Caller, log Log) *account {
	if token.Name == "" {
		return &a.anonymous
	}
	a.mu.RLock()
	found := a.byHash[token.Hash]
	a.mu.RUnlock()
	if found != nil {
		return found
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.byHash) >= maxAccounts {
		maps.DeleteFunc(a.byHash, func(hash fsm.TokenHash, account *account) bool {
			_, exists, _ := log.State().Token(hash)
			return !exists && account.name != auth.AdminName
		})
	}
	if a.byHash[token.Hash] == nil {
		a.opened++
		a.byHash[token.Hash] = &account{number: a.opened, name: token.Name}
	}
	return a.byHash[token.Hash]
}

// TakenByToken returns how many IDs and codes the tokens of each name have taken at this node.
func (s *Service) TakenByToken() map[string]uint64 {
	s.accounts.mu.RLock()
	defer s.accounts.mu.RUnlock()
	taken := map[string]uint64{}
	for _, account := range s.accounts.byHash {
		if count := account.taken.Load(); count > 0 {
			taken[account.name] += count
		}
	}
	return taken
}

// A payer takes IDs out of a token's bucket, which holds perHour of them and
// fills again in an hour. With a perHour of 0 there is no budget.
type payer struct {
	*account
	perHour int64
}

// reserve takes count IDs out of the bucket before they are issued, so that
// requests which overlap cannot overdraw it. After a success, call settle.
func (p payer) reserve(count int64) error {
	if p.perHour == 0 {
		return nil
	}
	if count > p.perHour {
		return overBudget(time.Hour, "the token %q may take %d IDs an hour, so it can never take %d at once; ask for fewer, or raise its ids_per_hour", p.name, p.perHour, count)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, size := time.Now(), float64(p.perHour)
	// A budget that was lowered below what is spent starts empty, and not in debt.
	p.spent, p.spentAt = max(min(p.spent, size)-now.Sub(p.spentAt).Hours()*size, 0), now
	if lacking := p.spent + float64(count) - size; lacking > 0 {
		wait := time.Duration(math.Ceil(lacking*time.Hour.Seconds()/size)) * time.Second
		return overBudget(wait, "the token %q has too little left of its %d IDs an hour; try again in %v, or raise its ids_per_hour", p.name, p.perHour, wait)
	}
	p.spent += float64(count)
	return nil
}

func overBudget(retryAfter time.Duration, format string, args ...any) error {
	refusal := problem.From(problem.New(problem.OverBudget, format, args...))
	refusal.RetryAfter = retryAfter
	return refusal
}

// settle ends a reservation. A refused request costs nothing. One of unknown
// outcome costs all that it reserved, or hanging up would burn IDs for free.
func (p payer) settle(reserved, issued int64, err error) {
	if problem.Is(err, problem.OutcomeUnknown) {
		issued = reserved
	} else if err != nil {
		issued = 0
	}
	if p.name != "" {
		p.taken.Add(uint64(issued))
	}
	if p.perHour > 0 && issued != reserved {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.spent = max(p.spent+float64(issued-reserved), 0)
	}
}

// reserveBlock reserves what a grant is expected to take, and returns how much that is.
func (i Issuer) reserveBlock(ctx context.Context, grant *fsm.Grant) (size int64, err error) {
	switch {
	case grant.Size > 0:
		return grant.Size, i.payer.reserve(grant.Size)
	case grant.Partition != "":
		return 1, i.payer.reserve(1)
	case i.payer.reserve(defaultBlockSize) == nil:
		return defaultBlockSize, nil
	}
	// The sequence's max_block or its ledger may make the default smaller.
	info, err := Reader{i.generator}.Sequence(ctx, "")
	if err != nil {
		return 0, err
	}
	size = info.DefaultSize(i.s.config.Log.Format())
	return size, i.payer.reserve(size)
}

// reserveAlias reserves one code. A claim with a key needs none if its alias is used
// already: it can only be replayed or refused.
func (i Issuer) reserveAlias(ctx context.Context, alias, key string) (count int64, err error) {
	refusal := i.payer.reserve(1)
	if refusal == nil || key == "" {
		return 1, refusal
	}
	if status, err := i.LookUpCode(ctx, alias); err != nil || status.Used {
		return 0, err
	}
	return 0, refusal
}
