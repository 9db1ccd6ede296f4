package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// sorts is a set of the sorts of value that one place in the objects has held.
type sorts uint8

const (
	boolean sorts = 1 << iota
	// integer is one that a DOUBLE holds too, long any other of 64 bits, and huge one that only a DECIMAL holds.
	integer
	long
	huge
	fraction
	text
	list
	structure
)

const (
	// maxDepth is where nested values become text, and maxFields the most keys that can be columns.
	maxDepth  = 40
	maxFields = 5000
)

var errTooManyKeys = fmt.Errorf("the objects have more than the limit of %d different keys; give the table a schema, with a MAP for an object whose keys are data", maxFields)

// A shape sums up the values at one place. Keys that differ only in letter case are one, as they are for the decoder.
type shape struct {
	sorts sorts
	// seen counts the values, nulls too.
	seen    int64
	element *shape
	names   []string
	// members has each key as it is spelled, and in lower case.
	members map[string]*shape
}

// A survey takes objects into a shape.
type survey struct {
	root shape
	// only, unless nil, has the top-level keys that matter, in lower case. The others are passed over.
	only map[string]bool
	// flat passes over what is inside the top-level values.
	flat   bool
	fields int

	object []byte
	at     int
}

// add takes in an object. It checks only as much of the syntax as it needs.
func (s *survey) add(object []byte) error {
	s.object, s.at = object, 0
	return s.value(&s.root, 0)
}

