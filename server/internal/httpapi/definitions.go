package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/memo"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

// A plan has room for all the generators and tokens that a cluster holds by default.
const (
	maxPlanBytes       = 32 << 20
	maxPlanDefinitions = 150_000
)

var errNoDefinitions = problem.New(problem.Invalid, "definitions must be a list like that of GET /v1/definitions")

// planDefinitions reads each definition as its own PUT would, and has the service try them.
func planDefinitions(c *call, browser service.Browser) error {
	drafts, err := readDrafts(c)
	if err != nil {
		return err
	}
	plan, err := browser.Plan(c.context(), drafts)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, plan)
}

// readDrafts decodes one definition at a time, since a list of empty ones would take many times the memory of its text.
func readDrafts(c *call) (drafts []service.Draft, _ error) {
	p, _ := c.param("definitions")
	list := json.NewDecoder(strings.NewReader(p.value))
	start, _ := list.Token() // after an error it is nil
	if start != json.Delim('[') || !json.Valid([]byte(p.value)) {
		return nil, errNoDefinitions
	}
	for list.More() {
		var text json.RawMessage
		_ = list.Decode(&text) // the list is valid
		var d service.Definition
		switch {
		case len(drafts) == maxPlanDefinitions:
			return nil, problem.New(problem.TooLarge, "there are more than %d definitions", maxPlanDefinitions)
		case len(text) > maxBodyBytes:
			return nil, problem.New(problem.Invalid, "definition %d has more than the %d MiB that its PUT may have", len(drafts)+1, maxBodyBytes>>20)
		case json.Unmarshal(text, &d) != nil:
			return nil, errNoDefinitions
		}
		draft := service.Draft{Subject: d.Subject}
		draft.Params, draft.Mistake = readDraft(c, d)
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

func readDraft(c *call, d service.Definition) (service.DraftParams, error) {
	switch d.Kind {
	case "sequences":
		return readSettings[service.SequenceDefinition](c, d.Settings)
	case "codespaces":
		return readSettings[service.CodeSpaceDefinition](c, d.Settings)
	case "snowflakes":
		return readSettings[service.SnowflakeDefinition](c, d.Settings)
	case service.TokenKind:
		return readSettings[service.TokenDefinition](c, d.Settings)
	}
	return nil, problem.New(problem.Invalid, "the kind must be sequences, codespaces, snowflakes or tokens, not %.60q", d.Kind)
}

// settingFields saves a large plan from looking at the same types again for each definition.
var settingFields memo.Table[reflect.Type, []field]

func settingsOf(definition reflect.Type) []field {
	fields, _ := settingFields.Get(definition, func() ([]field, error) { // it never fails
		return slices.DeleteFunc(fieldsOf(definition), func(f field) bool { return f.param == "" || f.param == "create_only" }), nil
	})
	return fields
}

// readSettings lets the binder read settings in place of the call's own parameters.
// The message of a mistake starts with the setting's name.
func readSettings[P service.DraftParams](c *call, settings []service.Setting) (params P, _ error) {
	own := c.params
	defer func() { c.params, c.err = own, nil }()
	c.params = nil

	fields := settingsOf(reflect.TypeFor[P]())
	accepted := operation{fields: fields}.paramNames()
	for _, s := range settings {
		value := strings.Trim(s.Value, spaces)
		switch {
		case !slices.Contains(accepted, s.Name):
			return params, problem.New(problem.Invalid, "%.60s is not one of its settings, which are %s", s.Name, strings.Join(accepted, ", "))
		case !json.Valid([]byte(value)):
			return params, problem.New(problem.Invalid, "%s must have JSON text as its value, not %.60q", s.Name, value)
		}
		if err := c.addParam(param{name: s.Name, value: value, json: true}); err != nil {
			return params, err
		}
	}
	for i := range fields {
		c.fill(&fields[i], reflect.ValueOf(&params).Elem().FieldByIndex(fields[i].Index).Addr().Interface())
	}
	return params, c.err
}
