// Package access decides who a request comes from, what it may do, and how much of
// the node it may take: tokens, budgets, slots and the audit log. Start at [Gate.Authenticate].
package access

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

// Node is what a Gate needs of the cluster.
type Node interface {
	Do(context.Context, fsm.Command) error
	State() *fsm.State
}

// Config is what a Gate works with.
type Config struct {
	Node   Node
	Now    func() time.Time
	Logger *slog.Logger // gets the audit lines
	// AdminTokens turn on the checking of tokens, unless there are none.
	AdminTokens []string
}

// A Gate is safe for concurrent use.
type Gate struct {
	config   Config
	guard    *guard // nil if no tokens are checked
	stop     context.CancelFunc
	watching sync.WaitGroup

	supplies [resourceCount]supply
	accounts accounts
	denials  denials
}

// New returns a Gate, which the caller must close.
func New(config Config) *Gate {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gate{config: config, stop: stop, supplies: newSupplies()}
	g.accounts.byName = map[string]*account{}
	if len(config.AdminTokens) > 0 {
		g.guard = newGuard(config.Node, config.AdminTokens, &g.supplies[tokenQuestions])
		g.watching.Go(func() { g.guard.watch(ctx) })
	}
	return g
}

// Close ends the Gate's questions to the leader.
func (g *Gate) Close() {
	g.stop()
	g.watching.Wait()
}

// ChecksTokens reports whether the node has an admin token.
func (g *Gate) ChecksTokens() bool { return g.guard != nil }

// Stranger returns a caller who has shown no token. It has no rights, but can take slots.
func (g *Gate) Stranger() Caller { return Caller{gate: g, account: &g.accounts.anonymous} }

// Authenticate returns the caller whose token this is. On a node that checks no tokens,
// everyone is an admin. A caller that comes with an error has no rights, but can be audited.
func (g *Gate) Authenticate(ctx context.Context, secret string) (Caller, error) {
	caller := g.Stranger()
	if g.guard == nil {
		caller.token.Role = fsm.RoleAdmin
		return caller, nil
	}
	token, err := g.guard.check(ctx, secret)
	if err != nil {
		return caller, err
	}
	caller.token, caller.account = token, g.accounts.of(token.Name, g.config.Node)
	if token.ExpiresMS != 0 && g.config.Now().UnixMilli() >= token.ExpiresMS {
		caller.token.Role = ""
		return caller, problem.New(problem.Unauthorized, "the token expired at %s; an admin can extend it with `ticketd token update`",
			time.UnixMilli(token.ExpiresMS).UTC().Format(time.RFC3339))
	}
	return caller, nil
}
