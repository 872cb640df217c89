package access

import (
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/internal/problem"
)

// maxAccounts is twice the tokens that a cluster can have, so that dropping the
// accounts of revoked ones always makes room.
const maxAccounts = 20_000

// accounts holds what this node knows of each token that it has seen. They go by name, so that a new secret brings no new budget.
type accounts struct {
	mu     sync.RWMutex
	byName map[string]*account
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

func (a *accounts) of(name string, node Node) *account {
	a.mu.RLock()
	found := a.byName[name]
	a.mu.RUnlock()
	if found != nil {
		return found
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.byName) >= maxAccounts {
		maps.DeleteFunc(a.byName, func(name string, _ *account) bool {
			_, exists := node.State().TokenNamed(name)
			return !exists && name != adminName
		})
	}
	if a.byName[name] == nil {
		a.opened++
		a.byName[name] = &account{number: a.opened, name: name}
	}
	return a.byName[name]
}

// TakenByToken returns how many IDs and codes the tokens of each name have taken at this node.
func (g *Gate) TakenByToken() map[string]uint64 {
	g.accounts.mu.RLock()
	defer g.accounts.mu.RUnlock()
	taken := map[string]uint64{}
	for _, account := range g.accounts.byName {
		if count := account.taken.Load(); count > 0 {
			taken[account.name] = count
		}
	}
	return taken
}

// A token with a budget has a bucket, which holds an hour's IDs and fills again in an hour.

// Reserve takes count IDs out of the bucket before they are issued, so that
// requests which overlap cannot overdraw it. After a success, call Settle.
func (c Caller) Reserve(count int64) error {
	a, perHour := c.account, c.token.IDsPerHour
	if perHour == 0 {
		return nil
	}
	if count > perHour {
		return overBudget(time.Hour,
			"the token %q may take %d IDs an hour, so it can never take %d at once; ask for fewer, or raise its ids_per_hour",
			a.name, perHour, count)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	now, size := time.Now(), float64(perHour)
	// A budget that was lowered below what is spent starts empty, and not in debt.
	a.spent, a.spentAt = max(min(a.spent, size)-now.Sub(a.spentAt).Hours()*size, 0), now
	if lacking := a.spent + float64(count) - size; lacking > 0 {
		wait := time.Duration(math.Ceil(lacking*time.Hour.Seconds()/size)) * time.Second
		return overBudget(wait,
			"the token %q has too little left of its %d IDs an hour; try again in %v, or raise its ids_per_hour", a.name, perHour, wait)
	}
	a.spent += float64(count)
	return nil
}

func overBudget(retryAfter time.Duration, format string, args ...any) error {
	refusal := problem.From(problem.New(problem.OverBudget, format, args...))
	refusal.RetryAfter = retryAfter
	return refusal
}

// Settle ends a reservation. A refused request costs nothing. One of unknown
// outcome costs all that it reserved, or hanging up would burn IDs for free.
func (c Caller) Settle(reserved, issued int64, err error) {
	a, perHour := c.account, c.token.IDsPerHour
	if problem.Is(err, problem.OutcomeUnknown) {
		issued = reserved
	} else if err != nil {
		issued = 0
	}
	if a.name != "" {
		a.taken.Add(uint64(issued))
	}
	if perHour > 0 && issued != reserved {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.spent = max(a.spent+float64(issued-reserved), 0)
	}
}
