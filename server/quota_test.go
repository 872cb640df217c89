package server_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestATenantThatFillsAQuotaStopsNoOtherAndRaisesAWarning(t *testing.T) {
	cluster := servertest.Start(t, 1, func(c *server.Config) {
		c.Cluster.Limits = fsm.DefaultLimits()
		c.Cluster.Limits.LedgerRows = 20
	})
	c, ctx := cluster.Client(), t.Context()
	for _, name := range []string{"big.invoices", "small.invoices"} {
		testkit.Must(c.CreateSequence(ctx, name, client.SequenceConfig{Ledger: true}))(t)
	}
	var err error
	for order := 0; err == nil; order++ {
		_, err = c.Block(ctx, "big.invoices", client.BlockRequest{IdempotencyKey: fmt.Sprint(order)})
	}
	if !errors.Is(err, client.ErrLimitReached) {
		t.Fatal(err)
	}
	if b := testkit.Must(c.Block(ctx, "small.invoices", client.BlockRequest{IdempotencyKey: "a"}))(t); b.First != 1 || b.Last != 1 {
		t.Errorf("the other tenant got %+v", b)
	}
	if warnings := fmt.Sprint(testkit.Must(c.Nodes(ctx))(t).Warnings); !strings.Contains(warnings, "19 of its limit of 20 ledger rows") {
		t.Errorf("the warnings are %s", warnings)
	}
}
