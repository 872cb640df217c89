package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/server"
	"github.com/ticketd/ticketd/server/servertest"
)

// loadSpec returns the description and its operations, by "METHOD /path".
func loadSpec(t *testing.T) (*openapi3.T, map[string]*openapi3.Operation) {
	spec, err := openapi3.NewLoader().LoadFromFile("openapi.json")
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	operations := map[string]*openapi3.Operation{}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+path] = operation
		}
	}
	return spec, operations
}

// A specTour sends requests, and holds them and their replies against the description.
type specTour struct {
	t      *testing.T
	node   string
	router routers.Router
	seen   map[string]bool // "METHOD /path STATUS CONTENT-TYPE"
}

// closeSchema makes a field that is not described an error. The published schemas
// stay open, so that clients made from them survive a new field.
func closeSchema(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	closeSchema(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		ref.Value.WithoutAdditionalProperties()
		closeSchema(property)
	}
}

// visit sends "METHOD /target [BODY]", and returns the fields of the reply.
func (s *specTour) visit(want int, request string, headers ...string) (fields map[string]any) {
	s.t.Helper()
	req, err := testkit.NewRequest(s.t.Context(), s.node, request, append(headers, asAdmin)...)
	if err != nil {
		s.t.Fatal(err)
	}
	if req.ContentLength > 0 && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	input := &openapi3filter.RequestValidationInput{Request: req, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true,
	}}
	if input.Route, input.PathParams, err = s.router.FindRoute(req); err == nil {
		err = openapi3filter.ValidateRequest(s.t.Context(), input)
	}
	if err != nil {
		s.t.Fatalf("%s: %v", request, err)
	}

	resp := testkit.Must(testkit.Do(req))(s.t)
	if resp.Status != want {
		s.t.Fatalf("%s: %d %s, want %d", request, resp.Status, resp.Body, want)
	}
	// The description has a reply's JSON only, and tells of its text in words.
	asText := req.Header.Get("Accept") == "text/plain"
	if asText && !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain") {
		s.t.Errorf("%s: asked for text, and got %s", request, resp.Header.Get("Content-Type"))
	}
	err = openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: want, Header: resp.Header, Body: io.NopCloser(strings.NewReader(resp.Body)),
		Options: &openapi3filter.Options{ExcludeResponseBody: asText},
	})
	if err != nil {
		s.t.Errorf("%s: %v", request, err)
	}
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	reply := fmt.Sprint(req.Method, " ", input.Route.Path, " ", want)
	s.seen[reply], s.seen[reply+" "+mediaType] = true, true
	_ = json.Unmarshal([]byte(resp.Body), &fields) // not every reply is JSON
	return fields
}

// visitAsBoth asks for text and then for JSON.
func (s *specTour) visitAsBoth(want int, request string, headers ...string) map[string]any {
	s.t.Helper()
	s.visit(want, request, append(headers, "Accept: text/plain")...)
	return s.visit(want, request, headers...)
}

func TestOpenAPIDescribesEveryRealReply(t *testing.T) {
	t.Parallel()
	spec, operations := loadSpec(t)
	var promised []string
	for route, operation := range operations {
		for status, response := range operation.Responses.Map() {
			if status != "default" {
				promised = append(promised, route+" "+status)
			}
			for mediaType, content := range response.Value.Content {
				if closeSchema(content.Schema); status != "default" && mediaType != "*/*" {
					promised = append(promised, route+" "+status+" "+mediaType)
				}
			}
		}
	}
	router, err := gorillamux.NewRouter(spec)
	if err != nil {
		t.Fatal(err)
	}
	archive := t.TempDir()
	c := servertest.Start(t, 1, servertest.Secure(t), func(config *server.Config) { config.Cluster.Archive.URL = archive })
	s := &specTour{t: t, node: c.URLs()[0], router: router, seen: map[string]bool{}}

	s.generators()
	s.sequences()
	s.partitions()
	s.codeSpaces()
	s.snowflakes()
	s.theRest()
	s.archive()
	spare := c.Add(func(config *server.Config) { config.Cluster.Join = nil })
	s.visit(200, fmt.Sprintf(`POST /v1/nodes {"gossip_addr": %q}`, c.Config(spare).Cluster.GossipAddr))
	s.visit(200, `POST /v1/leader/transfer {"to": "n1"}`)
	s.visit(200, "POST /v1/upgrade/finish")
	s.visit(200, "DELETE /v1/nodes/n2?force=false")

	for _, reply := range promised {
		if !s.seen[reply] {
			t.Errorf("this test never got %s", reply)
		}
	}
}

func (s *specTour) generators() {
	for _, kind := range []string{"/v1/sequences", "/v1/codespaces", "/v1/snowflakes"} {
		s.visit(200, "GET "+kind)
		s.visit(404, "GET "+kind+"/a")
		s.visit(201, "PUT "+kind+"/a")
		s.visit(200, "PUT "+kind+"/a {}")
		s.visit(201, "PUT "+kind+"/retired")
		s.visit(204, "DELETE "+kind+"/retired")
		s.visit(200, "GET "+kind+"/retired")
		s.visit(200, "GET "+kind+"?limit=1")
	}
	for _, generator := range []string{"/v1/sequences/a", "/v1/snowflakes/a"} {
		public := s.visitAsBoth(200, "POST "+generator+`/encrypt {"ids": ["42"]}`)["public_ids"]
		s.visitAsBoth(200, fmt.Sprintf(`POST %s/decrypt {"public_ids": %q}`, generator, public))
		s.visit(200, "GET "+generator+"/key")
	}
}

