package httpapi_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/internal/httpapi"
	"github.com/ticketd/ticketd/server/servertest"
)

// An audience is who may call a route.
type audience struct {
	roles   []string // nil if it needs no token
	tenants bool     // a token with a prefix too, as long as the path names no one else's generator
}

var (
	anyone        = audience{}
	readers       = audience{[]string{"issue", "monitor", "admin"}, true}
	issuers       = audience{[]string{"issue", "admin"}, true}
	monitors      = audience{[]string{"monitor", "backup", "admin"}, true}
	owners        = audience{[]string{"admin"}, true}
	wholeMonitors = audience{[]string{"monitor", "admin"}, false}
	savers        = audience{[]string{"backup", "admin"}, false}
	operators     = audience{[]string{"admin"}, false}
)

// audiences is kept apart from the routes on purpose: a new route fails the test
// until someone has decided here who may call it.
var audiences = map[string]audience{
	"GET /":              anyone,
	"GET /static/{file}": anyone,
	"GET /openapi.json":  anyone,
	"GET /livez":         anyone,
	"GET /readyz":        anyone,

	"GET /v1/status":            monitors,
	"GET /v1/nodes":             monitors,
	"GET /metrics":              wholeMonitors,
	"POST /v1/nodes":            operators,
	"DELETE /v1/nodes/{node}":   operators,
	"POST /v1/leader/transfer":  operators,
	"POST /v1/upgrade/finish":   operators,
	"GET /v1/backup":            savers,
	"GET /v1/archive":           wholeMonitors,
	"PUT /v1/archive":           operators,
	"DELETE /v1/archive":        operators,
	"GET /v1/tokens":            operators,
	"PUT /v1/tokens/{token}":    operators,
	"DELETE /v1/tokens/{token}": operators,

	"GET /v1/definitions":               readers,
	"POST /v1/definitions/plan":         readers,
	"GET /v1/sequences":                 readers,
	"GET /v1/sequences/{name}":          readers,
	"PUT /v1/sequences/{name}":          owners,
	"DELETE /v1/sequences/{name}":       owners,
	"POST /v1/sequences/{name}/blocks":  issuers,
	"POST /v1/sequences/{name}/ids":     issuers,
	"POST /v1/sequences/{name}/advance": owners,
	"POST /v1/sequences/{name}/freeze":  owners,
	"POST /v1/sequences/{name}/close":   owners,
	"POST /v1/sequences/{name}/reopen":  owners,
	"POST /v1/sequences/{name}/forget":  owners,
	"POST /v1/sequences/{name}/resume":  owners,
	"POST /v1/sequences/{name}/encrypt": issuers,
	"POST /v1/sequences/{name}/decrypt": issuers,
	"GET /v1/sequences/{name}/key":      owners,

	"GET /v1/sequences/{name}/partitions": issuers,
	"GET /v1/sequences/{name}/ledger":     issuers,
	"GET /v1/sequences/{name}/parse":      readers,

	"GET /v1/codespaces":                     readers,
	"GET /v1/codespaces/{name}":              readers,
	"PUT /v1/codespaces/{name}":              owners,
	"DELETE /v1/codespaces/{name}":           owners,
	"POST /v1/codespaces/{name}/codes":       issuers,
	"GET /v1/codespaces/{name}/codes/{code}": issuers,
	"POST /v1/codespaces/{name}/aliases":     issuers,
	"POST /v1/codespaces/{name}/imports":     owners,
	"POST /v1/codespaces/{name}/freeze":      owners,
	"POST /v1/codespaces/{name}/resume":      owners,

	"GET /v1/snowflakes":                              readers,
	"GET /v1/snowflakes/{name}":                       readers,
	"PUT /v1/snowflakes/{name}":                       owners,
	"DELETE /v1/snowflakes/{name}":                    owners,
	"POST /v1/snowflakes/{name}/ids":                  issuers,
	"GET /v1/snowflakes/{name}/ids/{id}":              readers,
	"GET /v1/snowflakes/{name}/leases":                readers,
	"POST /v1/snowflakes/{name}/leases":               issuers,
	"POST /v1/snowflakes/{name}/leases/{lease}/renew": issuers,
	"DELETE /v1/snowflakes/{name}/leases/{lease}":     issuers,
	"POST /v1/snowflakes/{name}/encrypt":              issuers,
	"POST /v1/snowflakes/{name}/decrypt":              issuers,
	"GET /v1/snowflakes/{name}/key":                   owners,

	"POST /v1/ids/{format}":  issuers,
	"GET /v1/decode/{value}": readers,
	"GET /v1/identify":       readers,
	"GET /v1/troubles":       readers,
}

// sendRaw sends a request, and checks the headers that concern access.
func sendRaw(t *testing.T, node, request string, headers ...string) (status int, body string) {
	t.Helper()
	reply := testkit.Send(t, node, request, headers...)
	if (reply.Status == http.StatusUnauthorized) != (reply.Header.Get("WWW-Authenticate") != "") || reply.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("%s: %d with the headers %v", request, reply.Status, reply.Header)
	}
	return reply.Status, reply.Body
}

const asAdmin = "Authorization: Bearer " + servertest.AdminToken

