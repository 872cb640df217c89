package service_test

import (
	"context"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// Whoever repeats a revocation takes "no such token" for success, so a restore must not bring that token back.
func TestARefusalThatShowsATokenWaitsForTheJournal(t *testing.T) {
	log := servicetest.NewLog(&fsm.NoteArchive{Event: fsm.ArchiveTurnedOn},
		&fsm.PutToken{Token: fsm.Token{Name: "kept", Role: fsm.RoleIssue, Hash: fsm.TokenHash{1}}},
		&fsm.PutToken{Token: fsm.Token{Name: "gone", Role: fsm.RoleIssue, Hash: fsm.TokenHash{2}}},
		&fsm.RevokeToken{Hash: fsm.TokenHash{2}})
	log.Around = func(_ context.Context, cmd fsm.Command) error {
		if _, waits := cmd.(*fsm.AwaitJournal); waits {
			return problem.New(problem.NoQuorum, "the leader was lost before the record")
		}
		return log.Apply(cmd)
	}
	caller := testkit.Must(log.Serve(t, service.Config{}).Authenticate(t.Context(), ""))(t)
	operator := testkit.Must(caller.Operator())(t)
	if err := operator.RevokeToken(t.Context(), service.TokenName{Name: "gone"}); !problem.Is(err, problem.NoQuorum) {
		t.Errorf("a repeated revocation gets %v", err)
	}
	other := service.TokenDefinition{Role: fsm.RoleAdmin}
	other.Name = "kept"
	if _, _, err := operator.PutToken(t.Context(), other); !problem.Is(err, problem.NoQuorum) {
		t.Errorf("another definition gets %v", err)
	}
}
