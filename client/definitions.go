package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"

	"github.com/ticketd/ticketd/internal/httpclient"
	"github.com/ticketd/ticketd/internal/paging"
)

// A Subject is a generator or a token.
type Subject struct {
	Kind string `json:"kind"` // sequences, codespaces, snowflakes or tokens
	Name string `json:"name"`
}

// A Definition is a generator or token as `ticketd apply` and `ticketd export` see it.
type Definition struct {
	Subject
	Settings []Setting `json:"settings"`
}

// A Setting is one of the API's parameters.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"` // JSON text
}

// A Plan says what some definitions would do, if they were applied in their order.
type Plan struct {
	Steps    []Step    `json:"steps"`    // one for each definition
	Unlisted []Subject `json:"unlisted"` // what the cluster has besides
}

// An Action is what a [Step] comes to.
type Action string

// The actions.
const (
	ActionCreate Action = "create"
	ActionChange Action = "change"
	ActionKeep   Action = "keep"
	ActionRefuse Action = "refuse"
)

// A Step is what one definition would do.
type Step struct {
	Subject
	Action  Action          `json:"action"`
	Changes []SettingChange `json:"changes,omitempty"`
	Refusal string          `json:"refusal,omitempty"`
	Notes   []string        `json:"notes,omitempty"`

	// These are for [Client.Apply].
	Omit     []string `json:"omit,omitempty"`
	Revision uint64   `json:"revision,string"`
}

// A SettingChange is what would become of one setting. Its values are JSON text.
type SettingChange struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"` // empty if the generator or token is new
	To   string `json:"to"`
}

type definitionList struct {
	Definitions []Definition `json:"definitions"`
}

// Definitions yields all that the client's token reaches and that is not retired, without the
// settings that are at their defaults. It holds one page at a time, and ends after an error.
func (c *Client) Definitions(ctx context.Context) iter.Seq2[Definition, error] {
	return paging.Each("definitions", func(page string, limit int) ([]Definition, string, error) {
		req := get("definitions")
		req.Query = pageQuery(page, limit)
		return readPage[Definition](ctx, c, req, "definitions")
	})
}

// Plan tries definitions, and changes nothing. It needs only a token that can read.
func (c *Client) Plan(ctx context.Context, definitions []Definition) (Plan, error) {
	req := post(definitionList{append([]Definition{}, definitions...)}, "definitions", "plan")
	req.Timeout = planTimeout
	return call[Plan](ctx, c, req)
}

// Apply carries out a definition's step of a [Plan]. If the generator has been changed or
// deleted since the plan was made, it fails with an [Error] whose code is "outdated".
func (c *Client) Apply(ctx context.Context, d Definition, step Step) error {
	body := map[string]json.RawMessage{}
	for _, s := range d.Settings {
		if !slices.Contains(step.Omit, s.Name) {
			body[s.Name] = json.RawMessage(s.Value)
		}
	}
	req := httpclient.Request{Method: http.MethodPut, Path: httpclient.Path(d.Kind, d.Name), Body: body, Change: true}
	if d.Kind != "tokens" { // they share one revision, which each step raises
		req.Create, req.Revision = true, step.Revision
	}
	return c.send(ctx, req)
}
