package fsm

import (
	"slices"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const sinceDeclaredTokens Format = 3 // a token's secrets can be given by their hashes, and it may have two

// maxSpent is how many secrets declared tokens may lose before no new one is taken. A revocation always works.
const maxSpent = 100_000

// DeclareToken creates a token from the hashes of its secrets, or gives those to a token that exists.
// A secret that it leaves out is revoked for good, since an old file may still name it.
//
// It is applied only if no token has changed since Revision, so that a late copy cannot undo a rotation.
type DeclareToken struct {
	// With no hashes, the token must exist, and keeps those that it has. Its budget and
	// expiry may be Unchanged. The reply is the token as it now stands.
	Token    Token
	Revision uint64 // of the tokens; the reply raises it if Outdated

	Outdated bool // nothing was applied
	Created  bool
}

func (d *DeclareToken) request(c *codec.Codec) {
	tokenFields(c, &d.Token)
	c.Uint(&d.Revision)
}

func (d *DeclareToken) reply(c *codec.Codec) {
	c.Bool(&d.Outdated)
	if d.Outdated {
		c.Uint(&d.Revision)
		return
	}
	c.Bool(&d.Created)
	tokenFields(c, &d.Token)
}

func (d *DeclareToken) apply(t *txn) error {
	old, exists := t.tokens.named(d.Token.Name)
	token, err := d.outcome(t, old, exists)
	if err != nil {
		return err
	}
	if !exists || !token.same(old) {
		if d.Revision != t.tokens.revision {
			d.Outdated, d.Revision = true, t.tokens.revision
			return nil
		}
		if exists {
			t.tokens.remove(old, token.Hashes()...)
		}
		t.tokens.put(token)
		t.tokens.revision++
	}
	d.Token, d.Created = token, !exists
	return nil
}

// same reports whether two tokens differ at most in the order of their hashes.
func (t *Token) same(other Token) bool {
	if t.Hash != other.Hash {
		other.Hash, other.Other = other.Other, other.Hash
	}
	return *t == other
}

// outcome returns the token that the command would leave, or its refusal.
func (d *DeclareToken) outcome(t *txn, old Token, exists bool) (Token, error) {
	token := old
	if !exists {
		token.Name, token.CreatedMS = d.Token.Name, t.NowMS
	}
	token.Role, token.Prefix = d.Token.Role, d.Token.Prefix
	if d.Token.IDsPerHour != Unchanged {
		token.IDsPerHour = d.Token.IDsPerHour
	}
	if d.Token.ExpiresMS != Unchanged {
		token.ExpiresMS = d.Token.ExpiresMS
	}
	if err := token.check(t.format); err != nil {
		return token, err
	}
	hashes := d.Token.Hashes()
	if len(hashes) > 0 {
		var pair [2]TokenHash
		copy(pair[:], hashes)
		token.Declared, token.Hash, token.Other = true, pair[0], pair[1]
	}
	for _, hash := range hashes {
		if err := t.checkDeclaredHash(token.Name, hash); err != nil {
			return token, err
		}
	}
	switch {
	case exists:
		return token, old.ConflictWith(token.Role, token.Prefix)
	case len(hashes) == 0:
		return token, problem.New(problem.NotFound,
			"there is no such token, and no sha256 to make it from; give the one that `ticketd keygen --sha256` prints")
	}
	return token, t.tokens.checkRoom()
}

func (t *txn) checkDeclaredHash(name string, hash TokenHash) error {
	owner, inUse := t.tokens.byHash[hash]
	switch {
	case t.format < sinceDeclaredTokens:
		return upgradePending(t.format)
	case inUse && owner.Name != name:
		return problem.New(problem.Conflict, "sha256 %.4x... is of the token %q; give each token a secret of its own", hash[:], owner.Name)
	case inUse:
		return nil
	case t.tokens.isRevoked(hash):
		return problem.New(problem.Conflict,
			"sha256 %.4x... is of a secret that was revoked or rotated out, and that never comes back; make a new one", hash[:])
	case len(t.tokens.spent) >= maxSpent:
		return problem.New(problem.LimitReached,
			"the cluster remembers its limit of %d revoked secrets that were given as a sha256; use `ticketd token create`", maxSpent)
	}
	return nil
}

// clone returns a table that can be changed without touching tt.
func (tt *tokenTable) clone() tokenTable {
	clone := tokenTable{revision: tt.revision, byHash: map[TokenHash]Token{}, revoked: slices.Clip(tt.revoked), spent: slices.Clip(tt.spent)}
	for _, token := range tt.byHash {
		clone.put(token)
	}
	return clone
}
