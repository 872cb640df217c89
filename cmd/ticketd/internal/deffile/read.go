// Package deffile reads and writes the YAML file of `ticketd apply` and `ticketd export`.
//
// It knows the file's shape, and leaves the settings to the server. Each value goes there as the
// text that was typed, so YAML's guesses at types never round a number or turn the word "no" into false.
package deffile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ticketd/ticketd/client"
	"github.com/ticketd/ticketd/internal/usertext"
)

const (
	maxFileBytes = 32 << 20
	// maxValueBytes bounds all the values together, also where aliases repeat them. A node takes no more in one request.
	maxValueBytes = 32 << 20
	maxSettings   = 64
)

var kinds = []string{"sequences", "codespaces", "snowflakes", "tokens"}

// A File holds definitions in the order in which they were written.
type File struct {
	Name        string
	Definitions []client.Definition

	places     []place // one for each definition
	valueBytes int
}

// A place holds the line of a definition, and those of its settings.
type place struct {
	line     int
	settings map[string]int
}

// Locate names the line and the definition that a message is about. If
// the message starts with the name of a setting, the line is that setting's.
func (f *File) Locate(definition int, message string) string {
	d, p := f.Definitions[definition], f.places[definition]
	line := p.line
	for _, s := range d.Settings {
		if strings.HasPrefix(message, s.Name+" ") || strings.HasPrefix(message, s.Name+":") {
			line = p.settings[s.Name]
		}
	}
	return fmt.Sprintf("%s, line %d: %s/%.140s", f.Name, line, d.Kind, d.Name)
}

// Read reads a file. Its name is for messages.
func Read(name string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s has more than %d MiB; split it", name, maxFileBytes>>20)
	}
	text, err := usertext.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	f := &File{Name: name}
	root, err := f.parse(text)
	if err != nil {
		return nil, err
	}
	return f, f.eachPair(root, "the file", f.readKind)
}

func (f *File) mistake(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s", f.Name, node.Line, fmt.Sprintf(format, args...))
}

// parse returns the one document that is not empty.
func (f *File) parse(text []byte) (root *yaml.Node, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s is empty; it takes %s", f.Name, strings.Join(kinds, ", "))
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s is not valid YAML: %s%s", f.Name, yamlMessage(err), likelyCause(text))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, f.mistake(&document, "a second document starts here; join the two, or apply each on its own")
		default:
			root = document.Content[0]
		}
	}
}

func yamlMessage(err error) string {
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return typeErr.Errors[0]
	}
	return strings.TrimPrefix(err.Error(), "yaml: ")
}

// likelyCause looks for what editors and web pages leave in a file, since YAML's own message does not name it.
func likelyCause(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, so use spaces", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, so type a plain one", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a fence of Markdown's, so delete it", i+1)
		}
	}
	return ""
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// eachPair visits a mapping in its order. One that is left empty has no pairs.
func (f *File) eachPair(mapping *yaml.Node, what string, visit func(key, value *yaml.Node) error) error {
	mapping = resolve(mapping)
	if mapping.Kind != yaml.MappingNode && !isNull(mapping) {
		return f.mistake(mapping, "%s must be a mapping, with lines such as \"name: value\"", what)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := resolve(pair[0])
		if first, twice := lines[key.Value]; twice {
			return f.mistake(key, "%.140q is already in %s, at line %d", key.Value, what, first)
		}
		lines[key.Value] = key.Line
		if err := visit(key, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readKind(kind, definitions *yaml.Node) error {
	if !slices.Contains(kinds, kind.Value) {
		return f.mistake(kind, "%.60q is not one of %s", kind.Value, strings.Join(kinds, ", "))
	}
	return f.eachPair(definitions, kind.Value, func(name, settings *yaml.Node) error {
		return f.readDefinition(client.Subject{Kind: kind.Value, Name: name.Value}, name.Line, resolve(settings))
	})
}

func (f *File) readDefinition(subject client.Subject, line int, mapping *yaml.Node) error {
	if (mapping.Kind != yaml.MappingNode && !isNull(mapping)) || len(mapping.Content) > 2*maxSettings {
		return f.mistake(mapping, "%.140s must be a mapping of its settings, or {} for the defaults", subject.Name)
	}
	var values map[string]yaml.Node // decoding follows merge keys, and refuses a key that is repeated
	if err := mapping.Decode(&values); err != nil {
		return fmt.Errorf("%s, %s", f.Name, yamlMessage(err))
	}
	d, p := client.Definition{Subject: subject}, place{line, map[string]int{}}
	for name, node := range values {
		d.Settings = append(d.Settings, client.Setting{Name: name})
		p.settings[name] = node.Line
	}
	slices.SortFunc(d.Settings, func(a, b client.Setting) int { return strings.Compare(a.Name, b.Name) })
	for i, s := range d.Settings {
		node := values[s.Name]
		value, err := f.readValue(s.Name, resolve(&node))
		if err != nil {
			return err
		}
		d.Settings[i].Value = string(value)
	}
	f.Definitions, f.places = append(f.Definitions, d), append(f.places, p)
	return nil
}

// readValue returns the JSON of a text, of a list of texts, or of a mapping of them.
func (f *File) readValue(name string, node *yaml.Node) ([]byte, error) {
	if node.Kind == yaml.MappingNode {
		members := map[string]string{}
		err := f.eachPair(node, name, func(key, value *yaml.Node) (err error) {
			members[key.Value], err = f.readText(name, value)
			f.valueBytes += len(key.Value)
			return err
		})
		if err != nil {
			return nil, err
		}
		return json.Marshal(members)
	}
	items := node.Content
	if node.Kind == yaml.ScalarNode {
		items = []*yaml.Node{node}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		texts[i], err = f.readText(name, item)
		if err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.ScalarNode && name != "sha256" { // one hash stands for a list of one
		return json.Marshal(texts[0])
	}
	return json.Marshal(texts)
}

func (f *File) readText(name string, node *yaml.Node) (string, error) {
	node = resolve(node)
	f.valueBytes += len(node.Value) + 1
	switch {
	case f.valueBytes > maxValueBytes:
		return "", f.mistake(node, "the settings come to more than %d MiB; split the file", maxValueBytes>>20)
	case node.Kind != yaml.ScalarNode:
		return "", f.mistake(node, "%.60s has a list or mapping where a single value belongs", name)
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		return "", f.mistake(node, "%.60s has the tag %.60s, which means nothing here", name, node.Tag)
	case isNull(node):
		return "", f.mistake(node, "%.60s has no value; leave it out, or put quotes around a text that is null or starts with # or {", name)
	}
	return node.Value, nil
}
