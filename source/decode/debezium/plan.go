package debezium

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// A connectSchema is the part of an embedded schema that tells encodings.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct{ Scale json.Number }
	Fields            []*connectSchema
	Items, Values     *connectSchema
}

// field is nil if there is none.
func (s *connectSchema) field(name string) *connectSchema {
	for i := 0; s != nil && i < len(s.Fields); i++ {
		if f := s.Fields[i]; f != nil && strings.EqualFold(f.Field, name) {
			return f
		}
	}
	return nil
}

// A plan says how to rewrite the values of one column. It is nil for those that read as they are.
type plan struct {
	encoding
	column arrow.Type
	// members has a struct's plans by their names in lower case, and element is a list's or a map's.
	members map[string]*plan
	element *plan
}

// maxPlans bounds the memory of a topic whose records have ever more schemas.
const maxPlans = 64

// plan is for the rows of the events that have that text as their schema.
func (d *jsonDecoder) plan(text string) (*plan, error) {
	if p := d.plans[text]; p != nil {
		return p, nil
	}
	var schema *connectSchema
	if text != "" {
		if err := json.Unmarshal([]byte(text), &schema); err != nil {
			return nil, fmt.Errorf("not a schema of Kafka Connect: %w", err)
		}
	}
	if !d.Key {
		schema = schema.field("after")
	}
	if len(d.plans) >= maxPlans {
		clear(d.plans)
	}
	p := structPlan(d.row, schema, d.given)
	d.plans[strings.Clone(text)] = p
	return p, nil
}

func structPlan(t *arrow.StructType, s *connectSchema, given map[string]encoding) *plan {
	p := &plan{column: arrow.STRUCT, members: map[string]*plan{}}
	for _, f := range t.Fields() {
		p.members[strings.ToLower(f.Name)] = newPlan(f.Type, s.field(f.Name), given[f.Name])
	}
	return p
}

// newPlan believes an embedded schema, if it names an encoding, rather than the given one.
func newPlan(t arrow.DataType, s *connectSchema, e encoding) *plan {
	if s == nil {
		s = &connectSchema{}
	}
	switch t := t.(type) {
	case *arrow.StructType:
		return structPlan(t, s, nil)
	case *arrow.MapType:
		return &plan{column: arrow.MAP, element: newPlan(t.ItemType(), s.Values, e)}
	case *arrow.ListType:
		return &plan{column: arrow.LIST, element: newPlan(t.Elem(), s.Items, e)}
	}
	if own := named(s.Name); own.kind != unknown {
		var err error
		if own.scale, err = strconv.Atoi(string(s.Parameters.Scale)); err == nil || own.kind != unscaled {
			e = own
		}
	} else if s.Type == "string" {
		e = encoding{kind: plainText}
	}
	switch id := t.ID(); {
	case id == arrow.DATE32 && e.kind == unknown:
		e.kind = days
	case id == arrow.BINARY, id == arrow.BOOL, id == arrow.STRING && e.kind <= plainText,
		(arrow.IsInteger(id) || arrow.IsFloating(id)) && e.kind != unknown && e.kind < unscaled:
		return nil
	}
	return &plan{encoding: e, column: t.ID()}
}
