package tests

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestALedgerIsReadAcrossItsPages(t *testing.T) {
	ctx := t.Context()
	c := testkit.Must(client.New(servertest.Start(t, 1).URLs()))(t)
	defer c.Close()
	testkit.Must(c.CreateSequence(ctx, "invoices", client.SequenceConfig{Partitioned: true, Ledger: true}))(t)
	if _, err := c.Block(ctx, "invoices", client.BlockRequest{Partition: "p"}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a block with no key gave %v", err)
	}
	past := map[string]int64{}
	for i := range 2500 {
		past[fmt.Sprint("p", i)] = 7
	}
	testkit.Must(c.AdvancePartitions(ctx, "invoices", past))(t)
	for row, err := range c.Ledger(ctx, "invoices", client.LedgerFilter{}) {
		if err != nil || row.Last != past[row.Partition] || row.Skipped != "advance" || row.Time.IsZero() {
			t.Fatalf("%+v, %v", row, err)
		}
		delete(past, row.Partition)
	}
	if len(past) > 0 {
		t.Errorf("%d partitions have no row", len(past))
	}
}
