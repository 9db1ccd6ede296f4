package debezium

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/source/decode/internal/recordcols"
)

const (
	// unavailableUUID is Java's UUID.nameUUIDFromBytes of [Unavailable].
	unavailableUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	// unavailableHstore is for an hstore that is sent as JSON.
	unavailableHstore = `{"` + Unavailable + `":"` + Unavailable + `"}`

	lostValue = "Debezium did not send this large value, and the target cannot supply it; " +
		"set REPLICA IDENTITY FULL on the source table, or use Debezium's reselect post-processor"
)

// screen fails the rows with a placeholder that no sink could replace. One can
// only in the text or bytes of an update: a row that is created, as under a new
// primary key, has no stored value to keep.
func (s *sieve) screen(rows arrow.Record) {
	at := rows.Schema().FieldIndices(recordcols.Op)[0]
	ops := rows.Column(at).(*array.String)
	for i, values := range rows.Columns()[:at] {
		lost := lostIn(values)
		for row := 0; lost != nil && row < values.Len(); row++ {
			if op := ops.Value(row); op != "d" && values.IsValid(row) && lost(row, op == "u") {
				s.fail(row, rows.ColumnName(i), lostValue)
			}
		}
	}
}

// lostIn is nil for a type that has no placeholder.
func lostIn(values arrow.Array) func(row int, update bool) bool {
	switch values := values.(type) {
	case *array.String:
		return func(row int, update bool) bool {
			return !update && values.Value(row) == Unavailable || values.Value(row) == unavailableHstore
		}
	case *array.Binary:
		return func(row int, update bool) bool { return !update && values.ValueString(row) == Unavailable }
	case *array.Map:
		return lostAmong(values, values.Keys())
	case *array.List:
		return lostAmong(values, values.ListValues())
	}
	return nil
}

func lostAmong(lists array.ListLike, items arrow.Array) func(row int, update bool) bool {
	return func(row int, _ bool) bool {
		from, to := lists.ValueOffsets(row)
		if to-from == 1 {
			switch items := items.(type) {
			case *array.String:
				return items.Value(int(from)) == Unavailable || items.Value(int(from)) == unavailableUUID
			case *array.Binary:
				return items.ValueString(int(from)) == Unavailable
			}
		}
		// An array of numbers has the placeholder's bytes.
		if to-from != int64(len(Unavailable)) {
			return false
		}
		for i := range len(Unavailable) {
			if !holds(items, int(from)+i, Unavailable[i]) {
				return false
			}
		}
		return true
	}
}

func holds(items arrow.Array, i int, n byte) bool {
	switch items := items.(type) {
	case *array.Int16:
		return items.Value(i) == int16(n)
	case *array.Int32:
		return items.Value(i) == int32(n)
	case *array.Int64:
		return items.Value(i) == int64(n)
	case *array.Float32:
		return items.Value(i) == float32(n)
	case *array.Float64:
		return items.Value(i) == float64(n)
	case *array.Date32:
		return items.Value(i) == arrow.Date32(n)
	case *array.Timestamp:
		return items.Value(i) == arrow.Timestamp(n) || items.Value(i) == 1000*arrow.Timestamp(n)
	}
	return false
}