// newBearer creates a token and returns the header that carries it.
func newBearer(t *testing.T, node, name, query string) string {
	t.Helper()
	var created struct{ Token string }
	if _, body := sendRaw(t, node, "PUT /v1/tokens/"+name+"?"+query, asAdmin); json.Unmarshal([]byte(body), &created) != nil || created.Token == "" {
		t.Fatalf("no token: %s", body)
	}
	return "Authorization: Bearer " + created.Token
}

var routePlaceholder = regexp.MustCompile(`\{\w+\}`)

func TestWhoMayCallEachRoute(t *testing.T) {
	t.Parallel()
	node := servertest.Start(t, 1, servertest.Secure(t)).URLs()[0]
	type holder struct{ role, prefix string }
	bearers := map[holder]string{}
	for _, role := range readers.roles {
		bearers[holder{role, ""}] = newBearer(t, node, role, "role="+role)
		for _, prefix := range []string{"shop.", "billing."} {
			bearers[holder{role, prefix}] = newBearer(t, node, prefix+role, "role="+role+"&prefix="+prefix)
		}
	}
	bearers[holder{"backup", ""}] = newBearer(t, node, "backup", "role=backup")
	revoked := newBearer(t, node, "revoked", "role=admin")
	sendRaw(t, node, "DELETE /v1/tokens/revoked", asAdmin)

	for _, route := range httpapi.Patterns() {
		who, decided := audiences[route]
		if !decided {
			t.Errorf("%s is missing from audiences", route)
			continue
		}
		// Who gets past the guard is stopped by the parameter, so that nothing changes.
		const admitted = http.StatusBadRequest
		request := routePlaceholder.ReplaceAllString(route, "shop.x") + "?unknown=1"
		expect := func(want int, caller any, headers ...string) {
			if who.roles == nil {
				want = admitted
			}
			if got, body := sendRaw(t, node, request, headers...); got != want || (got == admitted && !strings.Contains(body, "unknown parameter")) {
				t.Errorf("%s by %v: %s, want %d", route, caller, body, want)
			}
		}
		expect(http.StatusUnauthorized, "nobody")
		expect(http.StatusUnauthorized, "a wrong token", asAdmin+"x")
		expect(http.StatusUnauthorized, "a revoked token", revoked)
		expect(http.StatusForbidden, "another site", asAdmin, "Sec-Fetch-Site: cross-site")
		expect(admitted, "the admin", asAdmin)
		for h, bearer := range bearers {
			inReach := h.prefix == "" || who.tenants && (h.prefix == "shop." || !strings.Contains(route, "{name}"))
			if inReach && slices.Contains(who.roles, h.role) {
				expect(admitted, h, bearer)
			} else {
				expect(http.StatusForbidden, h, bearer)
			}
		}
	}
}

func TestATenantSeesOnlyItsOwnGenerators(t *testing.T) {
	t.Parallel()
	node := servertest.Start(t, 1, servertest.Secure(t)).URLs()[0]
	shop := strings.Replace(newBearer(t, node, "shop", "role=issue&prefix=shop."), "Bearer", "bearer ", 1)
	for _, kind := range []string{"/v1/sequences", "/v1/codespaces", "/v1/snowflakes"} {
		for _, name := range []string{"other", "shop.a", "shop.b", "shopother"} {
			sendRaw(t, node, "PUT "+kind+"/"+name, asAdmin)
		}
		for query, want := range map[string]string{"": "shop.b", "?limit=1": `"next_page":"shop.a"`, "?page=a": "shop.a", "?page=shop.b": "[]"} {
			if _, body := sendRaw(t, node, "GET "+kind+query, shop); !strings.Contains(body, want) || strings.Contains(body, "other") {
				t.Errorf("%s%s: %s", kind, query, body)
			}
		}
		_, existing := sendRaw(t, node, "GET "+kind+"/other", shop)
		if _, missing := sendRaw(t, node, "GET "+kind+"/missing", shop); existing != missing {
			t.Errorf("a tenant can tell which names exist: %s, %s", existing, missing)
		}
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	dev := servertest.Start(t, 1).URLs()[0]
	insecure := servertest.Start(t, 1, func(config *server.Config) { config.Insecure = true }).URLs()[0]
	secured := servertest.Start(t, 1, servertest.Secure(t)).URLs()[0]
	for _, test := range []struct {
		node    string
		headers []string
		want    int
	}{
		{dev, nil, 200},
		{dev, []string{"Origin: " + dev}, 200},
		{dev, []string{"Sec-Fetch-Site: none"}, 200},
		{dev, []string{"Sec-Fetch-Site: same-site"}, 403},
		{dev, []string{"Origin: http://example.com"}, 403},
		{dev, []string{"Origin: null"}, 403},
		{dev, []string{"Host: LocalHost:7400"}, 200},
		{dev, []string{"Host: ticketd.localhost"}, 200},
		{dev, []string{"Host: [::1]:7400"}, 200},
		{dev, []string{"Host: example.com:7400"}, 403},
		{dev, []string{"Host: 127.0.0.1.example.com"}, 403},
		{insecure, []string{"Host: ticketd.internal"}, 200},
		{insecure, []string{"Host: example.com", "Origin: http://example.com"}, 403},
		{secured, []string{"Host: example.com", "Origin: https://example.com", asAdmin}, 200},
	} {
		if got, body := sendRaw(t, test.node, "POST /v1/ids/uuid4", test.headers...); got != test.want {
			t.Errorf("%v: %s, want %d", test.headers, body, test.want)
		}
	}
}
