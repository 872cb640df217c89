package httpapi

// These files write openapi.json, and the routes and replies in docs/reference.md, from the table in routes.go.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/internal/testkit"
	"github.com/ticketd/ticketd/internal/testkit/generated"
	"github.com/ticketd/ticketd/server/internal/service"
	"github.com/ticketd/ticketd/server/internal/service/servicetest"
)

const conventions = `A replicated service that never issues an ID twice. Any node answers any request.

What is shown as a JSON body may also be sent as a form or in the query string, and an empty body means all defaults. ` +
	`An unknown parameter is a 400. Numbers that can pass 2^53 are decimal strings in replies; a request may give any integer ` +
	"as a string or a number. `Accept: text/plain` gets IDs and codes as text, one a line; only the JSON is listed, so that " +
	"a generated client has one type for each reply.\n\n`x-roles` lists the roles of the tokens that may call an operation."

type object = map[string]any

type parameter struct {
	Name        string  `json:"name"`
	In          string  `json:"in"`
	Required    bool    `json:"required,omitempty"`
	Description string  `json:"description,omitempty"`
	Schema      *schema `json:"schema"`
}

// A description is all that is known of one route.
type description struct {
	*endpoint
	help       string
	roles      []fsm.Role
	parameters []parameter // also those of the body
	body       *schema
	result     *schema
}

func TestTheDescriptionIsFresh(t *testing.T) {
	d := &describer{sources: sources{t, map[string]*source{}}, named: map[string]*schema{}}
	callers := callerOfEachRole(t)
	var tags []object
	var page strings.Builder
	paths := map[string]object{}
	for _, group := range routes {
		tags = append(tags, object{"name": group.topic})
		fmt.Fprintf(&page, "\n### %s\n", group.topic)
		for _, r := range group.routes {
			described := d.route(r, callers)
			_, path, _ := strings.Cut(r.pattern, " ")
			if paths[path] == nil {
				paths[path] = object{}
			}
			paths[path][strings.ToLower(described.method)] = described.openAPI(group.topic)
			page.WriteString(described.markdown())
		}
	}
	refusal := object{
		"description": "After 504 `outcome_unknown` the request may have been applied. After a 429 or a 503, wait for `Retry-After`.",
		"headers":     object{"Retry-After": object{"description": "In seconds.", "schema": schema{Type: "integer"}}},
		"content":     object{problemType: object{"schema": d.reply(reflect.TypeFor[problemReply]())}},
	}
	spec := object{
		"openapi": "3.0.3", "info": object{"title": "ticketd", "version": "1", "description": conventions},
		"servers": []object{{"url": "/"}}, "security": []object{{"token": []string{}}, {}}, "tags": tags, "paths": paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "Needed with --admin-token-file."}},
			"responses":       object{"Problem": refusal},
			"schemas":         d.named,
		},
	}
	generated.File(t, "openapi.json", string(testkit.Must(json.MarshalIndent(spec, "", " "))(t))+"\n")
	generated.Section(t, root+"/docs/reference.md", "## Routes", page.String())
	generated.Section(t, root+"/docs/reference.md", "## Replies", d.repliesInMarkdown())
}

var allRoles = []fsm.Role{fsm.RoleIssue, fsm.RoleMonitor, fsm.RoleBackup, fsm.RoleAdmin}

func callerOfEachRole(t *testing.T) map[fsm.Role]service.Caller {
	s := servicetest.NewLog().Serve(t, service.Config{AdminTokens: []string{"admin"}})
	operator := testkit.Must(testkit.Must(s.Authenticate(t.Context(), "admin"))(t).Operator())(t)
	callers := map[fsm.Role]service.Caller{}
	for _, role := range allRoles {
		token, _, err := operator.PutToken(t.Context(), service.TokenDefinition{TokenName: service.TokenName{Name: string(role)}, Role: role})
		if err != nil {
			t.Fatal(err)
		}
		callers[role] = testkit.Must(s.Authenticate(t.Context(), token.Secret))(t)
	}
	return callers
}

// passes runs the caller's access check for a proof, which has the proof's name.
func passes(caller service.Caller, proof reflect.Type) bool {
	check := reflect.ValueOf(caller).MethodByName(proof.Name())
	name := []reflect.Value{reflect.ValueOf("name")}
	return check.Call(name[:check.Type().NumIn()])[1].IsNil()
}

func (d *describer) route(r route, callers map[fsm.Role]service.Caller) description {
	described := description{endpoint: newEndpoint(r), help: d.of(reflect.TypeFor[route]()).comments[r.pattern]}
	if described.help == "" || r.id == "" {
		d.t.Errorf("%s needs an id, and a comment above it", r.pattern)
	}
	for _, role := range allRoles {
		if r.role != nil && passes(callers[role], r.role) {
			described.roles = append(described.roles, role)
		}
	}
	described.parameters = d.parameters(described.endpoint)

	body := &schema{Properties: map[string]*schema{}}
	for _, p := range described.parameters {
		if p.In == "body" {
			body.add(p.Name, p.Schema, p.Required)
		}
	}
	if len(body.order) > 0 {
		described.body = d.register(r.params, body)
	}
	if r.reply != nil && r.reply != reflect.TypeFor[none]() {
		described.result = d.reply(r.reply)
	}
	return described
}

