package service

import (
	"context"
	"slices"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service/internal/auth"
)

// CreateToken creates a token, and returns its secret, which is stored nowhere.
func (o Operator) CreateToken(ctx context.Context, name string, role fsm.Role, prefix string) (token fsm.Token, secret string, err error) {
	secret, hash := auth.NewSecret()
	put := &fsm.PutToken{Token: fsm.Token{Name: name, Role: role, Prefix: prefix, Hash: hash}}
	// A node that has the token in its own state needs no leader to accept it.
	err = o.s.awaitPeers(ctx, o.s.do(ctx, put))
	return put.Token, secret, err
}

// Tokens returns every token, by name.
func (o Operator) Tokens(ctx context.Context) ([]fsm.Token, error) {
	list := new(fsm.ListTokens)
	err := o.s.do(ctx, list)
	return list.Tokens, err
}

// RevokeToken ends a token. abandoned is as in [Attempt].
func (o Operator) RevokeToken(ctx context.Context, name string, abandoned func() bool) error {
	tokens, err := o.Tokens(ctx)
	at := slices.IndexFunc(tokens, func(token fsm.Token) bool { return token.Name == name })
	switch {
	case err != nil:
		return err
	case at < 0:
		// The name is not echoed: someone may have given the secret in its place.
		return problem.New(problem.NotFound, "there is no token of that name; `ticketd token list` shows the names")
	case abandoned(): // the name may have gone to another token since
		return ErrAbandoned
	}
	// A node too far behind to apply it within this wait hears of it through Guard.Watch.
	return o.s.awaitPeers(ctx, o.s.do(ctx, &fsm.RevokeToken{Hash: tokens[at].Hash}))
}
