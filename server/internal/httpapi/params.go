package httpapi

import (
	"math"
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

func (c *call) given(name string) bool {
	_, ok := c.param(name)
	return ok
}

func (c *call) invalid(format string, args ...any) {
	if c.err == nil {
		c.err = problem.New(problem.Invalid, format, args...)
	}
}

func (c *call) require(name string) {
	if !c.given(name) {
		c.invalid("the parameter %s is required", name)
	}
}

// nonNegative returns nil if the parameter is left out.
func (c *call) nonNegative(name string) *int64 {
	if p, ok := c.param(name); ok {
		return new(c.parseInteger(p, 0, math.MaxInt64))
	}
	return nil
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
	c.awaitTurnFor(int(count))
	return count
}

// text returns "" if the parameter is left out, and refuses an empty one.
func (c *call) text(name string) string {
	p, ok := c.param(name)
	if !ok {
		return ""
	}
	text, ok := p.text()
	if !ok {
		c.invalid("%s must be a string, not %.60q", name, p.value)
	} else if text == "" {
		c.invalid("%s must not be empty", name)
	}
	return text
}

// flag is boolean for a parameter that is false if it is left out.
func (c *call) flag(name string) bool {
	value := c.boolean(name)
	return value != nil && *value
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

// list returns the elements of a JSON array, or of a form's value with commas. It
// counts them as it goes, since a body can hold half a million.
func (c *call) list(name string, most int) (items []param) {
	p, ok := c.param(name)
	if !ok {
		return nil
	}
	if p.json && p.value[0] != '[' {
		c.invalid("%s must be a list, not %.60q", name, p.value)
		return nil
	}
	for value := range p.elements {
		if len(items) == most {
			c.invalid("%s may have %d values, and has more", name, most)
			return nil
		}
		items = append(items, param{name: name, value: value, json: p.json})
	}
	return items
}

// elements yields the values in a list.
func (p param) elements(yield func(string) bool) {
	if !p.json {
		for value := range strings.SplitSeq(p.value, ",") {
			if value = strings.TrimSpace(value); value != "" && !yield(value) {
				return
			}
		}
		return
	}
	for rest := p.value[1:]; ; { // parseBody has checked it
		if rest = strings.TrimLeft(rest, spaces+","); rest[0] == ']' {
			return
		}
		var value string
		if value, rest = cutValue(rest); !yield(value) {
			return
		}
	}
}

// texts returns a list of strings, which is nil only if the parameter is left out.
func (c *call) texts(name string, most int) (texts []string) {
	if c.given(name) {
		texts = []string{}
	}
	for _, item := range c.list(name, most) {
		text, ok := item.text()
		if !ok {
			c.invalid("%s must be a list of strings, and %.60q is not one", name, item.value)
		}
		texts = append(texts, text)
	}
	return texts
}
