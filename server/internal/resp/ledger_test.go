package resp

import (
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

func TestALedgerGrantsNothingOnTheRedisPort(t *testing.T) {
	log := servicetest.NewLog(
		&fsm.PutSequence{Name: "orders", Start: 1, Step: 1, Max: -1},
		&fsm.PutSequence{Name: "receipts", Start: 1, Step: 1, Max: -1, Ledger: true},
		&fsm.PutSequence{Name: "invoices", Start: 1, Step: 1, Max: -1, Ledger: true, Partitioned: true, RedisPrefix: "invoice:"},
	)
	for _, key := range []string{"receipts", "invoice:2026"} {
		for _, commands := range [][]string{{"INCR " + key}, {"INCRBY " + key + " 5"}, {"MULTI", "INCR orders", "INCR " + key, "EXEC"}} {
			if got := answers(log, encode(commands...)); !strings.Contains(got, "keeps a ledger, so each grant needs an idempotency key") {
				t.Errorf("%s gave %q", commands, got)
			}
		}
		if got := answers(log, encode("GET orders", "GET "+key)); got != "$-1\r\n$-1\r\n" {
			t.Errorf("the refusals have moved something: %q", got)
		}
	}
}
