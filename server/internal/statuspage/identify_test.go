package statuspage_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/tlscert/certtest"
	"github.com/ticketd/ticketd/server/servertest"
)

const invoices = "PUT /v1/sequences/invoices?partitioned=true&ledger=true&hidden_parts=1" +
	"&format=INV-%7Bpartition%7D-%7Bid:5%7D%7Bcheck:luhn%7D"

// invoice returns the number that a key is granted.
func invoice(t *testing.T, c *servertest.Cluster, partition, key string) string {
	t.Helper()
	return admin(t, c, "POST /v1/sequences/invoices/blocks?partition="+url.QueryEscape(partition), "Idempotency-Key: "+key).FirstFormatted
}

func TestSupportLearnsWhatATextIsBehindAProxysSubPath(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost)
	admins(t, c, invoices, "PUT /v1/codespaces/coupons?alphabet=crockford32&check=true&format=SAVE-%23%23%23%23-%23%23%23%23")
	number := invoice(t, c, "acme:2026", "<b>order`4`")
	invoice(t, c, "bolt:2026", "order-9")
	coupon := admin(t, c, "POST /v1/codespaces/coupons/codes").Codes[0]
	node := startProxy(t, c.URLs()[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(node.page()))
	b.signIn(admin(t, c, "PUT /v1/tokens/support?role=issue").Token)

	b.submit("value", " "+number)
	b.sees("identified", "^Issued A number of the sequence invoices ID 1 partition acme:2026 issued to the key <b>order`4` time 2"+
		".* bolt:2026 .* order-9")
	b.photograph("invoice")
	if asked := node.questions.Load(); asked != 1 {
		t.Errorf("one question took %d requests", asked)
	}
	b.submit("value", "INV-2027"+number[8:])
	b.sees("identified", "^Mistyped A number of the sequence invoices .* a digit is mistyped.$")
	b.submit("value", coupon)
	b.sees("identified", "^In use A code of the code space coupons .* stored as "+coupon+"$")
	b.submit("value", "<img src=x>`a`")
	b.sees("identify-hints", "^Nothing that this token can see has made “<img src=x>`a`”")
	b.submit("value", "  ")
	b.sees("identify-hints", "^Paste an invoice number")

	b.signIn(admin(t, c, "PUT /v1/tokens/screen?role=monitor").Token)
	b.submit("value", number)
	b.sees("identified", "^Well formed A number of the sequence invoices .* Give the tenant. ID 1$")
	b.sees("identify-hints", "^A monitor token cannot see who got a number")
	b.submit("tenant", "bolt")
	b.sees("identified", "^Well formed .* partition bolt:2026$")
}

func TestThePageWorksOverTLS(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	cert, key := certtest.Write(t, t.TempDir(), "ticketd")
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost, func(config *server.Config) {
		config.Secrets.TLSCert, config.Secrets.TLSKey = cert, key
	})
	testkit.Must(c.Client().CreateSequence(t.Context(), "orders", client.SequenceConfig{}))(t)
	b := openBrowser(t, chromium, trusting(t, cert))
	b.do(chromedp.Navigate(c.URLs()[0]))
	b.signIn(servertest.AdminToken)
	b.expect("location.protocol + document.title", "^https:Healthy")
	b.submit("value", "7")
	b.sees("identify-hints", "^Nothing")
	b.submit("generator", "orders")
	b.sees("identified", "^Never issued An ID of the sequence orders")
}

func TestTheBoxAnswersWhatWasLastAsked(t *testing.T) {
	t.Parallel()
	const ulid, ulidTime = "01ARZ3NDEKTSV4RRFFQ69G5FAV", "^An ID that needs no generator format ulid time 2016-07-30T23:54:10.259Z$"
	chromium := findChromium(t)
	c := servertest.Start(t, 1, onLocalhost)
	admin(t, c, "PUT /v1/snowflakes/posts?epoch=2020-01-01")
	id := admin(t, c, "POST /v1/snowflakes/posts/ids").IDs[0]
	made := admin(t, c, "GET /v1/snowflakes/posts/ids/"+id).Time
	node := startProxy(t, c.URLs()[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(node.page()))

	b.submit("value", id)
	b.sees("identified", "^Well formed An ID of the snowflake posts .* time "+made)
	b.submit("value", "42")
	b.sees("identify-hints", "^Nothing that this token can see has made “42”")
	b.expect(`document.getElementById("identified").innerText`, "^$")

	b.eval(`document.getElementById("layout").value = "discord"`)
	b.submit("value", "175928847299117063")
	b.sees("identified", "^Read as an ID of discord format snowflake time 2016-04-30")

	release := node.hold("/v1/decode/")
	b.submit("value", id)
	b.submit("value", ulid)
	b.sees("identified", ulidTime)
	release()
	b.eval(fmt.Sprintf(`fetch("v1/decode/%s").then(r => r.text())`, ulid)) // gives the slow answer time to arrive
	b.sees("identified", ulidTime)
}
