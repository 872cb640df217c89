package httpapi

import (
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/codetext"
	"github.com/ticketd/ticketd/server/internal/service"
)

// A tag cannot name a constant, so the limits that the state also keeps are held against it here.
func TestTheLimitsInTagsAreThoseOfTheState(t *testing.T) {
	limits := map[string]int64{
		"limit": fsm.MaxPageLimit, "keep_keys": fsm.MaxKeepKeys, "length": codetext.MaxLength, "max_length": codetext.MaxLength,
		"ids": service.MaxCount, "public_ids": service.MaxCount,
	}
	for _, group := range routes {
		for _, r := range group.routes {
			for _, f := range r.fields {
				if want, ok := limits[f.param]; ok && f.max != want {
					t.Errorf("%s takes %s up to %d, and the limit is %d", r.pattern, f.param, f.max, want)
				}
			}
		}
	}
}
