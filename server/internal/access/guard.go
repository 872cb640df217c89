package access

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	// watchInterval is how often a node asks the leader whether its tokens are current.
	// It is well below the time for which a revocation waits for a node that lags.
	watchInterval = 200 * time.Millisecond
	// recentWord is for how long a leader's answer lets a token use a secret; see [Caller.Confirm].
	recentWord = time.Second
)

// A guard checks tokens.
//
// The usual check is a hash and a look-up in the node's own state, so it needs
// no quorum. But that state may be behind, in three ways:
//
//   - It may lack a new token. So only the leader may call a token unknown.
//   - It may hold a revoked one, above all while a restarted node replays its log.
//     So it counts only once it has reached the leader's revision as last heard.
//   - Every node's may have been rolled back. So it does not count until the archive has vouched for it.
type guard struct {
	node      Node
	admins    []fsm.TokenHash
	questions *supply

	heard   atomic.Int64              // the highest revision that a leader has reported; -1 before the first
	heardAt atomic.Pointer[time.Time] // when watch sent the last question that a leader has answered
}

// newGuard returns a guard that accepts the cluster's tokens and the node's own
// admin tokens. Run its watch for as long as it is in use.
func newGuard(node Node, adminTokens []string, questions *supply) *guard {
	g := &guard{node: node, questions: questions}
	g.heard.Store(-1)
	for _, secret := range adminTokens {
		g.admins = append(g.admins, hash(secret))
	}
	return g
}

var errUnknown = problem.New(problem.Unauthorized, "the token is not valid: it is mistyped, revoked or from another cluster")

// check returns the token whose secret this is.
func (g *guard) check(ctx context.Context, secret string) (fsm.Token, error) {
	if secret == "" {
		return fsm.Token{}, problem.New(problem.Unauthorized, "this cluster needs a token, and the request has none")
	}
	// Only hashes are compared, so the time taken says nothing about a secret.
	sum := hash(secret)
	if slices.Contains(g.admins, sum) {
		return fsm.Token{Name: adminName, Role: fsm.RoleAdmin, Hash: sum}, nil
	}
	if !mayBeSecret(secret) {
		return fsm.Token{}, errUnknown
	}
	heard, state := g.heard.Load(), g.node.State()
	token, found, revision := state.Token(sum)
	archive := state.Archive()
	if !found || heard < 0 || int64(revision) < heard || archive.Refusal() != nil {
		return g.vouch(ctx, sum)
	}
	return token, nil
}

// vouch returns the token that the leader knows by this hash. It takes a slot first,
// since anyone can send a token that nobody knows.
func (g *guard) vouch(ctx context.Context, sum fsm.TokenHash) (fsm.Token, error) {
	slot, err := g.questions.take(ctx, 0, string(sum[:]))
	if err != nil {
		return fsm.Token{}, err
	}
	defer slot.Release()
	answer, err := g.ask(ctx, sum)
	if err != nil {
		refusal := problem.From(err)
		return fsm.Token{}, problem.New(refusal.Code, "only the leader can vouch for this token, and %s", refusal.Detail)
	}
	if !answer.Found {
		return fsm.Token{}, errUnknown
	}
	return answer.Token, nil
}

func (g *guard) ask(ctx context.Context, sum fsm.TokenHash) (*fsm.FindToken, error) {
	query := &fsm.FindToken{Hash: sum}
	if err := g.node.Do(ctx, query); err != nil {
		return nil, err
	}
	for {
		heard := g.heard.Load()
		if heard >= int64(query.Revision) || g.heard.CompareAndSwap(heard, int64(query.Revision)) {
			return query, nil
		}
	}
}

// watch keeps asking the leader for its revision until ctx ends. A node that was
// away during a revocation thus learns of it as soon as it is back, however long
// its log takes to catch up.
func (g *guard) watch(ctx context.Context) {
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

func (g *guard) hasRecentWord() bool {
	heardAt := g.heardAt.Load()
	return heardAt != nil && time.Since(*heardAt) < recentWord
}
