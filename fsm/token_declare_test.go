package fsm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ticketd/ticketd/internal/problem"
)

func declaration(revision uint64, hashes ...TokenHash) *DeclareToken {
	hashes = append(hashes, TokenHash{})
	return &DeclareToken{Token: Token{Name: "shop", Role: RoleIssue, Hash: hashes[0], Other: hashes[1]}, Revision: revision}
}

func TestALateDeclarationUndoesNoRotation(t *testing.T) {
	s := New()
	s.Upgrade()
	tx := &txn{contents: &s.contents}
	first, second := TokenHash{1}, TokenHash{2}
	for _, d := range []*DeclareToken{declaration(0, first), declaration(1, first, second)} {
		if err := d.apply(tx); err != nil || d.Outdated {
			t.Fatalf("%+v: %v", d, err)
		}
	}
	late := declaration(0, first)
	if err := late.apply(tx); err != nil || !late.Outdated {
		t.Fatalf("a late copy gave %+v and %v", late, err)
	}
	if tokens := s.Tokens(); len(tokens) != 1 || !slices.Equal(tokens[0].Hashes(), []TokenHash{first, second}) {
		t.Fatalf("the tokens are %+v", tokens)
	}
}

func TestADeclaredSecretStaysRevoked(t *testing.T) {
	s := New()
	s.Upgrade()
	do := func(cmd Command) {
		t.Helper()
		if err := cmd.apply(&txn{contents: &s.contents}); err != nil {
			t.Fatal(err)
		}
	}
	first, second := TokenHash{1}, TokenHash{2}
	do(declaration(0, first, second))
	do(&RevokeToken{Hash: second})
	for i := range keptRevoked + 1 {
		hash := TokenHash{3, byte(i), byte(i >> 8)}
		do(&PutToken{Token: Token{Name: "other", Role: RoleIssue, Hash: hash}})
		do(&RevokeToken{Hash: hash})
	}
	var snapshot bytes.Buffer
	if _, err := s.View().WriteTo(&snapshot); err != nil {
		t.Fatal(err)
	}
	loaded := New()
	if err := loaded.Install(&snapshot); err != nil {
		t.Fatal(err)
	}
	for _, hash := range []TokenHash{first, second} {
		err := declaration(loaded.tokens.revision, hash).apply(&txn{contents: &loaded.contents})
		if _, found, _ := loaded.Token(hash); found || !problem.Is(err, problem.Conflict) {
			t.Errorf("the secret %d is found: %t; declaring it gave %v", hash[0], found, err)
		}
	}
}
