package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

// planDefinitions reads each definition as its own PUT would, and has the service try them.
func planDefinitions(c *call, browser service.Browser) error {
	var definitions []service.Definition
	p, given := c.param("definitions")
	if !given || json.Unmarshal([]byte(p.value), &definitions) != nil {
		return problem.New(problem.Invalid, "definitions must be a list like that of GET /v1/definitions")
	}
	drafts := make([]service.Draft, len(definitions))
	for i, d := range definitions {
		drafts[i].Subject = d.Subject
		drafts[i].Params, drafts[i].Mistake = readDraft(c, d)
	}
	plan, err := browser.Plan(c.context(), drafts)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, plan)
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

// readSettings lets the binder read settings in place of the call's own parameters.
// The message of a mistake starts with the setting's name.
func readSettings[P service.DraftParams](c *call, settings []service.Setting) (params P, _ error) {
	own := c.params
	defer func() { c.params, c.err = own, nil }()
	c.params = nil

	fields := slices.DeleteFunc(fieldsOf(reflect.TypeFor[P]()), func(f field) bool { return f.param == "" || f.param == "create_only" })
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
