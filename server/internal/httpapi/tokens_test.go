package httpapi_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestEachNodeKeepsATokenToItsBudget(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 3, steady, servertest.Secure(t))
	admin, ctx, asAdmin := cluster.Client(), t.Context(), "Authorization: Bearer "+servertest.AdminToken
	expect := func(node int, request, authorization string, status int, text string) testkit.Reply {
		t.Helper()
		reply := testkit.Send(t, cluster.URLs()[node], request, authorization)
		if reply.Status != status || !strings.Contains(reply.Body, text) {
			t.Fatalf("%s: got %d %s, want %d with %s", request, reply.Status, reply.Body, status, text)
		}
		return reply
	}
	expect(0, "PUT /v1/sequences/orders", asAdmin, 201, "")
	config := client.TokenConfig{Role: "issue", IDsPerHour: 10}
	secret := testkit.Must(admin.CreateToken(ctx, "shop", config))(t).Secret
	asShop := "Authorization: Bearer " + secret
	for node := range 2 {
		expect(node, "POST /v1/sequences/orders/blocks size=10", asShop, 200, "")
		reply := expect(node, "POST /v1/sequences/orders/ids", asShop, 429, `"code":"over_budget"`)
		if wait := reply.Header.Get("Retry-After"); len(wait) != 3 || wait > "360" {
			t.Errorf("Retry-After is %q, want about 360", wait)
		}
		expect(node, "GET /metrics", asAdmin, 200, `ticketd_token_ids_total{token="shop"} 10`+"\n")
	}

	if _, err := admin.CreateToken(ctx, "shop", config); !errors.Is(err, client.ErrConflict) {
		t.Errorf("creating it again: %v", err)
	}
	expect(0, "PUT /v1/tokens/shop role=issue", asAdmin, 200, `"ids_per_hour":10`)
	expect(0, "PUT /v1/tokens/shop role=issue&prefix=shop.", asAdmin, 409, "never change")
	expect(0, "PUT /v1/tokens/shop role=issue&create_only=true", asAdmin, 409, "cannot be shown again")
	expect(0, "PUT /v1/tokens/shop role=admin&ids_per_hour=50", asAdmin, 409, "never change")
	expect(0, "PUT /v1/tokens/shop ids_per_hour=-1", asAdmin, 400, "ids_per_hour")
	expect(0, "PUT /v1/tokens/none ids_per_hour=50", asAdmin, 404, "no token of that name")
	expect(0, "PUT /v1/tokens/shop role=issue&ids_per_hour=15", asAdmin, 200, `"ids_per_hour":15`)

	// A counter asks for more than is left, and must settle for less.
	shop := testkit.Must(client.New(cluster.URLs()[:1], client.WithToken(secret)))(t)
	defer shop.Close()
	counter := shop.Counter("orders")
	for range 5 {
		testkit.Must(counter.Next(ctx))(t)
	}
	if _, err := counter.Next(ctx); !errors.Is(err, client.ErrOverBudget) {
		t.Errorf("past the budget: %v", err)
	}
}