func (d *describer) parameters(e *endpoint) (all []parameter) {
	for _, segment := range e.segments {
		if name, ok := strings.CutPrefix(segment, "{"); ok {
			p := parameter{Name: strings.TrimSuffix(name, "}"), In: "path", Required: true, Schema: &schema{Type: "string"}}
			if at := slices.IndexFunc(e.fields, func(f field) bool { return f.segment == segment }); at >= 0 {
				p.Schema = d.param(e.params, e.fields[at])
			}
			all = append(all, p)
		}
	}
	in := "body"
	if e.stream || e.method == http.MethodGet || e.method == http.MethodDelete {
		in = "query"
	}
	for _, f := range e.fields {
		if f.param != "" {
			all = append(all, parameter{Name: f.param, In: in, Required: f.required, Schema: d.param(e.params, f)})
		}
	}
	if e.key == keyHonoured {
		key := &schema{Type: "string", MaxLength: maxKeyBytes, Description: "A retry with the same key gets the first reply, from any node."}
		all = append(all, parameter{Name: "Idempotency-Key", In: "header", Schema: key})
	}
	return all
}

func (d description) openAPI(topic string) object {
	summary, rest, _ := strings.Cut(strings.TrimSuffix(d.help, "."), ". ")
	op := object{"operationId": d.id, "tags": []string{topic}, "summary": summary, "responses": d.responses()}
	if rest != "" {
		op["description"] = rest + "."
	}
	if d.role == nil {
		op["security"] = []object{}
	} else {
		op["x-roles"] = d.roles
	}
	var outsideBody []parameter
	bodyRequired := false
	for _, p := range d.parameters {
		if p.In == "body" {
			bodyRequired = bodyRequired || p.Required
			continue
		}
		bare := *p.Schema
		p.Description, bare.Description, p.Schema = bare.Description, "", &bare
		outsideBody = append(outsideBody, p)
	}
	if outsideBody != nil {
		op["parameters"] = outsideBody
	}
	if d.stream {
		op["requestBody"] = object{"required": true, "content": content("application/octet-stream", &schema{Type: "string", Format: "binary"})}
	} else if d.body != nil {
		op["requestBody"] = object{"required": bodyRequired, "content": content(jsonType, d.body)}
	}
	return op
}

func content(mediaType string, s *schema) object {
	if s == nil {
		return object{mediaType: object{}}
	}
	return object{mediaType: object{"schema": s}}
}

func (d description) statuses() []int {
	switch {
	case d.creates:
		return []int{http.StatusOK, http.StatusCreated}
	case d.result == nil && d.sends == "":
		return []int{http.StatusNoContent}
	}
	return []int{cmp.Or(d.status, http.StatusOK)}
}

func (d description) responses() object {
	all := object{"default": schema{Ref: "#/components/responses/Problem"}}
	for _, status := range d.statuses() {
		response := object{"description": http.StatusText(status)}
		if status != http.StatusNoContent {
			response["content"] = content(cmp.Or(d.sends, jsonType), d.result)
		}
		if d.key == keyHonoured {
			replayed := object{"description": "Present if this repeats an earlier reply.", "schema": schema{Type: "string"}}
			response["headers"] = object{"Idempotent-Replayed": replayed}
		}
		all[fmt.Sprint(status)] = response
	}
	return all
}

func (d description) markdown() string {
	who, result := "It needs no token", "none"
	if d.role != nil {
		who = "Roles: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(d.roles), "[]"), " ", ", ")
	}
	if d.result != nil {
		result = d.result.inWords()
	} else if d.sends != "" {
		result = "`" + d.sends + "`"
	}
	text := fmt.Sprintf("\n#### `%s`\n\n%s %s. Reply: %s.\n", d.pattern, d.help, who, result)
	rows := ""
	for _, p := range d.parameters {
		if p.In == "path" && p.Schema.Description == "" && p.Schema.Enum == nil {
			continue
		}
		kind := p.Schema.inWords()
		if p.In == "header" {
			kind += ", as a header"
		} else if p.Required {
			kind += ", required"
		}
		rows += generated.Row("`"+p.Name+"`", kind, p.Schema.Description)
	}
	if rows != "" {
		text += generated.Table("Parameter", "Type", "Meaning") + rows
	}
	return text
}

func (d *describer) repliesInMarkdown() string {
	text := "A field with a `?` may be absent.\n"
	for _, name := range slices.Sorted(slices.Values(d.replies)) {
		reply := d.named[name]
		text += "\n### " + name + "\n" + generated.Table("Field", "Type", "Meaning")
		for _, field := range reply.order {
			label := "`" + field + "`"
			if !slices.Contains(reply.Required, field) {
				label += "?"
			}
			text += generated.Row(label, reply.Properties[field].inWords(), reply.Properties[field].Description)
		}
	}
	return text
}

func (s *schema) inWords() string {
	switch name := strings.TrimPrefix(s.Ref, components); {
	case name != "":
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	case s.Enum != nil:
		return "`" + strings.Join(s.Enum, "`, `") + "`"
	case s.MaxItems > 0:
		return fmt.Sprintf("list of up to %d: %s", s.MaxItems, s.Items.inWords())
	case s.Items != nil:
		return "list: " + s.Items.inWords()
	case s.Values != nil:
		return "object: " + s.Values.inWords()
	case s.Pattern == digits:
		return "decimal string"
	case s.Format == "date-time":
		return "time"
	case s.MaxLength > 0:
		return fmt.Sprintf("string of up to %d bytes", s.MaxLength)
	case s.Maximum == maxExact:
		return fmt.Sprintf("%d to 2^53 - 1", *s.Minimum)
	case s.Maximum > 0:
		return fmt.Sprintf("%d to %d", *s.Minimum, s.Maximum)
	}
	return s.Type
}
