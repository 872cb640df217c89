package workloads

import (
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func TestATransactionMustMoveBothTwins(t *testing.T) {
	op := call(history.KindBlock, 1, 7)
	op.Scope, op.Mark = twinKeys[0], 7
	wantFailed(t, "resp", "", op)
	op.Mark = 6
	wantFailed(t, "resp", "all or nothing", op)
}
