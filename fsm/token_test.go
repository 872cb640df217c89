package fsm

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

func hashOf(secret string) TokenHash { return sha256.Sum256([]byte(secret)) }

func init() {
	verbs["token"] = func(s step) (string, error) {
		cmd := &PutToken{Token{Name: s.name, Role: Role(s.args["role"]), Prefix: s.args["prefix"], Hash: hashOf(s.args["secret"])}}
		cmd.Token.IDsPerHour, _ = strconv.ParseInt(s.args["ids_per_hour"], 10, 64)
		err := s.do(cmd)
		return fmt.Sprintf("created at %d", cmd.Token.CreatedMS), err
	}
	verbs["budget"] = func(s step) (string, error) {
		cmd := &AmendToken{Hash: hashOf(s.args["secret"]), ExpiresMS: Unchanged}
		cmd.IDsPerHour, _ = strconv.ParseInt(s.args["ids_per_hour"], 10, 64)
		cmd.Revision, _ = strconv.ParseUint(s.args["revision"], 10, 64)
		err := s.do(cmd)
		return fmt.Sprintf("outdated %t, revision %d", cmd.Outdated, cmd.Revision), err
	}
	verbs["budgets"] = func(s step) (string, error) {
		budgets := map[string]int64{}
		for _, token := range s.replica.Tokens() {
			budgets[token.Name] = token.IDsPerHour
		}
		return fmt.Sprint(budgets), nil
	}
	verbs["revoke"] = func(s step) (string, error) { return "ok", s.do(&RevokeToken{Hash: hashOf(s.args["secret"])}) }
	verbs["whose"] = func(s step) (string, error) {
		cmd := &FindToken{Hash: hashOf(s.args["secret"])}
		err := s.do(cmd)
		if token, found, revision := s.replica.Token(cmd.Hash); token != cmd.Token || found != cmd.Found || revision != cmd.Revision {
			s.t.Fatalf("the replica has %v at revision %d, and the leader %+v", token, revision, cmd)
		}
		return fmt.Sprintf("found %t, name %q, revision %d", cmd.Found, cmd.Token.Name, cmd.Revision), err
	}
	verbs["tokens"] = func(s step) (string, error) {
		cmd := new(ListTokens)
		err := s.do(cmd)
		var lines []string
		for _, token := range cmd.Tokens {
			lines = append(lines, fmt.Sprintf("%s %s %q", token.Name, token.Role, token.Prefix))
		}
		return strings.Join(lines, " | "), err
	}
}

func TestTokensAreBounded(t *testing.T) {
	m := newMachine(t)
	for i := range maxTokens {
		name := strconv.Itoa(i)
		m.state.tokens.put(Token{Name: name, Role: RoleIssue, Hash: hashOf(name)})
	}
	another := &PutToken{Token{Name: "another", Role: RoleIssue, Hash: hashOf("another")}}
	if err := m.do(another); !problem.Is(err, problem.LimitReached) {
		t.Fatalf("past the limit: %v", err)
	}
	for i := range keptRevoked + 5 {
		m.must(&RevokeToken{Hash: hashOf(strconv.Itoa(i))})
	}
	if revoked := m.state.tokens.revoked; len(revoked) != keptRevoked || revoked[0] != hashOf("5") {
		t.Errorf("%d revoked tokens are kept, or not the newest", len(revoked))
	}
	m.must(another)
	if got, want := len(m.state.Tokens()), maxTokens-keptRevoked-5+1; got != want {
		t.Errorf("%d tokens, want %d", got, want)
	}
}
