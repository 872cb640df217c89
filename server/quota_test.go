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

func TestANodeKeepsNothingOfAGeneratorThatWasRemovedAndCreatedAgain(t *testing.T) {
	cluster := servertest.Start(t, 1, func(c *server.Config) {
		c.Cluster.Limits = fsm.DefaultLimits()
		c.Cluster.Limits.Generators = 1
	})
	c, ctx := cluster.Client(), t.Context()
	var publicIDs []string
	for range 2 {
		testkit.Must(c.CreateSequence(ctx, "orders", client.SequenceConfig{}))(t)
		publicIDs = append(publicIDs, testkit.Must(c.SequencePublicIDs("orders").Encrypt(ctx, 7))(t)...)
		if err := c.DeleteSequence(ctx, "orders"); err != nil {
			t.Fatal(err)
		}
		testkit.Must(c.CreateSequence(ctx, "other", client.SequenceConfig{}))(t)
		if err := c.DeleteSequence(ctx, "other"); err != nil {
			t.Fatal(err)
		}
	}
	if publicIDs[0] == publicIDs[1] {
		t.Errorf("the new sequence encrypts with the key of the removed one: %v", publicIDs)
	}
}
