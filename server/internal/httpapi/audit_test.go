package httpapi_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/servertest"
)

// startAudited returns a secured node, and a function that returns its audit lines since the last call.
func startAudited(t *testing.T) (*servertest.Cluster, func() []string) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	cluster := servertest.Start(t, 1, servertest.Secure(t), func(c *server.Config) { c.Cluster.Logger = slog.New(slog.NewTextHandler(log, nil)) })
	seen := 0
	return cluster, func() (lines []string) {
		text, _ := os.ReadFile(log.Name())
		for _, match := range regexp.MustCompile(`msg=audit (.*) remote=127\.[\d.]+:\d+(.*)`).FindAllStringSubmatch(string(text), -1)[seen:] {
			lines, seen = append(lines, match[1]+match[2]), seen+1
		}
		return lines
	}
}

func TestTheAuditLogSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	cluster, audited := startAudited(t)
	node := cluster.URLs()[0]
	ops, shop := newBearer(t, node, "ops", "role=admin"), newBearer(t, node, "shop", "role=issue&prefix=orders")
	if got, want := audited()[0], `actor=(admin) action=token.put target=ops result=ok detail="role=admin"`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for _, c := range []struct{ request, bearer, want string }{
		{"PUT /v1/sequences/orders", ops, `actor=ops action=sequence.put target=orders result=ok`},
		{"POST /v1/sequences/orders/blocks", shop, ``},
		{"GET /v1/sequences/orders", "X: none", ``},
		{"POST /v1/sequences/orders/advance?past=500000", ops, `actor=ops action=sequence.advance target=orders result=ok detail="past=500000"`},
		{"DELETE /v1/sequences/orders", shop, `actor=shop action=sequence.delete target=orders result=forbidden`},
		{"POST /v1/sequences/theirs/blocks", shop, `actor=shop action="POST /v1/sequences/{name}/blocks" target=theirs result=forbidden`},
		{"GET /v1/status", shop + "x", `actor=(unknown) action="GET /v1/status" target="" result=unauthorized`},
		{"DELETE /v1/sequences/a%0Amsg=audit", ops, `actor=ops action=sequence.delete target="a\nmsg=audit" result=invalid`},
		{"DELETE /v1/tokens/" + strings.Fields(shop)[2], ops, `actor=ops action=token.revoke target="" result=not_found`},
		{"GET /v1/backup", ops, `actor=ops action=backup.save target="" result=ok`},
	} {
		sendRaw(t, node, c.request, c.bearer)
		if got := strings.Join(audited(), "\n"); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.request, got, c.want)
		}
	}
}

func TestEveryRouteThatNeedsAnAdminIsAudited(t *testing.T) {
	t.Parallel()
	cluster, audited := startAudited(t)
	for _, route := range httpapi.Patterns() {
		sendRaw(t, cluster.URLs()[0], routePlaceholder.ReplaceAllString(route, "x")+"?unknown=1", asAdmin)
		roles := audiences[route].roles
		privileged := roles != nil && !slices.Contains(roles, "issue") && !slices.Contains(roles, "monitor")
		if lines := audited(); (len(lines) == 1) != privileged {
			t.Errorf("%s has left the lines %q", route, lines)
		}
	}
}

func TestATokenExpiresUnlessItIsExtended(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	node := servertest.Start(t, 1, servertest.Secure(t), func(c *server.Config) {
		c.Cluster.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	}).URLs()[0]
	inDays := func(days int) string { return time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }
	expect := func(request, bearer string, status int, text string) {
		t.Helper()
		if got, body := sendRaw(t, node, request, bearer); got != status || !strings.Contains(body, text) {
			t.Errorf("%s: %d %s; want %d and %s", request, got, body, status, text)
		}
	}
	expires := inDays(3)
	bearer := newBearer(t, node, "shop", "role=issue&ids_per_hour=9&expires="+expires)
	expect("GET /v1/sequences", bearer, http.StatusOK, "")
	ahead.Store(int64(4 * 24 * time.Hour))
	expect("GET /v1/sequences", bearer, http.StatusUnauthorized, "expired at "+expires+"T00:00:00Z")

	expect("PUT /v1/tokens/shop?expires="+inDays(1), asAdmin, http.StatusBadRequest, "in the past")
	expect("PUT /v1/tokens/shop?expires=06/01/2027", asAdmin, http.StatusBadRequest, "such as 2027-06-01")
	expect("PUT /v1/tokens/shop?expires=9999-12-31T23:59:59-08:00", asAdmin, http.StatusBadRequest, "never")
	expect("GET /v1/tokens", asAdmin, http.StatusOK, "shop")
	expect("PUT /v1/tokens/shop?expires="+inDays(9), asAdmin, http.StatusOK, `"ids_per_hour":9`)
	expect("PUT /v1/tokens/shop?ids_per_hour=5", asAdmin, http.StatusOK, `"expires"`)
	expect("GET /v1/sequences", bearer, http.StatusOK, "")
	expect("PUT /v1/tokens/shop?expires=never", asAdmin, http.StatusOK, "")
	ahead.Store(int64(400 * 24 * time.Hour))
	expect("GET /v1/sequences", bearer, http.StatusOK, "")
}
