package statuspage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// reply has the fields that these tests need, of any reply.
type reply struct {
	Token string
	Used  string
	Time  string
	IDs   []string
	Codes []string

	FirstFormatted string `json:"first_formatted"`
	Horizon        int64  `json:"horizon,string"`
}

// admin sends a request such as "PUT /v1/sequences/s?max=9".
func admin(t *testing.T, c *servertest.Cluster, request string, headers ...string) (result reply) {
	t.Helper()
	headers = append(headers, "Authorization: Bearer "+servertest.AdminToken)
	if err := testkit.Send(t, c.URLs()[c.Leader()], request, headers...).Decode(&result); err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return result
}

func admins(t *testing.T, c *servertest.Cluster, requests ...string) {
	t.Helper()
	for _, request := range requests {
		admin(t, c, request)
	}
}

func onLocalhost(config *server.Config) { config.HTTPAddr = "127.0.0.1:0" }

// A lateClock starts in the past, so that a test can let minutes pass and end at the browser's time.
type lateClock struct{ behind atomic.Int64 }

func newLateClock(behind time.Duration) *lateClock {
	c := new(lateClock)
	c.behind.Store(int64(behind))
	return c
}

func (c *lateClock) option(config *server.Config) {
	config.Cluster.Now = func() time.Time { return time.Now().Add(-time.Duration(c.behind.Load())) }
}

func (c *lateClock) catchUp() { c.behind.Store(0) }

// inZones puts each node in a zone of its own.
func inZones(config *server.Config) { config.Cluster.Placement.Zone = "eu-" + config.Cluster.Name[1:] }

func TestThePageFollowsACluster(t *testing.T) {
	t.Parallel()
	chromium, clock, archive := findChromium(t), newLateClock(2*time.Minute), t.TempDir()
	c := servertest.Start(t, 3, servertest.Secure(t), onLocalhost, inZones, clock.option, withArchive(archive))
	for _, request := range []string{
		"PUT /v1/sequences/orders",
		"POST /v1/sequences/orders/blocks?size=1",
		"POST /v1/sequences/orders/advance?past=4812000",
		"PUT /v1/sequences/billing.payments?max=2147483647",
		"POST /v1/sequences/billing.payments/blocks?size=1",
		"POST /v1/sequences/billing.payments/advance?past=1750000000",
		"PUT /v1/sequences/tickets?max=999999",
		"POST /v1/sequences/tickets/blocks?size=1",
		"POST /v1/sequences/tickets/advance?past=372000",
		invoices,
		"PUT /v1/codespaces/links",
		"POST /v1/codespaces/links/codes?count=20",
		"PUT /v1/snowflakes/posts?layout=twitter&fields=" + url.QueryEscape(`{"datacenter":3}`),
	} {
		admin(t, c, request)
	}
	clock.catchUp()
	admin(t, c, "POST /v1/sequences/billing.payments/blocks?size=4000")
	admin(t, c, "POST /v1/sequences/orders/blocks?size=10")
	admin(t, c, "POST /v1/sequences/tickets/blocks?size=1")
	leader := c.Leader()
	watched := (leader + 1) % 3
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[watched]))

	b.sees("login", "needs a token")
	b.submit("token", " "+admin(t, c, "PUT /v1/tokens/screen?role=monitor").Token)
	b.sees("notices", `^The sequence billing.payments is 81.4% used, and runs out in \d months.$`)
	b.sees("verdict", "Needs attention")
	b.sees("figures", "Voters alive 3 of 3 Failures to spare 1 Can lose a zone yes Archive enabled")
	b.sees("nodes", fmt.Sprintf("n%d leader alive eu-%[1]d", leader+1))
	b.sees("archive", `Last record \d+ \w+ ago .* Nearest its horizon \S+: [\d,]+ left`)
	b.sees("generators",
		`^billing.payments sequence · 1 to 2,147,483,647 81.4% 1.7 billion 397,479,647 \d months tickets .* 37.2% .* posts .* until 2080 `+
			`.* links .* orders sequence · from 1 <0.1% 4,812,010 9.2 quintillion over 100 years invoices`)
	b.submit("value", admin(t, c, "POST /v1/snowflakes/posts/ids").IDs[0])
	b.sees("identified", "snowflake posts .* datacenter 3")

	b.signIn(servertest.AdminToken)
	b.submit("value", invoice(t, c, "acme:2026", "order-4812"))
	b.sees("identified", "^Issued .* order-4812")
	b.sees("archive", "Last record")
	b.sees("generators", "partitions: 1")
	b.photograph("overview")

	admin(t, c, "DELETE /v1/archive")
	c.Stop(leader)
	b.sees("nodes", fmt.Sprintf("n%d leader alive", c.Leader()+1))
	b.sees("nodes", fmt.Sprintf("n%d voter (left|failed)", leader+1))
	b.sees("verdict", "Degraded")
	b.sees("notices", "would not survive the loss of its largest zone.* The archive is disabled")

	c.Stop(watched)
	b.sees("notices", fmt.Sprintf("does not answer.*Open n%d", (watched+1)%3+1))
}

