package deltalog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go"
)

// readActions passes on the actions in a checkpoint file. Without files, the
// columns of add and remove are not decoded.
func readActions(data []byte, files bool, use func(Action) error) (err error) {
	defer func() {
		if r := recover(); r != nil { // parquet-go trusts what it reads
			err = fmt.Errorf("%v", r)
		}
	}()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	r := &rowReader{files: files}
	defer r.close()
	root := r.plan(file.Root(), reflect.TypeFor[Action]())
	if root == nil && r.err == nil {
		return errors.New("it has none of a checkpoint's columns")
	}
	for row := int64(0); row < file.NumRows() && r.err == nil; row++ {
		var a Action
		if root.read(reflect.ValueOf(&a).Elem()); r.err == nil && a.subject() != "" {
			a.complete()
			r.err = use(a)
		}
	}
	return r.err
}

// A rowReader assembles rows from the columns that match the fields of an [Action].
type rowReader struct {
	files   bool
	cursors []*cursor
	err     error
}

// A node reads one column of the file, with those below it, into a Go value.
type node struct {
	column *parquet.Column
	leaves []*cursor
	fill   func(reflect.Value)
}

// absent reports whether the level has no value here, and if so steps over it.
func (n *node) absent(level *parquet.Column) bool {
	if n.leaves[0].peek().DefinitionLevel() >= level.MaxDefinitionLevel() {
		return false
	}
	for _, leaf := range n.leaves {
		leaf.take()
	}
	return true
}

func (n *node) read(v reflect.Value) {
	if n.absent(n.column) {
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	n.fill(v)
}

// each calls read for every occurrence of a repeated level.
func (n *node) each(level *parquet.Column, read func()) {
	for more := !n.absent(level); more; more = n.leaves[0].peek().RepetitionLevel() == level.MaxRepetitionLevel() {
		read()
	}
}

var leafKinds = map[reflect.Kind]parquet.Kind{
	reflect.Bool: parquet.Boolean, reflect.Int32: parquet.Int32, reflect.Int64: parquet.Int64, reflect.String: parquet.ByteArray,
}

// plan returns nil if the column is missing, or holds nothing of t.
func (r *rowReader) plan(c *parquet.Column, t reflect.Type) *node {
	if c == nil {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	n, first := &node{column: c}, len(r.cursors)
	switch kind, leaf := leafKinds[t.Kind()]; {
	case leaf && c.Leaf() && c.Type().Kind() == kind:
		n.fill = r.planLeaf(c)
	case t.Kind() == reflect.Struct && !c.Leaf():
		n.fill = r.planStruct(c, t)
	case len(c.Columns()) == 1 && c.Columns()[0].Repeated():
		n.fill = r.planRepeated(n, c.Columns()[0], t)
	}
	if n.fill == nil {
		r.err = fmt.Errorf("column %v has the wrong type", c.Path())
	}
	if n.leaves = r.cursors[first:]; len(n.leaves) == 0 {
		return nil
	}
	return n
}

func (r *rowReader) planLeaf(c *parquet.Column) func(reflect.Value) {
	values := &cursor{reader: r, pages: c.Pages()}
	r.cursors = append(r.cursors, values)
	return func(v reflect.Value) {
		switch value := values.take(); v.Kind() {
		case reflect.Bool:
			v.SetBool(value.Boolean())
		case reflect.Int32:
			v.SetInt(int64(value.Int32()))
		case reflect.Int64:
			v.SetInt(value.Int64())
		default:
			v.SetString(string(value.ByteArray()))
		}
	}
}

func (r *rowReader) planStruct(c *parquet.Column, t reflect.Type) func(reflect.Value) {
	members := make([]*node, t.NumField())
	for i := range members {
		if name := columnName(t.Field(i)); name != "" && (r.files || (name != "add" && name != "remove")) {
			members[i] = r.plan(c.Column(name), t.Field(i).Type)
		}
	}
	return func(v reflect.Value) {
		for i, member := range members {
			if member != nil {
				member.read(v.Field(i))
			}
		}
	}
}

// planRepeated returns nil unless the level holds the elements or entries of t.
func (r *rowReader) planRepeated(n *node, level *parquet.Column, t reflect.Type) func(reflect.Value) {
	inner := level.Columns()
	if level.Leaf() { // the old form of a list, with two levels
		inner = []*parquet.Column{level}
	}
	switch {
	case t.Kind() == reflect.Slice && len(inner) == 1:
		element := r.plan(inner[0], t.Elem())
		return func(v reflect.Value) {
			list := []string{}
			n.each(level, func() {
				list = append(list, "")
				element.read(reflect.ValueOf(&list[len(list)-1]).Elem())
			})
			v.Set(reflect.ValueOf(list))
		}
	case t.Kind() == reflect.Map && len(inner) == 2:
		keys, values := r.plan(inner[0], t.Key()), r.plan(inner[1], t.Elem())
		return func(v reflect.Value) {
			texts := Texts{}
			n.each(level, func() {
				var key string
				var value *string
				keys.read(reflect.ValueOf(&key).Elem())
				values.read(reflect.ValueOf(&value).Elem())
				texts[key] = value
			})
			v.Set(reflect.ValueOf(texts))
		}
	}
	return nil
}

func (r *rowReader) close() {
	for _, c := range r.cursors {
		parquet.Release(c.page)
		_ = c.pages.Close() // they are in memory
	}
}

// A cursor steps through the values of one column, nulls included.
type cursor struct {
	reader *rowReader
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [128]parquet.Value
	ahead  []parquet.Value
}

// peek returns the zero value at the column's end.
func (c *cursor) peek() parquet.Value {
	for len(c.ahead) == 0 {
		if err := c.refill(); err != nil {
			if !errors.Is(err, io.EOF) {
				c.reader.err = err
			}
			return parquet.Value{}
		}
	}
	return c.ahead[0]
}

// take returns a value that is valid until the next call to the cursor.
func (c *cursor) take() parquet.Value {
	v := c.peek()
	if len(c.ahead) > 0 {
		c.ahead = c.ahead[1:]
	} else if c.reader.err == nil {
		c.reader.err = errors.New("a column ends before the last row")
	}
	return v
}

func (c *cursor) refill() (err error) {
	if c.values == nil {
		parquet.Release(c.page)
		if c.page, err = c.pages.ReadPage(); err != nil {
			c.page = nil
			return err
		}
		c.values = c.page.Values()
	}
	n, err := c.values.ReadValues(c.buffer[:])
	if c.ahead = c.buffer[:n]; errors.Is(err, io.EOF) || (n == 0 && err == nil) {
		c.values, err = nil, nil
	}
	return err
}