// peek gives the next byte after any white space, or 0 at the end.
func (s *survey) peek() byte {
	for ; s.at < len(s.object); s.at++ {
		if c := s.object[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (s *survey) expected(what string) error {
	return fmt.Errorf("not valid JSON: expected %s, found %.30q", what, s.object[min(s.at, len(s.object)):])
}

// value takes a value into a shape, which may be nil.
func (s *survey) value(into *shape, depth int) error {
	if into == nil {
		into = &shape{sorts: text}
	}
	into.seen++
	switch c := s.peek(); {
	case depth > 10*maxDepth:
		return errors.New("the values are nested too deeply")
	case c == '"':
		into.sorts |= text
		_, err := s.quoted()
		return err
	case c != '{' && c != '[':
		return s.word(into)
	case depth >= maxDepth || depth > 0 && s.flat:
		into.sorts |= text
	}
	return s.nested(into, depth)
}

func (s *survey) quoted() ([]byte, error) {
	start := s.at
	for s.at++; s.at < len(s.object); s.at++ {
		switch s.object[s.at] {
		case '\\':
			s.at++
		case '"':
			s.at++
			return s.object[start:s.at], nil
		}
	}
	return nil, s.expected("a closing quote")
}

func (s *survey) word(into *shape) error {
	start := s.at
	for s.at < len(s.object) && s.object[s.at] > ' ' && s.object[s.at] != ',' && s.object[s.at]|0x20 != '}' {
		s.at++
	}
	word := s.object[start:s.at]
	digits := bytes.TrimPrefix(word, []byte("-"))
	switch {
	case string(word) == "null":
	case string(word) == "true" || string(word) == "false":
		into.sorts |= boolean
	case string(digits) == "NaN" || string(digits) == "Infinity":
		into.sorts |= fraction
	case len(digits) == 0 || digits[0]-'0' > 9:
		s.at = start
		return s.expected("a value")
	default:
		into.sorts |= sortOfNumber(word, len(digits))
	}
	return nil
}

func sortOfNumber(number []byte, digits int) sorts {
	const inDouble, inDecimal = 15, 38
	switch {
	case bytes.ContainsAny(number, ".eE"):
		return fraction
	case digits <= inDouble:
		return integer
	case digits > inDecimal:
		return text
	}
	if _, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return long
	}
	return huge
}

// nested takes in an object or an array. Under a place that is text anyway, it notes nothing.
func (s *survey) nested(into *shape, depth int) error {
	opening := s.peek()
	closing, sort := opening+('}'-'{'), map[bool]sorts{true: structure, false: list}[opening == '{']
	into.sorts |= sort
	for s.at++; s.peek() != closing; {
		var inner *shape
		var err error
		switch {
		case sort == structure:
			inner, err = s.member(into, depth)
		case into.sorts&text == 0 && into.element == nil:
			into.element = &shape{}
			fallthrough
		default:
			inner = into.element
		}
		if err == nil {
			err = s.value(inner, depth+1)
		}
		if err != nil {
			return err
		}
		if s.peek() == ',' {
			s.at++
		} else if s.peek() != closing {
			return s.expected("a comma or " + string(closing))
		}
	}
	s.at++
	return nil
}

// member reads a key and its colon, and gives the key's shape, or nil if that does not matter.
func (s *survey) member(of *shape, depth int) (*shape, error) {
	if s.peek() != '"' {
		return nil, s.expected("a key in double quotes")
	}
	quoted, err := s.quoted()
	if err != nil {
		return nil, err
	}
	if s.peek() != ':' {
		return nil, s.expected("a colon")
	}
	s.at++
	if known, found := of.members[string(quoted)]; found || of.sorts&text != 0 {
		return known, nil
	}
	var name string
	if err := json.Unmarshal(quoted, &name); err != nil {
		return nil, fmt.Errorf("not valid JSON: the key %.40s: %w", quoted, err)
	}
	folded := strings.ToLower(name)
	if name == "" || depth == 0 && s.only != nil && !s.only[folded] && len(of.members) > 2*maxFields {
		return nil, nil
	}
	if of.members == nil {
		of.members = map[string]*shape{}
	}
	// Folded names start with a space, and spellings with their quote.
	if of.members[" "+folded] == nil && (depth > 0 || s.only == nil || s.only[folded]) {
		if s.fields++; s.fields > maxFields {
			return nil, errTooManyKeys
		}
		of.members[" "+folded], of.names = &shape{}, append(of.names, name)
	}
	of.members[string(quoted)] = of.members[" "+folded]
	return of.members[" "+folded], nil
}

// named gives a member's shape, or nil.
func (s *shape) named(name string) *shape { return s.members[" "+strings.ToLower(name)] }

func (s *shape) fields() (fields []arrow.Field) {
	for _, name := range s.names {
		fields = append(fields, arrow.Field{Name: name, Type: s.named(name).dataType(), Nullable: true})
	}
	return fields
}

// scalars has the sorts that each type keeps as they are, the narrowest type first.
var scalars = []struct {
	sorts sorts
	arrow.DataType
}{
	{boolean, arrow.FixedWidthTypes.Boolean},
	{integer | long, arrow.PrimitiveTypes.Int64},
	{integer | long | huge, &arrow.Decimal128Type{Precision: 38}},
	{integer | fraction, arrow.PrimitiveTypes.Float64},
}

// dataType falls back on STRING, which holds any value as its JSON text. s may be nil.
func (s *shape) dataType() arrow.DataType {
	switch {
	case s == nil || s.sorts == 0:
		return arrow.BinaryTypes.String
	case s.sorts == list:
		return arrow.ListOf(s.element.dataType())
	case s.sorts == structure && len(s.names) > 0:
		return arrow.StructOf(s.fields()...)
	}
	for _, t := range scalars {
		if s.sorts&^t.sorts == 0 {
			return t.DataType
		}
	}
	return arrow.BinaryTypes.String
}

// fits reports whether a type that [shape.dataType] gave keeps all the values as they are. s may be nil.
func (s *shape) fits(t arrow.DataType) bool {
	if s == nil || t.ID() == arrow.STRING {
		return true
	}
	switch t := t.(type) {
	case *arrow.ListType:
		return s.sorts&^list == 0 && s.element.fits(t.Elem())
	case *arrow.StructType:
		for _, f := range t.Fields() {
			if !s.named(f.Name).fits(f.Type) {
				return false
			}
		}
		return s.sorts&^structure == 0
	}
	for _, scalar := range scalars {
		if scalar.ID() == t.ID() {
			return s.sorts&^scalar.sorts == 0
		}
	}
	return false
}
