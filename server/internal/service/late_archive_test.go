package service_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

// A refusal comes only after the leader has waited for the archive, so a request that
// waits behind another runs out of time. It must not blame the quorum.
func TestEveryRequestThatWaitsForALateArchiveIsToldSo(t *testing.T) {
	for kind, draw := range map[string]func(context.Context, service.Issuer) error{
		"IDs":   func(ctx context.Context, i service.Issuer) error { _, err := i.IDs(ctx, 1, nil); return err },
		"codes": func(ctx context.Context, i service.Issuer) error { _, err := i.Codes(ctx, 1, nil); return err },
	} {
		synctest.Test(t, func(t *testing.T) {
			log := servicetest.NewLog(
				&fsm.PutSequence{Name: "s", Start: 1, Step: 1, Max: -1},
				&fsm.PutCodeSpace{Name: "s", Format: fsm.CodeFormat{Alphabet: "base58", Length: 7}},
				&fsm.NoteArchive{Event: fsm.ArchiveTurnedOn},
			)
			log.Around = func(_ context.Context, cmd fsm.Command) error {
				time.Sleep(4 * time.Second)
				return log.Apply(cmd)
			}
			issuer, _ := issuerOn(t, log, service.Config{})
			var callers sync.WaitGroup
			for i := range 3 {
				callers.Go(func() {
					if err := draw(t.Context(), issuer); !problem.Is(err, problem.ArchiveBehind) {
						t.Errorf("caller %d for %s got %v", i, kind, err)
					}
				})
				time.Sleep(time.Millisecond)
			}
			callers.Wait()
			time.Sleep(time.Minute) // for the last refill to end
		})
	}
}
