package httpapi

import (
	"encoding"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/service"
)

// A param is one parameter, as it was written.
type param struct {
	name, value string
	json        bool // value is JSON, not the text of a form
}

// text returns a string's contents. Whatever a form holds is text.
func (p param) text() (string, bool) {
	if !p.json {
		return p.value, true
	}
	if p.value[0] != '"' {
		return "", false
	}
	return unquote(p.value), true
}

// scalar returns a number or truth value, whether or not it was written as a string.
func (p param) scalar() string {
	if text, ok := p.text(); ok {
		return strings.TrimSpace(text)
	}
	return p.value
}

// The methods below read one parameter each. They note a bad one in c.err.

// param looks a parameter up. A JSON null counts as left out.
func (c *call) param(name string) (param, bool) {
	for _, p := range c.params {
		if p.name == name {
			return p, !p.json || p.value != "null"
		}
	}
	return param{}, false
}

func (c *call) invalid(format string, args ...any) {
	if c.err == nil {
		c.err = problem.New(problem.Invalid, format, args...)
	}
}

func (c *call) require(name string) {
	if _, given := c.param(name); !given {
		c.invalid("the parameter %s is required", name)
	}
}

// positive returns 0 if the parameter is left out.
func (c *call) positive(name string, most int64) int64 {
	if p, ok := c.param(name); ok {
		return c.parseInteger(p, 1, most)
	}
	return 0
}

func (c *call) parseInteger(p param, least, most int64) int64 {
	value, err := strconv.ParseInt(p.scalar(), 10, 64)
	if err != nil || value < least || value > most {
		c.invalid("%.80s must be a whole number from %d to %d, not %.60q", p.name, least, most, p.scalar())
		return least
	}
	return value
}

// count is how many IDs or codes are asked for. With many, it waits for the call's turn.
func (c *call) count() int64 {
	count := max(c.positive("count", service.MaxCount), 1)
	c.awaitTurnFor(count)
	return count
}

// text returns "" if the parameter is left out, and refuses an empty one.
func (c *call) text(name string, mostBytes int64) string {
	p, ok := c.param(name)
	if !ok {
		return ""
	}
	text, ok := p.text()
	switch {
	case !ok:
		c.invalid("%s must be a string, not %.60q", name, p.value)
	case text == "":
		c.invalid("%s must not be empty", name)
	case int64(len(text)) > mostBytes:
		c.invalid("%s has 1 to %d bytes, not %d", name, mostBytes, len(text))
	}
	return text
}

// boolean returns nil if the parameter is left out.
func (c *call) boolean(name string) *bool {
	p, ok := c.param(name)
	if !ok {
		return nil
	}
	value, err := strconv.ParseBool(p.scalar())
	if err != nil {
		c.invalid("%s must be true or false, not %.60q", name, p.scalar())
	}
	return &value
}

// unmarshal reads a parameter of a type that has its own syntax. It may be written as a string or a number.
func (c *call) unmarshal(name string, target encoding.TextUnmarshaler) {
	p, ok := c.param(name)
	if !ok {
		return
	}
	if err := target.UnmarshalText([]byte(p.scalar())); err != nil {
		c.invalid("%s %v", name, err)
	}
}
