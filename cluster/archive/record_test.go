package archive

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketd/ticketd/cluster/internal/wait"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/objectstore"
)

// A slowStore is empty, and takes its time.
type slowStore struct {
	objectstore.Store
	toList, toCheck time.Duration
}

func (s *slowStore) String() string { return "the slow store" }

func (s *slowStore) ListAfter(ctx context.Context, _ string) ([]string, error) {
	wait.Sleep(ctx, s.toList)
	return nil, ctx.Err()
}

func (s *slowStore) Has(ctx context.Context, names ...string) ([]bool, error) {
	wait.Sleep(ctx, s.toCheck)
	return make([]bool, len(names)), ctx.Err()
}

func TestALeaderOutwaitsASlowListingButNotAHungStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{toList: time.Hour, toCheck: time.Hour}
		term := New(Config{Store: store, State: fsm.New()}).Lead(t.Context(), nil)
		for range 5 {
			began := time.Now()
			if _, _, err := term.lookPatiently(fsm.ArchiveState{}); err == nil || time.Since(began) > CallLimit {
				t.Fatalf("a hung store gives %v after %v", err, time.Since(began))
			}
		}
		store.toList, store.toCheck = 30*time.Second, 0
		for tries := 1; ; tries++ {
			if _, _, err := term.lookPatiently(fsm.ArchiveState{}); err == nil {
				break
			} else if tries == 3 {
				t.Fatal(err)
			}
		}
	})
}
