// Package auth decides who a request comes from and what it may do.
package auth

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/fair"
)

// watchInterval is how often a node asks the leader whether its tokens are current.
// It is well below the time for which a revocation waits for a node that lags.
const watchInterval = 200 * time.Millisecond

// recentWord is for how long a leader's answer lets a token use a secret; see [Guard.Confirm].
const recentWord = time.Second

// Node is what a Guard needs of the cluster.
type Node interface {
	Do(context.Context, fsm.Command) error
	State() *fsm.State
}

// A Guard checks tokens. A nil Guard lets everyone in as an admin.
//
// The usual check is a hash and a look-up in the node's own state, so it needs
// no quorum. But that state may be behind, in two ways:
//
//   - It may lack a new token. So only the leader may call a token unknown.
//   - It may hold a revoked one, above all while a restarted node replays its log.
//     So it counts only once it has reached the leader's revision as last heard.
//
// And while the disks may have been rolled back, no replicated token counts at all.
type Guard struct {
	node   Node
	admins []fsm.TokenHash
	heard  atomic.Int64 // the highest revision that a leader has reported; -1 before the first
	// heardAt is when Watch sent the last question that a leader has answered.
	heardAt atomic.Pointer[time.Time]

	questions fair.Pool // to the leader, on behalf of callers
}

// NewGuard returns a Guard that accepts the cluster's tokens and the node's own
// admin tokens. Run its Watch for as long as it is in use.
func NewGuard(node Node, adminTokens []string) *Guard {
	g := &Guard{node: node, questions: fair.Pool{Open: 1024, Shared: 2048}}
	g.heard.Store(-1)
	for _, secret := range adminTokens {
		g.admins = append(g.admins, hash(secret))
	}
	return g
}

// Check returns the caller whose token this is.
func (g *Guard) Check(ctx context.Context, secret string) (Caller, error) {
	if g == nil {
		return Caller{Role: fsm.RoleAdmin}, nil
	}
	if secret == "" {
		return Caller{}, problem.New(problem.Unauthorized, "this cluster needs a token, and the request has none")
	}
	// Only hashes are compared, so the time taken says nothing about a secret.
	sum := hash(secret)
	if slices.Contains(g.admins, sum) {
		return Caller{Name: AdminName, Role: fsm.RoleAdmin, Hash: sum}, nil
	}
	if !strings.HasPrefix(secret, secretPrefix) {
		return Caller{}, errUnknown
	}
	heard, state := g.heard.Load(), g.node.State()
	token, found, revision := state.Token(sum)
	archive := state.Archive()
	if !found || heard < 0 || int64(revision) < heard || archive.Refusal() != nil {
		return g.vouch(ctx, sum)
	}
	return Caller(token), nil
}

// Confirm is for a caller who is about to use a secret. A node that is cut off cannot know of a
// revocation, so unless it has just heard from a leader, it asks one about the caller's token.
func (g *Guard) Confirm(ctx context.Context, caller Caller) error {
	if g == nil || caller.Name == AdminName {
		return nil
	}
	if heardAt := g.heardAt.Load(); heardAt != nil && time.Since(*heardAt) < recentWord {
		return nil
	}
	_, err := g.vouch(ctx, caller.Hash)
	return err
}

// vouch returns the caller that the leader knows by this hash.
func (g *Guard) vouch(ctx context.Context, sum fsm.TokenHash) (Caller, error) {
	answer, err := g.askForCaller(ctx, sum)
	if err != nil {
		refusal := problem.From(err)
		return Caller{}, problem.New(refusal.Code, "only the leader can vouch for this token, and %s", refusal.Detail)
	}
	if !answer.Found {
		return Caller{}, errUnknown
	}
	return Caller(answer.Token), nil
}

var errUnknown = problem.New(problem.Unauthorized, "the token is not valid: it is mistyped, revoked or from another cluster")

// askForCaller takes a slot first, since anyone can send a token that nobody knows.
func (g *Guard) askForCaller(ctx context.Context, sum fsm.TokenHash) (*fsm.FindToken, error) {
	slot, ok := g.questions.Take(ctx, 0, string(sum[:]))
	if !ok {
		return nil, problem.New(problem.Overloaded, "this node is asking it about too many; try again shortly, or at another node")
	}
	defer slot.Release()
	return g.ask(ctx, sum)
}

func (g *Guard) ask(ctx context.Context, sum fsm.TokenHash) (*fsm.FindToken, error) {
	query := &fsm.FindToken{Hash: sum}
	if err := g.node.Do(ctx, query); err != nil {
		return nil, err
	}
	for {
		if heard := g.heard.Load(); heard >= int64(query.Revision) || g.heard.CompareAndSwap(heard, int64(query.Revision)) {
			return query, nil
		}
	}
}

// Watch keeps asking the leader for its revision until ctx ends. A node that was
// away during a revocation thus learns of it as soon as it is back, however long
// its log takes to catch up.
func (g *Guard) Watch(ctx context.Context) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		askedAt := time.Now()
		if _, err := g.ask(ctx, fsm.TokenHash{}); err == nil {
			g.heardAt.Store(&askedAt)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
