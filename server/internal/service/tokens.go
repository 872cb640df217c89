package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/access"
)

// A TokenName names the token that a call changes.
type TokenName struct {
	Attempt
	Name string `path:"token"` // The token's name.
}

// A TokenDefinition defines a token. Its budget and expiry stay as they are if they are left out.
type TokenDefinition struct {
	TokenName
	Role       fsm.Role `json:"role"`         // Needed unless only the budget or the expiry changes.
	Prefix     string   `json:"prefix"`       // It reaches only the names that start with this, up to a separator.
	IDsPerHour *int64   `json:"ids_per_hour"` // How many IDs and codes it may take at each node; 0 is no limit.
	Expires    Expiry   `json:"expires"`      // A date, which means its start in UTC; an RFC 3339 time; or `never`.
	// The SHA-256, in hex, of a secret from `ticketd keygen`, or of two during a rotation. Any other secret of the token is revoked.
	SHA256     []string `json:"sha256" max:"2"`
	CreateOnly bool     `json:"create_only"` // Refuse a name that exists.
}

func (d TokenDefinition) setsLimits() bool { return d.IDsPerHour != nil || d.Expires.Given }

func (d TokenDefinition) expiresMS(ifLeftOut int64) int64 {
	if !d.Expires.Given {
		return ifLeftOut
	}
	return max(d.Expires.At.UnixMilli(), 0)
}

func (d TokenDefinition) checkExpiry(now time.Time) error {
	if at := d.Expires.At; !at.IsZero() && at.Before(now) {
		return problem.New(problem.Invalid, "expires is in the past, at %s; to end a token now, revoke it", at.UTC().Format(time.RFC3339))
	}
	return nil
}

// declaration returns the token for a [fsm.DeclareToken].
func (d TokenDefinition) declaration() (fsm.Token, error) {
	var hashes [2]fsm.TokenHash
	if d.SHA256 != nil && len(d.SHA256) == 0 {
		return fsm.Token{}, problem.New(problem.Invalid, "sha256 must have one hash or two; to end a token, revoke it")
	}
	for i, text := range d.SHA256 {
		raw, err := hex.DecodeString(strings.TrimSpace(text))
		copy(hashes[i][:], raw)
		if err != nil || len(raw) != len(hashes[i]) || hashes[i] == (fsm.TokenHash{}) { // it is not echoed: it may be the secret
			return fsm.Token{}, problem.New(problem.Invalid, "sha256 must be 64 hex digits, as `ticketd keygen --sha256` prints them")
		}
	}
	return fsm.Token{
		Name: d.Name, Role: d.Role, Prefix: d.Prefix, Hash: hashes[0], Other: hashes[1],
		IDsPerHour: valueOr(d.IDsPerHour, fsm.Unchanged), ExpiresMS: d.expiresMS(fsm.Unchanged),
	}, nil
}

// A Token says who may do what.
type Token struct {
	Name       string    `json:"name"`
	Role       fsm.Role  `json:"role"`
	Prefix     string    `json:"prefix"`                 // Empty if it reaches every generator.
	IDsPerHour int64     `json:"ids_per_hour,omitempty"` // Absent if it has no budget.
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires,omitzero"` // Absent if it never does.
	Secret     string    `json:"token,omitempty"`  // Only the reply that creates a token has its secret.
	Warning    string    `json:"warning,omitempty"`
}

func viewToken(token fsm.Token) Token {
	view := Token{Name: token.Name, Role: token.Role, Prefix: token.Prefix, IDsPerHour: token.IDsPerHour}
	view.Created = time.Unix(token.CreatedMS/1000, 0).UTC()
	if token.ExpiresMS != 0 {
		view.Expires = time.UnixMilli(token.ExpiresMS).UTC()
	}
	return view
}

// PutToken creates a token and returns its secret, which is stored nowhere. Given the name of a
// token that exists, it confirms that token, or changes its budget and expiry, and returns no secret.
// Given the hashes of secrets, it makes those the token's.
func (o Operator) PutToken(ctx context.Context, d TokenDefinition) (view Token, created bool, err error) {
	if d.Role == "" && !d.setsLimits() {
		return view, false, problem.New(problem.Invalid, "the parameter role is required")
	}
	if err := d.checkExpiry(o.s.config.Now()); err != nil {
		return view, false, err
	}
	token, err := o.findToken(ctx, d.Name, Attempt{})
	switch {
	case d.SHA256 != nil && d.CreateOnly:
		return view, false, problem.New(problem.Invalid, "create_only does not go with sha256")
	case d.SHA256 != nil:
		view, created, err = o.declareToken(ctx, d)
	case err == nil && !d.CreateOnly:
		view, err = o.amendToken(ctx, token, d)
	case err == nil, problem.Is(err, problem.NotFound) && d.Role != "": // the state refuses a name that exists
		created = true
		view, err = o.createToken(ctx, d)
	}
	if !o.s.ChecksTokens() {
		view.Warning = "this node has no --admin-token-file, so it checks no tokens"
	}
	return view, created, err
}

