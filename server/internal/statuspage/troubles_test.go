package statuspage_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// redNotices gives the text of the notices that are red.
const redNotices = `[...document.querySelectorAll(".notice.bad")].map(e => e.innerText).join(" ")`

func withArchive(dir string) servertest.Option {
	return func(config *server.Config) { config.Cluster.Archive.URL = dir }
}

// unmount takes an archive's directory away.
func unmount(t *testing.T, dir string) {
	if err := os.Rename(dir, dir+".away"); err != nil {
		t.Fatal(err)
	}
}

// awaitHorizon waits for the record, written in the background, that gives a new sequence its headroom.
func awaitHorizon(t *testing.T, c *servertest.Cluster, sequence string, atLeast int64) {
	t.Helper()
	testkit.Eventually(t, func() error {
		horizon := admin(t, c, "GET /v1/sequences/"+sequence).Horizon
		if horizon < atLeast {
			return fmt.Errorf("the horizon of %s is %d, want at least %d", sequence, horizon, atLeast)
		}
		return nil
	})
}

func TestWhileTheArchiveIsAwayThePageSaysWhatLastsAndWhatHasStopped(t *testing.T) {
	t.Parallel()
	chromium, archive := findChromium(t), t.TempDir()
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost, withArchive(archive))
	admins(t, c,
		"PUT /v1/sequences/shop.idle",
		"POST /v1/sequences/shop.idle/advance?past=900000000",
		"PUT /v1/sequences/shop.carts?headroom=1000",
		"PUT /v1/sequences/shop.orders?headroom=1000",
		"PUT /v1/sequences/shop.invoices?ledger=true",
		"PUT /v1/sequences/other.invoices?ledger=true")
	tenant := admin(t, c, "PUT /v1/tokens/shop?role=issue&prefix=shop.").Token
	awaitHorizon(t, c, "shop.idle", 900_000_001)
	awaitHorizon(t, c, "shop.carts", 1000)
	awaitHorizon(t, c, "shop.orders", 1000)
	awaitHorizon(t, c, "shop.invoices", 1)
	awaitHorizon(t, c, "other.invoices", 1)
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))
	b.submit("token", servertest.AdminToken)
	b.sees("archive", `^Last record \d+ s ago Last backup \d+ s ago$`) // an advance is no demand, so nothing is near its horizon

	unmount(t, archive)
	admins(t, c, "POST /v1/sequences/shop.carts/blocks?size=600", "POST /v1/sequences/shop.orders/blocks?size=100")
	b.sees("notices", `Without the archive, these last: shop.carts \d+ s, shop.orders \d+ minutes\.`)
	b.sees("generators", `shop.carts [^%]*% [^%]* \d+ s without the archive shop.orders`)
	b.sees("archive", `Nearest its horizon shop.carts: 400 left, or \d+ s without the archive`)
	b.expect(redNotices, `^Stopped until the archive is back, .*: other.invoices, shop.invoices\.$`)

	// One reaches its horizon exactly. The other has some left, but fewer than its callers ask for.
	admin(t, c, "POST /v1/sequences/shop.carts/blocks?size=400")
	refused := testkit.Send(t, c.URLs()[0], "POST /v1/sequences/shop.orders/blocks?size=1000", "Authorization: Bearer "+tenant)
	if refused.Status != http.StatusServiceUnavailable {
		t.Fatalf("past the horizon: %d %s", refused.Status, refused.Body)
	}
	b.expect(redNotices, `headroom is used up: shop.carts, shop.orders\.`)
	b.sees("generators", `^other.invoices waits for the archive .* shop.carts at its horizon`)
	b.photograph("archive-away")

	b.signIn(tenant)
	b.expect(redNotices, `headroom is used up: shop.carts, shop.orders\. .* all that they issue: shop.invoices\.$`)
	b.sees("notices", "The archive is away, so ledgers")
	b.expect("document.title", "^Needs attention now")
}

func TestAClusterThatIssuesNothingIsRedForEveryToken(t *testing.T) {
	t.Parallel()
	chromium, archive := findChromium(t), t.TempDir()
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost, withArchive(archive))
	admins(t, c, "PUT /v1/sequences/shop.orders", "POST /v1/sequences/shop.orders/blocks?size=1")
	tokens := []string{servertest.AdminToken}
	for i, query := range []string{"role=issue&prefix=shop.", "role=monitor", "role=backup"} {
		tokens = append(tokens, admin(t, c, fmt.Sprintf("PUT /v1/tokens/t%d?%s", i, query)).Token)
	}
	c.Stop(0)
	unmount(t, archive)
	c.Launch(0)

	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))
	for _, token := range tokens {
		b.signIn(token)
		b.expect("document.title", "^Issuing nothing")
		b.expect(`document.getElementById("verdict").className`, "bad")
		b.expect(redNotices, "^The cluster has restarted, and issues nothing .*; ticketd archive status says")
		b.expect("String(document.body.innerText.includes('`'))", "false")
	}
	b.photograph("standstill")
}

