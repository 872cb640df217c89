package deffile

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/client"
)

var samples = []struct{ text, want string }{
	{"sequences:\n  a: {start: 9223372036854775807}", `[{{sequences a} [{start "9223372036854775807"}]}]`},
	{"\xef\xbb\xbf---\r\nsequences:\r\n  007:\r\ntokens:\r\n---\r\n", `[{{sequences 007} []}]`},
	{"\xff\xfe{\x00}\x00", `[]`},
	{"codespaces: {a: {reserved: [no, 1e3, 010]}}", `[{{codespaces a} [{reserved ["no","1e3","010"]}]}]`},
	{"snowflakes: {a: {fields: {dc: 3}}}", `[{{snowflakes a} [{fields {"dc":"3"}}]}]`},
	{"tokens: {a: {sha256: 12e4}}", `[{{tokens a} [{sha256 ["12e4"]}]}]`},
	{"sequences:\n  a: &a {step: 2}\n  b: {<<: *a, start: 3}", `[{{sequences a} [{step "2"}]} {{sequences b} [{start "3"} {step "2"}]}]`},

	{"# nothing\n", "f is empty"},
	{"sequences:\n\ta: {}", "line 2 is indented with a tab"},
	{"sequences:\n  a:\n    start:\u00a05\n    step: 1", "line 3 has a no-break space"},
	{"```yaml\nsequences:\n```", "line 1 is a fence"},
	{"\nsequence: {}", `f, line 2: "sequence" is not one of`},
	{"sequences:\n  - a", "f, line 2: sequences must be a mapping"},
	{"sequences:\n  a: 5", "f, line 2: a must be a mapping"},
	{"sequences:\n  a:\n  a:", `f, line 3: "a" is already in sequences, at line 2`},
	{"sequences:\n  a:\n    step: 1\n    step: 2", `f, line 4: mapping key "step" already defined`},
	{"codespaces:\n  a:\n    format: ####", "f, line 3: format has no value"},
	{"sequences:\n  a:\n    format: {id}", "f, line 3: format has no value"},
	{"sequences:\n  a: {start: !Ref x}", "f, line 2: start has the tag !Ref"},
	{"sequences: {}\n---\ntokens: {}", "f, line 2: a second document"},
	{"codespaces:\n  a: {reserved: [&w " + strings.Repeat("x", 20000) + strings.Repeat(", *w", 2000) + "]}", "more than 32 MiB"},
}

func TestRead(t *testing.T) {
	for _, sample := range samples {
		file, err := Read("f", strings.NewReader(sample.text))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(file.Definitions)
		}
		if !strings.Contains(got, sample.want) {
			t.Errorf("%.80q gave %.200s, want %s", sample.text, got, sample.want)
		}
	}
}

// Whatever can be read and written is read back the same.
func FuzzRead(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read("f", strings.NewReader(text))
		if err != nil {
			return
		}
		written, err := Write(func(yield func(client.Definition, error) bool) {
			for i := 0; i < len(file.Definitions) && yield(file.Definitions[i], nil); i++ {
			}
		})
		if err != nil { // a mapping holds something other than numbers
			return
		}
		again, err := Read("f", bytes.NewReader(written))
		if err != nil || !reflect.DeepEqual(again.Definitions, file.Definitions) {
			t.Fatalf("%q was written as %q, and then gave %v", text, written, err)
		}
	})
}
