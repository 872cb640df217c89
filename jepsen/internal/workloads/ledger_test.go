package workloads

import (
	"testing"

	"github.com/ticketd/ticketd/jepsen/internal/history"
)

func TestALedgerMustNameTheKeyThatReceivedANumber(t *testing.T) {
	a, b := call(history.KindBlock, 1, 1, 2), call(history.KindBlock, 2, 3)
	a.Key, b.Key = "a", "b"
	audit := func(number int64, taker string) *history.Op {
		op := call(history.KindAudit, 3)
		op.Mark, op.Taker = number, taker
		return op
	}
	wantFailed(t, "ledger", "", a, b, audit(1, "a"), audit(2, "a"), audit(3, "b"), audit(4, "unanswered"))
	for _, wrong := range []*history.Op{audit(2, "b"), audit(3, "restore"), audit(4, "a"), audit(4, "")} {
		wantFailed(t, "ledger", "ledger", a, b, wrong)
	}
	wantFailed(t, "ledger", "traffic", a, b)
}