func TestANodeThatIsOutOfServiceSaysWhy(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 3, servertest.Secure(t), onLocalhost)
	token, out := admin(t, c, "PUT /v1/tokens/shop?role=issue").Token, (c.Leader()+1)%3
	admin(t, c, fmt.Sprintf("DELETE /v1/nodes/n%d", out+1))
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[out]))
	for _, token := range []string{token, servertest.AdminToken} {
		b.signIn(token)
		b.expect(redNotices, `^This node was removed from its cluster; [^;]*start it again\.$`)
		b.expect("document.title", "^(Out of service|Removed)")
	}
}

func TestAFullPartitionAndAFrozenGeneratorAreNamed(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 1, servertest.Secure(t), onLocalhost)
	admins(t, c,
		"PUT /v1/sequences/bills?partitioned=true&max=10",
		"POST /v1/sequences/bills/blocks?size=10&partition=%3Ci%3E%60acme%60",
		"POST /v1/sequences/bills/blocks?size=2&partition=bolt",
		"PUT /v1/codespaces/links",
		"POST /v1/codespaces/links/freeze",
		"PUT /v1/sequences/gone",
		"DELETE /v1/sequences/gone",
		"PUT /v1/sequences/orders")
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))
	b.signIn(servertest.AdminToken)
	b.sees("notices", "^The partition <i>`acme` of the sequence bills has run out. Frozen, .*: links.$")
	b.sees("generators", "^bills exhausted .* 100.0% .* links frozen")
	b.onBothScreens(func() {
		b.expect(`(r => (r.selectNodeContents(document.querySelector(".meter span")),
			r.getClientRects().length + " line"))(new Range())`, "^1 ")
	})
	b.submit("value", "1")
	b.sees("identify-hints", "give that as the tenant")
	for _, scheme := range []string{"light", "dark"} {
		b.expect(fmt.Sprintf("(%s)(%q)", poorContrasts, scheme), "^none of 5$")
	}

	// A partition's name may be a customer's.
	b.signIn(admin(t, c, "PUT /v1/tokens/screen?role=monitor").Token)
	b.sees("notices", "^A partition of the sequence bills has run out.")
	b.sees("generators", "^bills exhausted sequence · 1 to 10, partitions: 2 100")
}

// poorContrasts lists the tones whose pills, on the page or on a card, have less than the 4.5:1 that WCAG asks of small text.
const poorContrasts = `scheme => {
	document.documentElement.style.colorScheme = scheme;
	const paint = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (...colors) => {
		colors.forEach(color => (paint.fillStyle = color, paint.fillRect(0, 0, 1, 1)));
		const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map(v => v / 255)
			.map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	const tones = ["plain", "good", "warn", "bad", "accent"];
	const poor = tones.filter(tone => [document.body, document.getElementById("identify")].some(below => {
		const pill = below.appendChild(Object.assign(document.createElement("span"), {className: "pill " + tone}));
		const {color, backgroundColor} = getComputedStyle(pill);
		pill.remove();
		const ratio = luminance(color) / luminance(getComputedStyle(below).backgroundColor, backgroundColor);
		return Math.max(ratio, 1 / ratio) < 4.5;
	}));
	return (poor.join() || "none") + " of " + tones.length;
}`

func TestAgesDoNotDependOnTheBrowsersClock(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	c := servertest.Start(t, 1, onLocalhost, withArchive(t.TempDir()))
	admins(t, c, "PUT /v1/snowflakes/posts")
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(c.URLs()[0]))
	b.sees("archive", "Last record")

	b.eval(fmt.Sprintf(`(now => { Date.now = () => now() + %d })(Date.now), ""`, (80 * 365 * 24 * time.Hour).Milliseconds()))
	admins(t, c, "PUT /v1/sequences/later")
	b.sees("generators", "later")
	b.sees("archive", `^Last record \d+ s ago Last backup \d+ s ago`)
	b.expect("document.title", "^Healthy")
}
