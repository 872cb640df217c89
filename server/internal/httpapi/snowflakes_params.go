package httpapi

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ticketd/ticketd/fsm"
)

// No layout has more fields than bits, or a longer name for one.
const (
	maxFields    = 64
	maxFieldName = 32
)

// epoch is text, or a number of milliseconds.
func (c *call) epoch() string {
	if p, ok := c.param("epoch"); ok && p.scalar() != "" {
		return p.scalar()
	}
	return c.text("epoch")
}

// ttl reads a length of lease, such as "60s". Left out, it is 0.
func (c *call) ttl(name string) time.Duration {
	p, ok := c.param(name)
	if !ok {
		return 0
	}
	ttl, err := time.ParseDuration(p.scalar())
	if err != nil || ttl < time.Second || ttl > time.Hour {
		c.invalid("%s must be a duration from 1s to 1h, with its unit, not %.60q", name, p.scalar())
	}
	return ttl
}

// durationText writes a minute as "60s", which is easier to read than Go's "1m0s".
func durationText(ms int64) string {
	if ms%1000 == 0 {
		return fmt.Sprint(ms/1000, "s")
	}
	return fmt.Sprint(ms, "ms")
}

// workers reads "32-1023". Left out, it is the empty range.
func (c *call) workers() fsm.WorkerRange {
	p, ok := c.param("workers")
	if !ok {
		return fsm.WorkerRange{}
	}
	from, to, isRange := strings.Cut(p.scalar(), "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 62)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 62)
	// A lone 8 could mean worker 8 or eight workers.
	if !isRange || firstErr != nil || lastErr != nil || last < first {
		c.invalid(`workers must be a range from the first to the last, such as "32-1023" or "5-5", not %.60q`, p.scalar())
	}
	return fsm.WorkerRange{First: int64(first), Count: int64(last-first) + 1}
}

// fields reads {"shard": 5}, or the text "shard=5,tenant=2" that suits a form.
func (c *call) fields() map[string]int64 {
	p, ok := c.param("fields")
	if !ok {
		return nil
	}
	fields := map[string]int64{}
	add := func(field param) error {
		name := strings.ToLower(strings.TrimSpace(field.name))
		if _, twice := fields[name]; twice {
			c.invalid("fields names %q twice", name)
		} else if len(fields) == maxFields || len(name) > maxFieldName {
			c.invalid("fields has more names, or longer ones, than any layout")
		}
		field.name = fmt.Sprintf("the field %q", name)
		fields[name] = c.parseInteger(field, 0, maxExact)
		return c.err
	}

	text := p.scalar()
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		_ = eachMember(text, func(name, value string) error { return add(param{name: name, value: value, json: true}) }) // c.err has it
		return fields
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, value, ok := strings.Cut(strings.Replace(item, ":", "=", 1), "=")
		if !ok || strings.ContainsAny(name, "{[") {
			c.invalid(`fields must be like {"shard": 5} or shard=5,tenant=2, not %.60q`, text)
		}
		if add(param{name: name, value: value}) != nil {
			break
		}
	}
	return fields
}
