package answers

import (
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/ticketd/ticketd/jepsen/internal/api"
	"github.com/ticketd/ticketd/jepsen/internal/history"
)

// Period takes numbers in a new partition of a ledger, closes it, and in two cases of three forgets it.
// Neither may ever be undone, or a forgotten partition would count from 1 again.
func Period(c Caller, random *rand.Rand, sequence, partition string) {
	path, scope := "/v1/sequences/"+sequence, sequence+"/"+partition
	Block(c, scope, "first", 1)
	c.Move()
	isClosed := &history.Promise{
		What: scope + " is closed", Method: http.MethodPost, Path: fmt.Sprintf("%s/forget?prefix=%s&dry_run=true", path, partition),
	}
	if !change(c, scope+" closed", api.Post("%s/close?prefix=%s", path, partition), isClosed) {
		return
	}
	if random.IntN(3) > 0 {
		c.Move()
		isForgotten := &history.Promise{
			What: scope + " is forgotten", Method: http.MethodGet, Path: path + "?partition=" + partition, Refusal: "closed",
		}
		change(c, scope+" forgotten", api.Post("%s/forget?prefix=%s", path, partition), isForgotten)
	}
	c.Move()
	late := api.Post("%s/blocks?partition=%s", path, partition)
	late.Key = "late"
	op := c.Begin(history.KindRecheck, scope)
	if c.Send(op, late, nil) {
		op.Lost = scope + " was closed, and has granted a number since"
	}
	c.End(op)
}
