package httpapi

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/internal/usertext"
)

const (
	maxParams = 32
	spaces    = " \t\r\n"
)

// readParams gathers the parameters of the query string and the body.
func (c *call) readParams() error {
	if err := c.parseForm(c.query); err != nil {
		return err
	}
	if c.route.stream || c.conn.Body().Len() == 0 {
		return nil
	}
	body, err := c.readBody()
	if err != nil {
		return err
	}
	if len(body) > largeBytes {
		return c.parseInTurn(body)
	}
	return c.parseBody(body)
}

// parseBody pays no heed to Content-Type, since curl -d calls everything a form.
func (c *call) parseBody(body []byte) error {
	body, err := usertext.Decode(body)
	if err != nil {
		return problem.New(problem.Invalid, "the body %v", err)
	}
	body = bytes.Trim(body, spaces)
	if !bytes.HasPrefix(body, []byte("{")) {
		return c.parseForm(string(body))
	}
	if !utf8.Valid(body) {
		return problem.New(problem.Invalid, "the body is JSON, and must be in UTF-8")
	}
	if !json.Valid(body) {
		return problem.New(problem.Invalid, "the body is not valid JSON: %v", json.Unmarshal(body, new(json.RawMessage)))
	}
	if half := halfCharacter(body); half != nil {
		return problem.New(problem.Invalid,
			"the body has %s, which is half of a character; the text was cut in the wrong place, or read in the wrong encoding", half)
	}
	return eachMember(string(body), c.addParam)
}

// jsonEscape matches one escape in valid JSON. Its group is a UTF-16 surrogate that lacks its partner.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// halfCharacter returns the first lone surrogate, or nil. Decoding would turn each into U+FFFD, and so two names into one.
func halfCharacter(body []byte) []byte {
	if !bytes.Contains(body, []byte(`\ud`)) && !bytes.Contains(body, []byte(`\uD`)) {
		return nil
	}
	for {
		match := jsonEscape.FindSubmatchIndex(body)
		switch {
		case match == nil:
			return nil
		case match[2] >= 0:
			return body[match[2]:match[3]]
		}
		body = body[match[1]:]
	}
}

func (c *call) parseForm(form string) error {
	for pair := range strings.SplitSeq(form, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr != nil || valueErr != nil {
			return problem.New(problem.Invalid, "the parameter %.60q has a %% that two hex digits do not follow; write it as %%25", rawName)
		}
		if err := c.addParam(param{name: name, value: value}); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) addParam(p param) error {
	if slices.ContainsFunc(c.params, func(earlier param) bool { return earlier.name == p.name }) {
		return problem.New(problem.Invalid, "the parameter %.60q is given twice", p.name)
	}
	if len(c.params) == maxParams {
		return problem.New(problem.Invalid, "there are more than %d parameters", maxParams)
	}
	c.params = append(c.params, p)
	return nil
}

// eachMember visits the members of an object, which must be valid JSON. Unlike
// encoding/json it shows repeated names, and leaves each value as it was written.
func eachMember(object string, visit func(param) error) error {
	for rest := object[1:]; ; {
		rest = strings.TrimLeft(rest, spaces+",")
		if rest[0] == '}' {
			return nil
		}
		var name, value string
		name, rest = cutValue(rest)
		value, rest = cutValue(strings.TrimLeft(rest, spaces+":"))
		if err := visit(param{name: unquote(name), value: value, json: true}); err != nil {
			return err
		}
	}
}

// cutValue splits off the value that text starts with, inside an object.
func cutValue(text string) (value, rest string) {
	depth, quoted := 0, false
	for i := 0; ; i++ {
		switch b := text[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			depth++
		case depth > 0 && (b == '}' || b == ']'):
			depth--
		case depth == 0 && strings.IndexByte(spaces+",:}]", b) >= 0:
			return text[:i], text[i:]
		}
	}
}

// unquote decodes a valid JSON string.
func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it is valid
	return text
}
