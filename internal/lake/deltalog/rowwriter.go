package deltalog

import (
	"cmp"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/rows/column"
)

// An actionWriter writes a checkpoint file, and holds one row group of it.
type actionWriter struct {
	encoder *parquetfile.Writer
	pending *column.Table
	add     appender
	rows    int64
	// err is the first value that did not fit its column.
	err error
}

// An appender adds a Go value to a column.
type appender func(reflect.Value)

const pendingRows, rowGroupBytes = 1024, 8 << 20

func newActionWriter(out io.Writer, h Head) (*actionWriter, error) {
	schema, err := h.checkpointSchema()
	if err != nil {
		return nil, err
	}
	w := &actionWriter{}
	if w.pending, err = column.NewTable(schema); err != nil {
		return nil, err
	}
	if w.encoder, err = parquetfile.NewWriter(out, schema, parquetfile.Options{RowGroupBytes: rowGroupBytes}); err != nil {
		return nil, err
	}
	w.add = w.appendMembers(w.pending.Builder, reflect.TypeFor[Action]())
	if h.wantsV2() {
		err = w.write(Action{Checkpoint: &CheckpointMetadata{Version: h.Version}})
	}
	return w, err
}

func (w *actionWriter) write(a Action) error {
	w.add(reflect.ValueOf(a))
	w.rows++
	if w.err != nil || w.rows%pendingRows != 0 {
		return w.err
	}
	return w.flush()
}

func (w *actionWriter) flush() error {
	defer w.pending.Reset()
	rec, err := w.pending.Record()
	if err != nil {
		return err
	}
	return w.encoder.Write(rec)
}

func (w *actionWriter) finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.encoder.Close()
}

func (w *actionWriter) newAppender(b *column.Builder, t reflect.Type) appender {
	switch t.Kind() {
	case reflect.Pointer:
		present := w.newAppender(b, t.Elem())
		return orNull(b, func(v reflect.Value) { present(v.Elem()) })
	case reflect.Slice:
		return orNull(b, func(v reflect.Value) {
			for i := range v.Len() {
				b.Children()[0].AppendString(v.Index(i).String())
			}
			b.EndList()
		})
	case reflect.Map:
		value := w.newAppender(b.Children()[1], t.Elem())
		return orNull(b, func(v reflect.Value) {
			texts := v.Interface().(Texts)
			for _, key := range slices.Sorted(maps.Keys(texts)) {
				b.Children()[0].AppendString(key)
				value(reflect.ValueOf(texts[key]))
			}
			b.EndMap()
		})
	case reflect.Struct:
		return w.appendMembers(b, t)
	case reflect.Bool:
		return func(v reflect.Value) { b.AppendBool(v.Bool()) }
	case reflect.Int32:
		return func(v reflect.Value) { b.AppendInt32(int32(v.Int())) }
	case reflect.Int64:
		return func(v reflect.Value) { b.AppendInt64(v.Int()) }
	default:
		return func(v reflect.Value) { b.AppendString(v.String()) }
	}
}

func orNull(b *column.Builder, present appender) appender {
	return func(v reflect.Value) {
		if v.IsNil() {
			b.AppendNull()
		} else {
			present(v)
		}
	}
}

func (w *actionWriter) appendMembers(b *column.Builder, t reflect.Type) appender {
	members := make([]appender, len(b.Children()))
	for i, member := range b.Children() {
		switch name := member.Field().Name; name {
		case statsParsed:
			members[i] = func(add reflect.Value) { appendStats(member, add.Addr().Interface().(*Add)) }
		case partitionsParsed:
			members[i] = func(add reflect.Value) {
				w.err = cmp.Or(w.err, appendPartitions(member, add.Addr().Interface().(*Add)))
			}
		default:
			at := fieldNamed(t, name)
			field := w.newAppender(member, t.Field(at).Type)
			members[i] = func(v reflect.Value) { field(v.Field(at)) }
		}
	}
	return func(v reflect.Value) {
		for _, member := range members {
			member(v)
		}
		b.EndStruct()
	}
}
