package httpapi

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzParams holds our reading of a JSON body against encoding/json's, and
// checks that no body or query makes a parameter's reader panic.
func FuzzParams(f *testing.F) {
	for _, seed := range []string{`{"a": "x\"}", "b": [1, {"c": "]"}, "d"], "e": null}`, "\ufeff{ }", "a=1&b=x,y&&c", "\xff\xfe{\x00}\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var c call
		if c.parseBody([]byte(body)) != nil {
			return
		}
		var want map[string]json.RawMessage
		isJSON := strings.HasPrefix(body, "{") && json.Unmarshal([]byte(body), &want) == nil
		if isJSON && len(want) != len(c.params) {
			t.Fatalf("read %+v, want %q", c.params, want)
		}
		for _, p := range c.params {
			if isJSON && string(want[p.name]) != p.value {
				t.Errorf("%q is %q, want %q", p.name, p.value, want[p.name])
			}
			c.positive(p.name, maxExact)
			c.boolean(p.name)
			c.text(p.name, 10)
			c.layoutFields(p.name)
			c.lastIDs(p.name)
			listOf(&c, &field{param: p.name, max: 3}, c.itemText)
		}
	})
}
