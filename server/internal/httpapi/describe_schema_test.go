package httpapi

import (
	"cmp"
	"encoding"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ticketd/ticketd/server/internal/service"
)

// A schema is the part of OpenAPI's that the API needs.
type schema struct {
	Ref         string             `json:"$ref,omitempty"`
	Type        string             `json:"type,omitempty"`
	Format      string             `json:"format,omitempty"`
	Description string             `json:"description,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Minimum     *int64             `json:"minimum,omitempty"`
	Maximum     int64              `json:"maximum,omitempty"`
	MaxLength   int64              `json:"maxLength,omitempty"`
	MaxItems    int64              `json:"maxItems,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`

	order []string // of the properties
}

const (
	components = "#/components/schemas/"
	digits     = "^[0-9]+$"
)

// publicNames are for the types whose names in Go would not suit the API.
var publicNames = map[string]string{
	"overview.Overview": "Cluster", "overview.NodeInfo": "Node", "archive.Status": "Archive", "httpapi.problemReply": "Problem",
	"codeimport.Report": "ImportReport", "codeimport.Row": "ImportRow",
}

// A describer turns Go's types into schemas, and collects those of the structs by name.
type describer struct {
	sources
	named   map[string]*schema
	replies []string // the names of those that are replies, or parts of one
}

func (d *describer) register(typ reflect.Type, object *schema) *schema {
	name := cmp.Or(publicNames[typ.String()], strings.ToUpper(typ.Name()[:1])+typ.Name()[1:])
	object.Type = "object"
	if other := d.named[name]; other != nil && !slices.Equal(other.order, object.order) {
		d.t.Errorf("two types are called %s; add one to publicNames", name)
	}
	d.named[name] = object
	return &schema{Ref: components + name}
}

// reply describes a struct as encoding/json writes it.
func (d *describer) reply(typ reflect.Type) *schema {
	object := &schema{Properties: map[string]*schema{}}
	for _, f := range fieldsOf(typ) {
		if f.param == "" {
			continue
		}
		object.add(f.param, d.member(typ, f), !strings.Contains(f.Tag.Get("json"), ",omit"))
	}
	ref := d.register(typ, object)
	if name := strings.TrimPrefix(ref.Ref, components); !slices.Contains(d.replies, name) {
		d.replies = append(d.replies, name)
	}
	return ref
}

func (s *schema) add(name string, property *schema, required bool) {
	s.Properties[name], s.order = property, append(s.order, name)
	if required {
		s.Required = append(s.Required, name)
	}
}

// param describes a field as the binder reads it.
func (d *describer) param(owner reflect.Type, f field) *schema {
	s := d.member(owner, f)
	switch {
	case f.Type == reflect.TypeFor[service.Count]():
		s.Minimum, s.Maximum, s.Description = new(int64(1)), service.MaxCount, "How many. The default is 1."
	case s.Type == "integer" && f.Type.Kind() == reflect.Pointer:
		s.Minimum, s.Maximum = new(int64(0)), f.max
	case s.Type == "integer":
		s.Minimum, s.Maximum = new(int64(1)), f.max
	}
	if s.Maximum == math.MaxInt64 {
		s.Maximum = 0
	}
	return s
}

func (d *describer) member(owner reflect.Type, f field) *schema {
	s := d.value(f.Type, strings.HasSuffix(f.Tag.Get("json"), ",string"))
	if s.Ref == "" { // OpenAPI 3.0 allows nothing beside a reference
		s.Description = d.helpOf(owner, f.StructField)
	}
	if enum, ok := f.Tag.Lookup("enum"); ok {
		s.Enum = strings.Split(enum, ",")
	}
	_, limited := f.Tag.Lookup("max")
	switch {
	case limited && s.Type == "array":
		s.MaxItems = f.max
	case limited && s.Type == "string":
		s.MaxLength = f.max
	}
	return s
}

// value describes a type. With quoted, its integers are decimal strings.
func (d *describer) value(typ reflect.Type, quoted bool) *schema {
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		return d.value(typ.Elem(), quoted)
	case kind == reflect.Bool:
		return &schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &schema{Type: "number"}
	case typ == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), typ == reflect.TypeFor[string]():
		return &schema{Type: "string"}
	case kind == reflect.String:
		return &schema{Type: "string", Enum: d.of(typ).constants[typ.Name()]}
	case kind == reflect.Slice:
		return &schema{Type: "array", Items: d.value(typ.Elem(), quoted)}
	case kind == reflect.Map:
		return &schema{Type: "object", Values: d.value(typ.Elem(), typ == reflect.TypeFor[service.LastIDs]())}
	case kind == reflect.Struct:
		return d.reply(typ)
	case quoted:
		return &schema{Type: "string", Pattern: digits}
	}
	return &schema{Type: "integer", Format: "int64"}
}