func (o Operator) createToken(ctx context.Context, d TokenDefinition) (Token, error) {
	secret, hash := access.NewSecret()
	put := &fsm.PutToken{Token: fsm.Token{
		Name: d.Name, Role: d.Role, Prefix: d.Prefix, Hash: hash, IDsPerHour: valueOr(d.IDsPerHour, 0), ExpiresMS: d.expiresMS(0),
	}}
	// A node that has the token in its own state needs no leader to accept it.
	err := o.s.awaitPeers(ctx, o.s.do(ctx, put))
	view := viewToken(put.Token)
	view.Secret = secret
	return view, err
}

func (o Operator) declareToken(ctx context.Context, d TokenDefinition) (_ Token, created bool, err error) {
	token, err := d.declaration()
	if err != nil {
		return Token{}, false, err
	}
	declare := &fsm.DeclareToken{Token: token, Revision: valueOr(d.Revision, 0)}
	for !d.abandoned() {
		if err := o.s.do(ctx, declare); err != nil || !declare.Outdated {
			return viewToken(declare.Token), declare.Created, o.s.awaitPeers(ctx, err)
		}
		if d.Revision != nil {
			return Token{}, false, &OutdatedError{declare.Revision}
		}
	}
	return Token{}, false, ErrAbandoned
}

func (o Operator) amendToken(ctx context.Context, token fsm.Token, d TokenDefinition) (Token, error) {
	if d.setsLimits() { // the rest may then be left out
		d.Role, d.Prefix = cmp.Or(d.Role, token.Role), cmp.Or(d.Prefix, token.Prefix)
	}
	if conflict := token.ConflictWith(d.Role, d.Prefix); conflict != nil {
		return Token{}, cmp.Or[error](o.s.awaitJournal(ctx, ""), conflict)
	}
	if !d.setsLimits() {
		return viewToken(token), o.s.awaitJournal(ctx, "")
	}
	amend := &fsm.AmendToken{Hash: token.Hash, IDsPerHour: valueOr(d.IDsPerHour, fsm.Unchanged), ExpiresMS: d.expiresMS(fsm.Unchanged)}
	for !d.abandoned() {
		if err := o.s.do(ctx, amend); err != nil || !amend.Outdated {
			return viewToken(amend.Token), o.s.awaitPeers(ctx, err)
		}
	}
	return Token{}, ErrAbandoned
}

// Tokens are all the tokens by name, without their secrets.
type Tokens struct {
	Tokens []Token `json:"tokens"`
}

// Tokens lists the tokens.
func (o Operator) Tokens(ctx context.Context) (Tokens, error) {
	list := new(fsm.ListTokens)
	err := o.s.do(ctx, list)
	return Tokens{viewAll(list.Tokens, viewToken)}, err
}

// findToken tells an attempt if the archive may lack the revocation of a token that it does not find.
func (o Operator) findToken(ctx context.Context, name string, attempt Attempt) (fsm.Token, error) {
	state, err := o.s.currentState(ctx)
	if err != nil {
		return fsm.Token{}, err
	}
	token, found := state.TokenNamed(name)
	if found {
		return token, nil
	}
	// Whoever repeats a revocation takes this for success, so the archive must have that revocation.
	journal := new(fsm.AwaitJournal)
	if err := o.s.await(ctx, journal); err != nil {
		return token, err
	}
	attempt.tell(journal.Unarchived)
	if journal.ArchiveLacks {
		return token, problem.New(problem.NotFound, "there is no token of that name, but the archive is away and lacks the latest changes. "+
			"If the token was revoked meanwhile, a restore would bring it back; see `ticketd archive status`")
	}
	// The name is not echoed: someone may have given the secret in its place.
	return token, problem.New(problem.NotFound, "there is no token of that name; `ticketd token list` shows the names")
}

// RevokeToken ends a token.
func (o Operator) RevokeToken(ctx context.Context, req TokenName) error {
	token, err := o.findToken(ctx, req.Name, req.Attempt)
	if err != nil {
		return err
	}
	if req.abandoned() { // the name may have gone to another token since
		return ErrAbandoned
	}
	// A node too far behind to apply it within this wait hears of it when it next asks the leader.
	revoke := &fsm.RevokeToken{Hash: token.Hash}
	err = o.s.awaitPeers(ctx, o.s.do(ctx, revoke))
	req.tell(revoke.Unarchived)
	present, exists := o.s.config.Log.State().TokenNamed(req.Name)
	if err == nil && exists && present.CreatedMS == token.CreatedMS && !slices.Contains(present.Hashes(), token.Hash) {
		return problem.New(problem.Conflict, "the token was given another secret while it was being revoked; revoke it again")
	}
	return err
}
