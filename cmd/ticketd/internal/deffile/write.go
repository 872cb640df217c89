package deffile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ticketd/ticketd/client"
)

// Write returns the file that holds definitions, which must be grouped by kind.
// It encodes one at a time, because the encoder takes a hundred times the memory of its text.
func Write(definitions iter.Seq2[client.Definition, error]) (file []byte, _ error) {
	var kind string
	for d, err := range definitions {
		if err != nil {
			return nil, err
		}
		text, err := encode(d)
		if err != nil {
			return nil, err
		}
		if d.Kind == kind {
			_, text, _ = bytes.Cut(text, []byte("\n")) // the line that names the kind
		}
		file, kind = append(file, text...), d.Kind
	}
	if file == nil {
		return []byte("{}\n"), nil
	}
	return file, nil
}

// encode returns a file that holds one definition.
func encode(d client.Definition) ([]byte, error) {
	root, section, settings := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
	add(root, d.Kind, section)
	add(section, d.Name, settings)
	for _, s := range d.Settings {
		value, err := valueNode([]byte(s.Value))
		if err != nil {
			return nil, fmt.Errorf("%s of %s/%s: %w", s.Name, d.Kind, d.Name, err)
		}
		add(settings, s.Name, value)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

func add(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, textNode(key), value)
}

// textNode is written with quotes if YAML would take it for anything but text.
func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// valueNode turns JSON into YAML. Numbers keep their digits.
func valueNode(value json.RawMessage) (*yaml.Node, error) {
	node := &yaml.Node{Style: yaml.FlowStyle}
	switch {
	case bytes.HasPrefix(value, []byte(`"`)):
		var text string
		err := json.Unmarshal(value, &text)
		return textNode(text), err
	case bytes.HasPrefix(value, []byte("[")):
		var texts []string
		err := json.Unmarshal(value, &texts)
		node.Kind = yaml.SequenceNode
		for _, text := range texts {
			node.Content = append(node.Content, textNode(text))
		}
		return node, err
	case bytes.HasPrefix(value, []byte("{")):
		var numbers map[string]json.Number
		err := json.Unmarshal(value, &numbers)
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(numbers)) {
			add(node, key, &yaml.Node{Kind: yaml.ScalarNode, Value: numbers[key].String()})
		}
		return node, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}, nil
}
