package deltalog

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/parquetscan"
)

// readActions passes on the actions in a checkpoint file. It reads only the columns that are needed.
func readActions(ctx context.Context, file *parquetscan.File, need extent, use func(Action) error) error {
	stored := file.Names()
	columns := slices.DeleteFunc(actionType.Fields(), func(f arrow.Field) bool { return !slices.Contains(stored, f.Name) })
	if len(columns) == 0 {
		return &parquetscan.FormatError{Err: errors.New("it has none of a checkpoint's columns")}
	}
	if need < everything {
		columns = without(columns, "remove")
	}
	if need < liveFiles {
		columns = without(columns, "add")
	}
	if parsed := file.TypeOf("add", statsParsed); parsed != nil {
		columns = changeAdd(columns, func(fields []arrow.Field) []arrow.Field { return append(fields, nullable(statsParsed, parsed)) })
	}
	return file.Records(ctx, parquetscan.Options{Schema: arrow.NewSchema(columns, nil)}, func(rec arrow.Record, _ int64) error {
		read := readMembers(reflect.TypeFor[Action](), columns, rec.Column)
		for row := range int(rec.NumRows()) {
			var a Action
			read(reflect.ValueOf(&a).Elem(), row)
			if !a.isState() && a.Sidecar == nil {
				continue
			}
			a.complete()
			if err := use(a); err != nil {
				return err
			}
		}
		return nil
	})
}

// A reader sets a Go value, which is zero so far, from one row of an array.
type reader func(into reflect.Value, row int)

func newReader(t reflect.Type, values arrow.Array) reader {
	pointer := t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	read := readPresent(t, values)
	return func(into reflect.Value, row int) {
		if values.IsNull(row) {
			return
		}
		if pointer {
			into.Set(reflect.New(t))
			into = into.Elem()
		}
		read(into, row)
	}
}

// readPresent copies text, so that an action that is kept does not keep its record.
func readPresent(t reflect.Type, values arrow.Array) reader {
	switch values := values.(type) {
	case *array.Boolean:
		return func(into reflect.Value, row int) { into.SetBool(values.Value(row)) }
	case *array.Int32:
		return func(into reflect.Value, row int) { into.SetInt(int64(values.Value(row))) }
	case *array.Int64:
		return func(into reflect.Value, row int) { into.SetInt(values.Value(row)) }
	case *array.String:
		return func(into reflect.Value, row int) { into.SetString(strings.Clone(values.Value(row))) }
	case *array.Map:
		return func(into reflect.Value, row int) { into.Set(reflect.ValueOf(readTexts(values, row))) }
	case *array.List:
		return func(into reflect.Value, row int) {
			list := []string{}
			for at, end := values.ValueOffsets(row); at < end; at++ {
				list = append(list, textAt(values.ListValues(), at))
			}
			into.Set(reflect.ValueOf(list))
		}
	}
	return readMembers(t, values.DataType().(*arrow.StructType).Fields(), values.(*array.Struct).Field)
}

func textAt(values arrow.Array, at int64) string {
	return strings.Clone(values.(*array.String).Value(int(at)))
}

func readTexts(maps *array.Map, row int) Texts {
	texts := Texts{}
	for at, end := maps.ValueOffsets(row); at < end; at++ {
		var value *string
		if maps.Items().IsValid(int(at)) {
			value = new(textAt(maps.Items(), at))
		}
		texts[textAt(maps.Keys(), at)] = value
	}
	return texts
}

func readMembers(t reflect.Type, fields []arrow.Field, member func(int) arrow.Array) reader {
	readers := make([]reader, len(fields))
	for i, f := range fields {
		if f.Name == statsParsed { // it comes last, so it knows whether there were statistics as JSON
			readers[i] = func(add reflect.Value, row int) { restoreStats(add.Addr().Interface().(*Add), member(i), row) }
			continue
		}
		at := fieldNamed(t, f.Name)
		read := newReader(t.Field(at).Type, member(i))
		readers[i] = func(into reflect.Value, row int) { read(into.Field(at), row) }
	}
	return func(into reflect.Value, row int) {
		for _, read := range readers {
			read(into, row)
		}
	}
}
