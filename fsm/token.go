package fsm

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/codec"
	"github.com/ticketd/ticketd/internal/problem"
)

const (
	maxTokens = 10_000
	// keptRevoked is how many revoked tokens are remembered. They only have to
	// outlast a request that is still on its way to the leader.
	keptRevoked = 1000
)

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleIssue   Role = "issue"
	RoleMonitor Role = "monitor"
	RoleBackup  Role = "backup"
	RoleAdmin   Role = "admin"
)

// TokenHash is the SHA-256 of a token's secret, which the state never sees.
type TokenHash [32]byte

// Token describes an API token.
type Token struct {
	Name      string
	Role      Role
	Prefix    string // it reaches only generators within this; see Reaches
	CreatedMS int64
	Hash      TokenHash
	// IDsPerHour is its budget, or 0 for none. Each node keeps count for itself.
	IDsPerHour int64
	// ExpiresMS is from when each node refuses it, by its own clock, or 0 for never.
	ExpiresMS int64
	// Declared says that its hashes were given by a [DeclareToken], so a file may still hold them.
	Declared bool
	// Other is the hash of its second secret during a rotation, and otherwise zero.
	// A token that was looked up by a hash has that one in Hash.
	Other TokenHash
}

// Hashes returns the hash of each of its secrets, in order.
func (t *Token) Hashes() []TokenHash {
	hashes := slices.DeleteFunc([]TokenHash{t.Hash, t.Other}, func(hash TokenHash) bool { return hash == TokenHash{} })
	slices.SortFunc(hashes, func(a, b TokenHash) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(hashes)
}

// ConflictWith refuses another role or prefix for a token that exists.
func (t *Token) ConflictWith(role Role, prefix string) error {
	if role == t.Role && prefix == t.Prefix {
		return nil
	}
	return problem.New(problem.Conflict,
		"the token %q exists with role %s and prefix %q, and these never change; give the same, or pick another name", t.Name, t.Role, t.Prefix)
}

// separators are the characters that divide a name into parts, in the order of their bytes.
const separators = "-.:_"

// Reaches reports whether a token's prefix covers a name. It does so only up to a
// separator: tenant1 reaches tenant1 and tenant1.invoices, but not tenant10.invoices.
func Reaches(prefix, name string) bool {
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && (rest == "" || EndsAPart(prefix) || strings.Contains(separators, rest[:1]))
}

// EndsAPart reports whether a prefix reaches every name that starts with it.
func EndsAPart(prefix string) bool {
	return prefix == "" || strings.Contains(separators, prefix[len(prefix)-1:])
}

// Branches returns the starts of all the longer names that a prefix reaches, in order.
func Branches(prefix string) []string {
	if EndsAPart(prefix) {
		return []string{prefix}
	}
	var branches []string
	for _, separator := range separators {
		branches = append(branches, prefix+string(separator))
	}
	return branches
}

func tokenFields(c *codec.Codec, t *Token) {
	c.String(&t.Name)
	c.String((*string)(&t.Role))
	c.String(&t.Prefix)
	c.Int(&t.CreatedMS)
	c.Fixed(t.Hash[:])
	c.Since(byte(sinceBudgets), func() { c.Int(&t.IDsPerHour) })
	c.Since(byte(sinceExpiry), func() { c.Int(&t.ExpiresMS) })
	c.Since(byte(sinceDeclaredTokens), func() {
		c.Bool(&t.Declared)
		c.Fixed(t.Other[:])
	})
}

func (t *Token) check(format Format) error {
	switch {
	case !slices.Contains([]Role{RoleIssue, RoleMonitor, RoleBackup, RoleAdmin}, t.Role):
		return problem.New(problem.Invalid, "role must be issue, monitor, backup or admin, not %.40q", t.Role)
	case t.Role == RoleBackup && format < sinceExpiry:
		return upgradePending(format)
	case t.Role == RoleBackup && t.Prefix != "":
		return problem.New(problem.Invalid, "a backup holds every generator, so a token of that role takes no prefix")
	case t.ExpiresMS < 0:
		return problem.New(problem.Invalid, "expires must be after 1970")
	}
	if t.Prefix != "" && CheckName(t.Prefix) != nil {
		return problem.New(problem.Invalid, `no name starts with the prefix %.140q: give plain text such as "billing.", with no wildcard`, t.Prefix)
	}
	return cmp.Or(checkBudget(t.IDsPerHour), CheckName(t.Name))
}

func checkBudget(idsPerHour int64) error {
	if idsPerHour < 0 || idsPerHour > maxExact {
		return problem.New(problem.Invalid, "ids_per_hour must be from 1 to %d, or 0 for no budget", maxExact)
	}
	return nil
}

type tokenTable struct {
	revision uint64 // how many changes there have been
	byHash   map[TokenHash]Token
	revoked  []TokenHash          // oldest first
	spent    []TokenHash          // that declared tokens have lost; none is ever dropped
	byName   map[string]TokenHash // not saved, so a View need not copy it
}

func (tt *tokenTable) put(token Token) {
	if tt.byName == nil {
		tt.byName = map[string]TokenHash{}
	}
	tt.byHash[token.Hash], tt.byName[token.Name] = token, token.Hash
	if token.Other != (TokenHash{}) {
		token.Hash, token.Other = token.Other, token.Hash
		tt.byHash[token.Hash] = token
	}
}

// remove takes a token out. Its secrets are revoked, except for those that are to be kept.
func (tt *tokenTable) remove(token Token, kept ...TokenHash) {
	delete(tt.byName, token.Name)
	delete(tt.byHash, token.Hash)
	for _, hash := range token.Hashes() {
		delete(tt.byHash, hash)
		if token.Declared && !slices.Contains(kept, hash) {
			tt.spent = append(tt.spent, hash)
		}
	}
	if !token.Declared && !slices.Contains(kept, token.Hash) {
		tt.revoked = append(tt.revoked[max(0, len(tt.revoked)+1-keptRevoked):], token.Hash)
	}
}

func (tt *tokenTable) isRevoked(hash TokenHash) bool {
	return slices.Contains(tt.revoked, hash) || slices.Contains(tt.spent, hash)
}

func (tt *tokenTable) checkRoom() error {
	if len(tt.byName) >= maxTokens {
		return problem.New(problem.LimitReached, "the cluster holds its limit of %d tokens; revoke some", maxTokens)
	}
	return nil
}

func (tt *tokenTable) sorted() []Token {
	tokens := slices.SortedFunc(maps.Values(tt.byHash), func(a, b Token) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	return slices.CompactFunc(tokens, func(a, b Token) bool { return a.Name == b.Name }) // one with two secrets is there twice
}

func (tt *tokenTable) fields(c *codec.Codec) {
	c.Uint(&tt.revision)
	tokens, previous := tt.sorted(), ""
	codec.Slice(c, &tokens, func(c *codec.Codec, token *Token) {
		tokenFields(c, token)
		if c.Reading() {
			c.Require(token.Name > previous)
			previous = token.Name
			tt.put(*token)
		}
	})
	codec.Slice(c, &tt.revoked, func(c *codec.Codec, hash *TokenHash) { c.Fixed(hash[:]) })
	c.Since(byte(sinceDeclaredTokens), func() {
		codec.Slice(c, &tt.spent, func(c *codec.Codec, hash *TokenHash) { c.Fixed(hash[:]) })
	})
}

// Tokens returns this node's copy of the tokens, by name.
func (s *State) Tokens() []Token {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tokens.sorted()
}

// Token looks in this node's copy of the tokens. The revision tells how old that
// copy is: compare it with the one that [FindToken] gets from the leader.
func (s *State) Token(hash TokenHash) (token Token, found bool, revision uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	token, found = s.tokens.byHash[hash]
	return token, found, s.tokens.revision
}

// TokenNamed looks in this node's copy of the tokens.
func (s *State) TokenNamed(name string) (token Token, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.tokens.named(name)
}

func (tt *tokenTable) named(name string) (token Token, found bool) {
	hash, found := tt.byName[name]
	if !found {
		return Token{}, false
	}
	return tt.byHash[hash], true
}

// PutToken creates a token. The reply sets its CreatedMS.
type PutToken struct {
	Token Token
}

func (p *PutToken) request(c *codec.Codec) { tokenFields(c, &p.Token) }
func (p *PutToken) reply(c *codec.Codec)   { c.Int(&p.Token.CreatedMS) }

func (p *PutToken) apply(t *txn) error {
	if err := p.Token.check(t.format); err != nil {
		return err
	}
	if first, repeated := t.tokens.byHash[p.Token.Hash]; repeated {
		p.Token = first
		return nil
	}
	if t.tokens.isRevoked(p.Token.Hash) {
		// A copy of the request that arrives late must not undo a revocation.
		return problem.New(problem.Conflict, "the token %q was revoked while it was being created", p.Token.Name)
	}
	if _, taken := t.tokens.byName[p.Token.Name]; taken {
		return problem.New(problem.Conflict,
			"a token named %q exists, and its secret cannot be shown again; revoke it, or pick another name", p.Token.Name)
	}
	if err := t.tokens.checkRoom(); err != nil {
		return err
	}
	p.Token.CreatedMS = t.NowMS
	t.tokens.put(p.Token)
	t.tokens.revision++
	return nil
}

// Unchanged stands in an [AmendToken] for a setting that is to stay as it is.
const Unchanged = -1

// AmendToken changes a token's budget and expiry, unless any token has changed since
// Revision. Its sender goes about it as with [IfUnchanged], and for the same reason.
type AmendToken struct {
	Hash                  TokenHash
	IDsPerHour, ExpiresMS int64
	Revision              uint64 // of the tokens; the reply raises it if Outdated

	Outdated bool // nothing was applied
	Token    Token
}

func (a *AmendToken) request(c *codec.Codec) {
	c.Fixed(a.Hash[:])
	c.Int(&a.IDsPerHour)
	c.Int(&a.ExpiresMS)
	c.Uint(&a.Revision)
}

func (a *AmendToken) reply(c *codec.Codec) {
	c.Bool(&a.Outdated)
	c.Uint(&a.Revision)
	tokenFields(c, &a.Token)
}

func (a *AmendToken) apply(t *txn) error {
	token, exists := t.tokens.byHash[a.Hash]
	if !exists {
		return problem.New(problem.Conflict, "the token was revoked while it was being changed")
	}
	if a.IDsPerHour != Unchanged {
		token.IDsPerHour = a.IDsPerHour
	}
	if a.ExpiresMS != Unchanged {
		token.ExpiresMS = a.ExpiresMS
	}
	if err := token.check(t.format); err != nil {
		return err
	}
	a.Outdated = a.Revision != t.tokens.revision
	if a.Outdated {
		a.Revision = t.tokens.revision
		return nil
	}
	a.Token = token
	t.tokens.put(token)
	t.tokens.revision++
	return nil
}

// RevokeToken ends a token, if it still exists. It goes by hash, so that a
// repeat cannot hit a later token of the same name.
type RevokeToken struct {
	Hash TokenHash

	Unarchived
}

func (r *RevokeToken) request(c *codec.Codec) { c.Fixed(r.Hash[:]) }
func (*RevokeToken) reply(*codec.Codec)       {}

func (r *RevokeToken) apply(t *txn) error {
	if token, ok := t.tokens.byHash[r.Hash]; ok {
		t.tokens.remove(token)
		t.tokens.revision++
	}
	return nil
}

// FindToken asks the leader whose secret has this hash.
type FindToken struct {
	Hash TokenHash

	Found    bool
	Token    Token
	Revision uint64 // of the leader's tokens
}

func (f *FindToken) request(c *codec.Codec) { c.Fixed(f.Hash[:]) }

func (f *FindToken) reply(c *codec.Codec) {
	c.Bool(&f.Found)
	tokenFields(c, &f.Token)
	c.Uint(&f.Revision)
}

func (f *FindToken) apply(t *txn) error {
	f.Token, f.Found = t.tokens.byHash[f.Hash]
	f.Revision = t.tokens.revision
	return nil
}

// ListTokens returns every token, by name.
type ListTokens struct {
	Tokens []Token
}

func (*ListTokens) request(*codec.Codec)   {}
func (l *ListTokens) reply(c *codec.Codec) { codec.Slice(c, &l.Tokens, tokenFields) }

func (l *ListTokens) apply(t *txn) error {
	l.Tokens = t.tokens.sorted()
	return nil
}
