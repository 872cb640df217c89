package resp

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestOnlyARefusalThatWillPassSaysToTryAgain(t *testing.T) {
	for want, cause := range map[string]fsm.Command{
		"-FAILED frozen: ":           &fsm.FreezeSequence{Name: "orders", Frozen: true},
		"-TRYAGAIN archive_behind: ": &fsm.NoteArchive{Event: fsm.ArchiveTurnedOn},
	} {
		log := servicetest.NewLog(&fsm.PutSequence{Name: "orders", Start: 1, Step: 1, Max: -1}, cause)
		if got := answers(log, encode("INCR orders", "INCRBY orders 5", "GET orders")); strings.Count(got, want) != 2 || !strings.HasSuffix(got, "$-1\r\n") {
			t.Errorf("got %q, want %q twice and then no value", got, want)
		}
	}
}
