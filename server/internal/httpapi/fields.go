package httpapi

import (
	"cmp"
	"encoding"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/ticketd/ticketd/fsm"
	"github.com/ticketd/ticketd/server/internal/service"
)

// maxExact is the largest number that every JSON reader keeps exact.
const maxExact = 1<<53 - 1

// A field is one member of an operation's parameters. Its tags say where it comes from:
//
//	json:"size"       a parameter of the query or the body; with ",string" it may pass 2^53
//	path:"code"       the segment of the path that the route calls {code}
//	max:"256"         the highest number, the most bytes of a text, or the most items of a list
//	required:"true"   it must not be left out
//
// An int64 is 1 or more, so that 0 can mean "left out". An *int64 may be 0 too.
type field struct {
	reflect.StructField
	param    string // empty unless it is a parameter
	segment  string // such as "{code}"
	max      int64
	required bool
}

func fieldsOf(params reflect.Type) (fields []field) {
	for _, member := range reflect.VisibleFields(params) {
		if member.Anonymous {
			continue
		}
		f := field{StructField: member, max: maxExact, required: member.Tag.Get("required") == "true"}
		name, option, _ := strings.Cut(member.Tag.Get("json"), ",")
		if name != "-" {
			f.param = name
		}
		if name, ok := member.Tag.Lookup("path"); ok {
			f.segment = "{" + name + "}"
		}
		if option == "string" {
			f.max = math.MaxInt64
		}
		if limit, err := strconv.ParseInt(member.Tag.Get("max"), 10, 64); err == nil {
			f.max = limit
		}
		fields = append(fields, f)
	}
	return fields
}

// paramNames returns all that an operation accepts in the query or the body.
func (op operation) paramNames() (names []string) {
	for _, f := range op.fields {
		if f.param != "" {
			names = append(names, f.param)
		}
	}
	return names
}

// paramsOf reads the parameters that the route was declared with.
func paramsOf[P any](c *call) (P, error) {
	var params P
	value := reflect.ValueOf(&params).Elem()
	for i := range c.route.fields {
		f := &c.route.fields[i]
		if f.required {
			c.require(f.param)
		}
		target := value.FieldByIndex(f.Index)
		if f.segment != "" {
			target.SetString(c.segment(f.segment))
		} else {
			c.fill(f, target.Addr().Interface())
		}
	}
	return params, c.err
}

// fill sets a field, to which target points, in the way that its type asks for.
func (c *call) fill(f *field, target any) {
	switch target := target.(type) {
	case *string:
		*target = c.text(f.param, f.max)
	case *fsm.Role:
		*target = fsm.Role(c.text(f.param, f.max))
	case *int64:
		*target = c.positive(f.param, f.max)
	case **int64:
		if p, given := c.param(f.param); given {
			*target = new(c.parseInteger(p, 0, f.max))
		}
	case *bool:
		value := c.boolean(f.param)
		*target = value != nil && *value
	case **bool:
		*target = c.boolean(f.param)
	case *[]string:
		*target = listOf(c, f, c.itemText)
	case *[]int64:
		*target = listOf(c, f, c.itemID)
	case *service.Count:
		*target = service.Count(c.count())
	case *service.Fields:
		*target = c.layoutFields(f.param)
	case *service.LastIDs:
		*target = c.lastIDs(f.param)
	case encoding.TextUnmarshaler:
		c.unmarshal(f.param, target)

	// The rest is no parameter.
	case *fsm.Kind:
		*target = fsm.Kind(c.segments[1]) // as in /v1/sequences
	case **uint64: // of a service.Attempt, like the next two
		*target = c.revision()
	case *func() bool:
		*target = c.conn.Left
	case *func():
		*target = func() { c.setHeader("Ticketd-Archived", "false") }
	default:
		panic("the binder cannot read " + cmp.Or(f.param, f.Name))
	}
}

// revisionHeader carries the generator's revision as the client last saw it. A request
// that the client has given up on then cannot undo a later one, even if this node
// never learns that the client has hung up.
const revisionHeader = "Ticketd-Revision"

func (c *call) revision() *uint64 {
	sent := c.header(revisionHeader)
	if sent == "" {
		return nil
	}
	revision, err := strconv.ParseUint(sent, 10, 64)
	if err != nil {
		c.invalid("%s must be 0, or the number in an earlier reply, not %.40q", revisionHeader, sent)
	}
	return &revision
}
