package statuspage_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

var screenshot = flag.String("screenshot", "", "save a picture of the page in this file, such as ../../docs/status.png")

// reply has the fields that these tests need, of any reply.
type reply struct {
	Token string
	Used  string
	IDs   []string
}

// admin sends a request such as "PUT /v1/sequences/s?max=9".
func admin(t *testing.T, c *servertest.Cluster, request string) (result reply) {
	t.Helper()
	if err := testkit.Send(t, c.URLs()[c.Leader()], request, "Authorization: Bearer "+servertest.AdminToken).Decode(&result); err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return result
}

func onLocalhost(config *server.Config) { config.HTTPAddr = "127.0.0.1:0" }

func TestThePageFollowsACluster(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 3, servertest.Secure(t), onLocalhost)
	for _, request := range []string{
		"PUT /v1/sequences/orders",
		"POST /v1/sequences/orders/blocks?size=4812000",
		"PUT /v1/sequences/billing.invoices?max=2147483647",
		"POST /v1/sequences/billing.invoices/advance?past=1750000000",
		"PUT /v1/sequences/tickets?max=999999",
		"POST /v1/sequences/tickets/blocks?size=372000",
		"PUT /v1/codespaces/links",
		"POST /v1/codespaces/links/codes?count=2000",
		"PUT /v1/snowflakes/posts?layout=twitter&fields=" + url.QueryEscape(`{"datacenter":3}`),
	} {
		admin(t, c, request)
	}
	leader := c.Leader()
	watched := (leader + 1) % 3
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[watched]))

	b.sees("login", "needs a token")
	b.submit("token", "wrong")
	b.sees("login-error", "not valid")
	b.submit("token", " "+admin(t, c, "PUT /v1/tokens/screen?role=monitor").Token)
	b.sees("verdict", "Healthy")
	b.sees("nodes", fmt.Sprintf("n%d leader alive", leader+1))
	b.sees("generators", `billing.invoices .* 1.7 billion 397,483,647 81.4% orders .* 4,812,000 9.2 quintillion <0.1% tickets .* 37.2% links .* posts .* until 2080-07-10`)

	b.submit("value", "<img src=x>")
	b.sees("decode-error", `"<img src=x>" is not`)
	b.submit("value", "01ARZ3NDEKTSV4RRFFQ69G5FAV")
	b.sees("decoded", "ulid time 2016-07-30T23:54:10.259Z")
	b.eval(`document.getElementById("layout").value = "snowflakes/posts"`)
	b.submit("value", admin(t, c, "POST /v1/snowflakes/posts/ids").IDs[0])
	b.sees("decoded", "snowflake .* datacenter 3")
	if *screenshot != "" {
		b.eval(`document.activeElement.blur(), ""`)
		b.do(chromedp.EmulateViewport(1200, 800, chromedp.EmulateScale(1.5)))
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err != nil || os.WriteFile(*screenshot, picture, 0o644) != nil {
			t.Fatalf("no screenshot was saved: %v", err)
		}
	}

	c.Stop(leader)
	b.sees("nodes", fmt.Sprintf("n%d leader alive", c.Leader()+1))
	b.sees("nodes", fmt.Sprintf("n%d voter (left|failed)", leader+1))
	b.sees("verdict", "Degraded")

	admin(t, c, "DELETE /v1/tokens/screen")
	b.sees("login", "needs a token")
	b.submit("token", admin(t, c, "PUT /v1/tokens/billing?role=issue&prefix=billing.").Token)
	b.sees("generators", `^billing.invoices [^%]*%$`)
	b.sees("nodes", "(hidden)")

	c.Stop(watched)
	b.sees("notices", fmt.Sprintf("does not answer.*Open n%d", (watched+1)%3+1))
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
