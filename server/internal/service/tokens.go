package service

import (
	"cmp"
	"context"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/auth"
)

// TokenConfig describes a token. What is left out stays as it is if the token exists.
type TokenConfig struct {
	Role       fsm.Role
	Prefix     string
	IDsPerHour *int64     // 0 for no budget
	Expires    *time.Time // zero for never
	CreateOnly bool       // refuse a name that exists, rather than change that token
}

func (c TokenConfig) expiresMS(ifLeftOut int64) int64 {
	if c.Expires == nil {
		return ifLeftOut
	}
	return max(c.Expires.UnixMilli(), 0)
}

// PutToken creates a token and returns its secret, which is stored nowhere. Given the
// name of a token that exists, it confirms that token, or changes its budget and
// expiry, and returns no secret. abandoned is as in [Attempt].
func (o Operator) PutToken(ctx context.Context, name string, c TokenConfig, abandoned func() bool) (token fsm.Token, secret string, err error) {
	if c.Expires != nil && !c.Expires.IsZero() && c.Expires.Before(o.s.config.Now()) {
		return token, "", problem.New(problem.Invalid, "expires is in the past, at %s; to end a token now, revoke it", c.Expires.UTC().Format(time.RFC3339))
	}
	if !c.CreateOnly {
		token, err = o.findToken(ctx, name)
		if err == nil {
			return o.amendToken(ctx, token, c, abandoned)
		} else if c.Role == "" || !problem.Is(err, problem.NotFound) {
			return token, "", err
		}
	}
	secret, hash := auth.NewSecret()
	put := &fsm.PutToken{Token: fsm.Token{Name: name, Role: c.Role, Prefix: c.Prefix, Hash: hash, IDsPerHour: valueOr(c.IDsPerHour, 0), ExpiresMS: c.expiresMS(0)}}
	// A node that has the token in its own state needs no leader to accept it.
	err = o.s.awaitPeers(ctx, o.s.do(ctx, put))
	return put.Token, secret, err
}

func (o Operator) amendToken(ctx context.Context, token fsm.Token, c TokenConfig, abandoned func() bool) (_ fsm.Token, noSecret string, err error) {
	changes := c.IDsPerHour != nil || c.Expires != nil
	if changes { // the rest may then be left out
		c.Role, c.Prefix = cmp.Or(c.Role, token.Role), cmp.Or(c.Prefix, token.Prefix)
	}
	if c.Role != token.Role || c.Prefix != token.Prefix {
		return token, "", problem.New(problem.Conflict,
			"the token %q exists with role %s and prefix %q, and these never change; give the same, or pick another name", token.Name, token.Role, token.Prefix)
	}
	if !changes {
		return token, "", nil
	}
	amend := &fsm.AmendToken{Hash: token.Hash, IDsPerHour: valueOr(c.IDsPerHour, fsm.Unchanged), ExpiresMS: c.expiresMS(fsm.Unchanged)}
	for !abandoned() {
		if err := o.s.do(ctx, amend); err != nil || !amend.Outdated {
			return amend.Token, "", o.s.awaitPeers(ctx, err)
		}
	}
	return token, "", ErrAbandoned
}

// Tokens returns every token, by name.
func (o Operator) Tokens(ctx context.Context) ([]fsm.Token, error) {
	list := new(fsm.ListTokens)
	err := o.s.do(ctx, list)
	return list.Tokens, err
}

func (o Operator) findToken(ctx context.Context, name string) (fsm.Token, error) {
	state, err := o.s.currentState(ctx)
	if err != nil {
		return fsm.Token{}, err
	}
	token, found := state.TokenNamed(name)
	if !found { // the name is not echoed: someone may have given the secret in its place
		return token, problem.New(problem.NotFound, "there is no token of that name; `ticketd token list` shows the names")
	}
	return token, nil
}

// RevokeToken ends a token. abandoned is as in [Attempt].
func (o Operator) RevokeToken(ctx context.Context, name string, abandoned func() bool) error {
	token, err := o.findToken(ctx, name)
	if err != nil {
		return err
	}
	if abandoned() { // the name may have gone to another token since
		return ErrAbandoned
	}
	// A node too far behind to apply it within this wait hears of it through Guard.Watch.
	return o.s.awaitPeers(ctx, o.s.do(ctx, &fsm.RevokeToken{Hash: token.Hash}))
}