func TestAnUnfinishedUpgradeAndALostMajoritySayWhatToDo(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 3, servertest.Secure(t), onLocalhost, func(config *server.Config) {
		if config.Cluster.Name == "n3" {
			config.Cluster.MaxFormat = fsm.FirstFormat
		}
	})
	admin(t, c, "PUT /v1/sequences/orders")
	unknown := admin(t, c, "PUT /v1/tokens/gone?role=monitor").Token
	admin(t, c, "DELETE /v1/tokens/gone")
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))
	b.submit("token", servertest.AdminToken)
	b.sees("notices", "An upgrade is unfinished: the cluster is at format 1.* run ticketd upgrade finish")
	b.sees("verdict", "Needs attention")
	b.sees("generators", "^orders ")

	c.Stop(1)
	c.Stop(2)
	b.sees("notices", "Bring back at least 1 of the missing voters.*ticketd recover")
	b.sees("figures", "Voters alive 1 of 3 Failures to spare none")
	b.sees("verdict", "No majority")
	b.photograph("outage")

	b.do(chromedp.Click(chromedp.CSS("#forget")))
	b.submit("token", unknown)
	b.sees("notices", "Checking the token")
	b.sees("notices", "cannot check this token. Its admin token works")
	b.sees("verdict", "No majority")
}

func TestATokensDataGoesWithIt(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost)
	admin(t, c, "PUT /v1/sequences/secret.orders")
	admin(t, c, "PUT /v1/snowflakes/secret.posts")
	node := startProxy(t, c.URLs()[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(node.page()))
	b.submit("token", admin(t, c, "PUT /v1/tokens/screen?role=monitor").Token)
	b.sees("verdict", "Healthy")
	b.expect(`document.activeElement.id`, "^cluster$")
	b.submit("value", admin(t, c, "POST /v1/snowflakes/secret.posts/ids").IDs[0])
	b.sees("identified", "secret.posts")

	hasForgotten := func() {
		t.Helper()
		b.expect(`String(document.body.innerHTML.match(/secret|127\.0\.0\.1|\bn1\b/)) + document.getElementById("value").value`, "^null$")
	}
	admin(t, c, "DELETE /v1/tokens/screen")
	b.sees("login-error", "revoked")
	hasForgotten()

	release := node.hold("/v1/")
	b.submit("token", "wrong")
	b.sees("notices", "Checking the token")
	hasForgotten()
	release()
	b.sees("login-error", "not valid")
	b.expect(`document.activeElement.id`, "^token$")

	b.submit("token", admin(t, c, "PUT /v1/tokens/billing?role=issue&prefix=billing.").Token)
	b.sees("generators-note", `^There are none that this token can see.$`)
	b.sees("verdict", "Generators only")
	b.sees("nodes", "(hidden)")
	hasForgotten()
}

func TestThePageNeverVouchesForANodeThatHangs(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	node := startProxy(t, servertest.Start(t, 1, onLocalhost).URLs()[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(node.page()))
	b.expect("document.title", "^Healthy")
	b.sees("source", `^From n1, updated \d s ago$`)
	b.sees("generators-note", "Try: ticketd sequence create")

	// The tab is hidden. And with no time-outs, the page must notice by itself that its request is overdue.
	b.eval(`Object.defineProperty(document, "hidden", {value: true}), AbortSignal.timeout = () => new AbortController().signal, ""`)
	release := node.hold("/v1/")
	b.expect("document.title", "^No answer")
	b.sees("source", `updated ([3-9]|\d\d) s ago`)
	release()
	b.expect("document.title", "^Healthy")
	b.expect(`document.dispatchEvent(new Event("freeze")), document.title`, "^Paused")
}

func TestOnlyItsOwnPageCanUseANodeWithoutTokens(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 1, onLocalhost)
	admin(t, c, "PUT /v1/sequences/orders")
	node := c.URLs()[0]
	b := openBrowser(t, chromium)
	post := func(origin, mode string) string {
		return b.eval(fmt.Sprintf(`fetch("%s/v1/sequences/orders/blocks?size=1", {method: "POST", mode: %q}).then(r => r.type + " " + r.status)`, origin, mode))
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>Another site") }))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	if got := post(node, "no-cors"); got != "opaque 0" {
		t.Errorf("from another origin: %s, want a reply that the page cannot read", got)
	}
	b.do(chromedp.Navigate(strings.Replace(node, "127.0.0.1", reboundName, 1)))
	if got := post("", "same-origin"); got != "basic 403" {
		t.Errorf("under another site's name: %s", got)
	}
	b.sees("notices", "no --admin-token-file")

	b.do(chromedp.Navigate(node))
	b.sees("verdict", "Healthy")
	if got, used := post("", "same-origin"), admin(t, c, "GET /v1/sequences/orders").Used; got != "basic 200" || used != "1" {
		t.Errorf("from its own page: %s, and %s IDs were granted in all", got, used)
	}
}