func (s *specTour) sequences() {
	s.visitAsBoth(200, `POST /v1/sequences/a/blocks {"size": 10}`, "Idempotency-Key: k")
	s.visit(422, `POST /v1/sequences/a/blocks {"size": 11}`, "Idempotency-Key: k")
	s.visitAsBoth(200, `POST /v1/sequences/a/ids {"count": 2}`)
	s.visit(410, "POST /v1/sequences/retired/ids")
	s.visit(201, `PUT /v1/sequences/chat {"start": "9007199254740993", "step": 2, "max": "9007199254741001", "max_block": 9, "keep_keys": 9, "partitioned": true}`)
	s.visit(200, `POST /v1/sequences/chat/advance {"past": "9007199254741001", "partition": "p"}`)
	s.visit(409, `POST /v1/sequences/chat/blocks {"partition": "p"}`)
	s.visit(400, "POST /v1/sequences/chat/blocks")
	s.visit(200, "GET /v1/sequences/chat?partition=q")
	s.visit(201, `PUT /v1/sequences/receipts {"start": "5", "partitioned": true, "ledger": true, "format": "B-{partition}-{id}"}`)
	s.visit(200, `POST /v1/sequences/receipts/blocks {"partition": "p"}`, "Idempotency-Key: k")
	s.visit(200, "GET /v1/sequences/receipts/ledger?limit=1")
	s.visit(200, "GET /v1/sequences/receipts/ledger?partition=p&key=k&id=5")
	s.visit(200, "GET /v1/sequences/receipts/parse?text=B-p-5")
	s.visit(201, `PUT /v1/sequences/tickets {"format": "T{id}"}`)
	s.visit(200, "POST /v1/sequences/tickets/ids")
}

func (s *specTour) codeSpaces() {
	s.visit(201, `PUT /v1/codespaces/own {"characters": "abc", "length": 3, "scramble": false, "blocked_words": ["cab"], "reserved": ["api"]}`)
	s.visitAsBoth(200, `POST /v1/codespaces/a/codes {"count": 2}`)
	s.visitAsBoth(201, `POST /v1/codespaces/a/aliases {"alias": "launch"}`, "Idempotency-Key: k")
	s.visit(200, "GET /v1/codespaces/a/codes/launch")
	s.visit(200, "POST /v1/codespaces/a/freeze")
	s.visit(200, "POST /v1/codespaces/a/imports new\n", "Content-Type: application/octet-stream")
	s.visit(200, "POST /v1/codespaces/a/imports?column=slug&skip_invalid=true slug\nlaunch\na?b\n", "Content-Type: application/octet-stream")
	s.visit(200, "POST /v1/codespaces/a/resume")
}

func (s *specTour) snowflakes() {
	s.visit(201, `PUT /v1/snowflakes/tweets {"layout": "twitter", "workers": "4-7", "max_ttl": "30s", "fields": {"datacenter": 1}}`)
	s.visit(201, `PUT /v1/snowflakes/photos {"layout": "instagram"}`)
	s.visitAsBoth(200, `POST /v1/snowflakes/photos/ids {"count": 2, "fields": {"shard": 5}}`)
	s.visit(200, "GET /v1/snowflakes/tweets/ids/1541815603606036480")
	s.visit(200, "GET /v1/snowflakes/a/leases")
	lease := s.visit(200, `POST /v1/snowflakes/a/leases {"ttl": "60s"}`)
	s.visit(200, "GET /v1/snowflakes/a/leases")
	s.visit(200, fmt.Sprintf("POST /v1/snowflakes/a/leases/%s/renew", lease["lease"]))
	s.visit(204, fmt.Sprintf("DELETE /v1/snowflakes/a/leases/%s?last_ms=%.0f", lease["lease"], lease["from_ms"]))
}

func (s *specTour) archive() {
	for _, step := range [][2]string{{"GET /v1/archive", "enabled"}, {"DELETE /v1/archive?force=false", "disabled"}, {"PUT /v1/archive", "enabled"}} {
		if state := s.visit(200, step[0])["state"]; state != step[1] {
			s.t.Errorf("%s: the state is %v, want %s", step[0], state, step[1])
		}
	}
}

func (s *specTour) theRest() {
	for _, format := range []string{"uuid4", "uuid7", "ulid", "objectid"} {
		s.visit(200, fmt.Sprint("GET /v1/decode/", s.visitAsBoth(200, "POST /v1/ids/"+format)["ids"].([]any)[0]))
	}
	s.visit(200, "GET /v1/decode/175928847299117063?layout=discord")
	s.visit(200, "GET /v1/identify?text=1&tenant=acme&generator=s")
	s.visit(200, "GET /v1/troubles")
	token := s.visit(201, `PUT /v1/tokens/shop {"role": "issue", "prefix": "shop."}`)["token"]
	s.visit(403, "GET /v1/tokens", fmt.Sprint("Authorization: Bearer ", token))
	s.visit(200, `PUT /v1/tokens/shop {"ids_per_hour": 5}`)
	s.visit(200, "GET /v1/tokens")
	s.visit(200, "GET /v1/definitions")
	s.visit(200,
		`POST /v1/definitions/plan {"definitions": [{"kind": "sequences", "name": "a", "settings": [{"name": "step", "value": "2"}]}]}`)
	s.visit(204, "DELETE /v1/tokens/shop")
	s.visit(401, "GET /v1/tokens", fmt.Sprint("Authorization: Bearer ", token))
	for _, path := range []string{"/", "/static/page.js", "/openapi.json", "/livez", "/readyz", "/v1/status?digest=true", "/v1/nodes", "/metrics", "/v1/backup"} {
		s.visit(200, "GET "+path)
	}
}
