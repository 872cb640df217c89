package formats

import (
	"testing"
	"time"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestObjectIDsCountUpUnderARandomPartOfTheirMakersOwn(t *testing.T) {
	next := func(maker Maker) Decoded { return testkit.Must(Decode(testkit.Must(maker())(t), "", "", ""))(t) }
	maker, began := objectIDs(), time.Now().Truncate(time.Second)
	previous := next(maker)
	for range 70_000 { // so that the counter carries into its top byte
		id := next(maker)
		if id.Fields["random"] != previous.Fields["random"] || id.Fields["counter"] != (previous.Fields["counter"]+1)%(1<<24) {
			t.Fatalf("%s follows %s", id.ID, previous.ID)
		}
		previous = id
	}
	if made := time.UnixMilli(*previous.UnixMS); made.Before(began) || made.After(time.Now()) {
		t.Errorf("%s says that it was made at %v", previous.ID, made)
	}
	if other := next(objectIDs()); other.Fields["random"] == previous.Fields["random"] {
		t.Errorf("two makers gave %s and %s", other.ID, previous.ID)
	}
}
