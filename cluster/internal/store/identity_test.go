package store

import (
	"sync"
	"testing"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

func TestNewsThatManyBringAtOnceIsWrittenOnce(t *testing.T) {
	s, writes := open(t, t.TempDir()), 0
	s.config.Wrote = func(time.Duration) {
		writes++
		time.Sleep(20 * time.Millisecond) // a slow disk
	}
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { s.RaiseFormat(fsm.NewestFormat) })
		all.Go(func() { s.Update(func(i *Identity) { i.Predecessors = []string{"old"} }) })
	}
	all.Wait()
	if identity := s.Identity(); writes != 2 || identity.Format != fsm.NewestFormat || len(identity.Predecessors) != 1 {
		t.Errorf("%d writes gave %+v", writes, identity)
	}
}
