package httpapi

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// The parameters that hold many values. Each is counted while it is read, since a body can hold half a million.

// listOf reads a JSON array, or a form's value with commas. The result is nil only if
// the parameter is left out. With many items, it waits for the call's turn.
func listOf[T any](c *call, f *field, read func(param) T) []T {
	p, ok := c.param(f.param)
	if !ok {
		return nil
	}
	if p.json && p.value[0] != '[' {
		c.invalid("%s must be a list, not %.60q", p.name, p.scalar())
		return nil
	}
	var items []param
	for value := range p.elements {
		if int64(len(items)) == f.max {
			c.invalid("%s may have %d values, and has more", p.name, f.max)
			return nil
		}
		items = append(items, param{name: p.name, value: value, json: p.json})
	}
	if f.required && len(items) == 0 {
		c.invalid("%s must have 1 to %d values, not 0", p.name, f.max)
	}
	c.awaitTurnFor(int64(len(items)))
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = read(item)
	}
	return values
}

// elements yields the values in a list.
func (p param) elements(yield func(string) bool) {
	if !p.json {
		for value := range strings.SplitSeq(p.value, ",") {
			value = strings.TrimSpace(value)
			if value != "" && !yield(value) {
				return
			}
		}
		return
	}
	for rest := p.value[1:]; ; { // parseBody has checked it
		rest = strings.TrimLeft(rest, spaces+",")
		if rest[0] == ']' {
			return
		}
		var value string
		value, rest = cutValue(rest)
		if !yield(value) {
			return
		}
	}
}

func (c *call) itemText(item param) string {
	text, ok := item.text()
	if !ok {
		c.invalid("%s must be a list of strings, and %.60q is not one", item.name, item.value)
	}
	return text
}

func (c *call) itemID(item param) int64 {
	item.name = "each of " + item.name
	return c.parseInteger(item, 0, math.MaxInt64)
}

// No layout has more fields than bits, or a longer name for one.
const (
	maxFields    = 64
	maxFieldName = 32
)

// layoutFields reads {"shard": 5}, or the text "shard=5,tenant=2" that suits a form.
func (c *call) layoutFields(name string) service.Fields {
	p, ok := c.param(name)
	if !ok {
		return nil
	}
	fields := service.Fields{}
	add := func(field param) error {
		key := strings.ToLower(strings.TrimSpace(field.name))
		if _, twice := fields[key]; twice {
			c.invalid("%s names %q twice", name, key)
		} else if len(fields) == maxFields || len(key) > maxFieldName {
			c.invalid("%s has more names, or longer ones, than any layout", name)
		}
		field.name = fmt.Sprintf("the field %q", key)
		fields[key] = c.parseInteger(field, 0, maxExact)
		return c.err
	}

	text := p.scalar()
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		_ = eachMember(text, add) // its error is c.err
		return fields
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(strings.Replace(item, ":", "=", 1), "=")
		if !ok || strings.ContainsAny(key, "{[") {
			c.invalid(`%s must be like {"shard": 5} or shard=5,tenant=2, not %.60q`, name, text)
		}
		if err := add(param{name: key, value: value}); err != nil {
			break
		}
	}
	return fields
}

// lastIDs reads an object with an ID for each partition. Of a repeated partition's IDs, the highest counts.
func (c *call) lastIDs(name string) service.LastIDs {
	p, ok := c.param(name)
	if !ok {
		return nil
	}
	if !p.json || p.value[0] != '{' {
		c.invalid(`%s must be an object in a JSON body, such as {%[1]q: {"acme:2026": "123"}}, not %.60[2]q`, name, p.value)
		return nil
	}
	past, count := service.LastIDs{}, 0
	_ = eachMember(p.value, func(member param) error { // its error is c.err
		count++
		if count > fsm.MaxAdvances {
			c.invalid("%s has more than %d members; send them in several requests", name, fsm.MaxAdvances)
		}
		id, err := strconv.ParseInt(member.scalar(), 10, 64)
		if err != nil || id < 0 {
			c.invalid("the ID of the partition %.80q must be a whole number from 0 to %d, not %.60q",
				member.name, int64(math.MaxInt64), member.scalar())
		}
		past[member.name] = max(past[member.name], id)
		return c.err
	})
	return past
}
