package service_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server/servertest"
)

func TestATextIsIdentifiedAsFarAsTheTokenAllows(t *testing.T) {
	t.Parallel()
	cluster := servertest.Start(t, 1, servertest.Secure(t))
	type reply struct {
		Codes     []string
		PublicIDs []string `json:"public_ids"`
	}
	send := func(request string, headers ...string) (r reply) {
		t.Helper()
		answer := testkit.Send(t, cluster.URLs()[0], request, append(headers, "Authorization: Bearer "+servertest.AdminToken)...)
		if err := answer.Decode(&r); err != nil {
			t.Fatalf("%s: %v", request, err)
		}
		return r
	}
	send("PUT /v1/sequences/shop.bills?partitioned=true&ledger=true&hidden_parts=1&format=" + url.QueryEscape("B-{partition}-{id:3}"))
	for i, partition := range []string{"acme:2026", "bolt:2026", "bolt:2026", "core:x2026", "acme:Zürich", "acme:2020"} {
		send("POST /v1/sequences/shop.bills/blocks?partition="+url.QueryEscape(partition), fmt.Sprint("Idempotency-Key: k", i))
	}
	send("POST /v1/sequences/shop.bills/advance?partition=acme:2026&past=5")
	send("POST /v1/sequences/shop.bills/close?prefix=acme:2020")
	send("POST /v1/sequences/shop.bills/forget?prefix=acme:2020")
	send("PUT /v1/sequences/shop.notes?partitioned=true&hidden_parts=1&format=" + url.QueryEscape("N{id}"))
	send("POST /v1/sequences/shop.notes/blocks?partition=acme&size=1")
	send("PUT /v1/sequences/shop.orders?start=10&step=10&format=" + url.QueryEscape("O{id:3}{check:luhn}"))
	send("POST /v1/sequences/shop.orders/blocks?size=2")
	send("PUT /v1/codespaces/shop.coupons?alphabet=digits&length=8&check=true&format=" + url.QueryEscape("C-#########"))
	send("POST /v1/codespaces/shop.coupons/aliases?alias=summer")
	coupon := send("POST /v1/codespaces/shop.coupons/codes").Codes[0]
	mistyped := coupon[:2] + string('0'+(coupon[2]-'0'+1)%10) + coupon[3:]
	public := send(`POST /v1/sequences/shop.orders/encrypt {"ids": ["20", "30"]}`).PublicIDs

	callers := map[string]*client.Client{}
	for name, config := range map[string]client.TokenConfig{
		"issue": {Role: "issue", Prefix: "shop."}, "monitor": {Role: "monitor"}, "stranger": {Role: "issue", Prefix: "sho"},
	} {
		callers[name] = cluster.Client(client.WithToken(testkit.Must(cluster.Client().CreateToken(t.Context(), name, config))(t).Secret))
	}
	for _, c := range []struct{ text, tenant, issue, monitor string }{
		{"B-2026-001", "", "granted acme:2026 k0; granted bolt:2026 k1", "well_formed"},
		{"b-2026-002", "", "skipped acme:2026; granted bolt:2026 k2", "well_formed"},
		{"B-2026-002", "bolt", "granted bolt:2026 k2", "well_formed bolt:2026"},
		{"B-2026-003", "bolt", "unused bolt:2026", "well_formed bolt:2026"},
		{"B-2026-009", "", "well_formed", "well_formed"}, // a forgotten partition may have had it
		{"N1", "", "used acme", "well_formed"},
		{"N2", "", "unused", "well_formed"},
		{"B-2020-001", "acme", "forgotten acme:2020", "well_formed acme:2020"},
		{"“B\u20112026\u2011\u200b002”\u00a0", "bolt", "granted bolt:2026 k2", "well_formed bolt:2026"},
		{"B-Zu\u0308rich-001", "acme", "granted acme:Zürich k4", "well_formed acme:Zürich"},
		{"B-2026-01", "", "mistyped", "mistyped"},
		{"2", "bolt:2026", "granted bolt:2026 k2", ""},
		{"O0208", "", "used", "used"},
		{"O0307", "", "unused", "unused"},
		{"O0209", "", "mistyped", "mistyped"},
		{"20", "", "used", "used"},
		{"15", "", "", ""},
		{public[0], "", "used", ""},
		{public[1], "", "", ""},
		{strings.ToLower(coupon), "", "used", "well_formed"},
		{mistyped, "", "mistyped", "mistyped"},
		{"summer", "", "used", ""},
	} {
		for name, want := range map[string]string{"issue": c.issue, "monitor": c.monitor, "stranger": ""} {
			identified := testkit.Must(callers[name].Identify(t.Context(), c.text, client.IdentifyOptions{Tenant: c.tenant}))(t)
			var got []string
			for _, m := range identified.Matches {
				got = append(got, strings.TrimSpace(m.Verdict+" "+m.Partition+" "+m.Key))
			}
			if strings.Join(got, "; ") != want {
				t.Errorf("%+q of %q, for the token %s: %q, want %q", c.text, c.tenant, name, got, want)
			}
		}
	}
}
