package transform

import (
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/engine/transform/internal/watermark"
)

// An eventTime says that a column carries event time, and how far that has come.
// The column is a TIMESTAMP, or a window, whose time is its last microsecond.
// It never changes, and the copies of a column share it.
type eventTime struct {
	// clocks give the column's watermark, which is the lowest of theirs.
	clocks []keyed.Clock
	// width is the size of the windows, if the column has any.
	width time.Duration
}

// timeAfter is for a column that a step passes on no later than its own watermark
// reaches it, such as an aggregate's window.
func timeAfter(step *keyed.Spec, width time.Duration) *eventTime {
	return &eventTime{clocks: []keyed.Clock{{Step: step, Lag: step.Lateness.Microseconds()}}, width: width}
}

// windowed is for the windows of some size that hold a column's times. t may be nil.
func (t *eventTime) windowed(size time.Duration) *eventTime {
	if t == nil {
		return nil
	}
	return &eventTime{clocks: t.clocks, width: t.width + size}
}

// timeAt is nil unless the column carries event time.
func (s *stream) timeAt(column int) *eventTime {
	if column < 0 || column >= len(s.times) {
		return nil
	}
	return s.times[column]
}

// timeColumn gives the first column that carries event time, or -1.
func (s *stream) timeColumn() int {
	return slices.IndexFunc(s.times, func(t *eventTime) bool { return t != nil })
}

// setTime says which event time a column carries, or with nil that it has none.
func (s *stream) setTime(column int, t *eventTime) {
	s.times = append(s.times, make([]*eventTime, max(0, column+1-len(s.times)))...)
	s.times[column] = t
	s.watermarked = s.watermarked || t != nil
}

// timesAfter follows the event times through an op. As in Spark, a column keeps
// its own if it is passed on or renamed, and one that is computed has none.
// Any op but a project, an explode and a fit must leave the columns in their places.
func (s *stream) timesAfter(o op, schema *arrow.Schema) (times []*eventTime) {
	switch o := o.(type) {
	case project:
		for _, pick := range o.picks {
			if pick < 0 {
				if input, passes := o.program.Passes(^pick); passes {
					pick = input
				}
			}
			times = append(times, s.timeAt(pick))
		}
	case explode:
		for _, pick := range o.picks {
			times = append(times, s.timeAt(pick))
		}
	case fit:
		before := s.schema.Fields()
		for _, f := range schema.Fields() {
			times = append(times, s.timeAt(fieldNamed(before, f.Name)))
		}
	default:
		return s.times
	}
	return times
}

// mergeTimes gives the event times of the columns that carry one in every stream.
func mergeTimes(streams []*stream) []*eventTime {
	times := slices.Clone(streams[0].times)
	for _, s := range streams[1:] {
		for column, t := range times {
			if other := s.timeAt(column); t == nil || other == nil {
				times[column] = nil
			} else if other != t {
				times[column] = &eventTime{clocks: union(t.clocks, other.clocks), width: max(t.width, other.width)}
			}
		}
	}
	return times
}

// isTime reports whether a column of the type can carry event time.
func isTime(t arrow.DataType) bool {
	if window, isStruct := t.(*arrow.StructType); isStruct {
		return window.NumFields() == 2 && window.Field(0).Name == "start" && window.Field(1).Name == "end" &&
			window.Field(1).Type.ID() == arrow.TIMESTAMP
	}
	return t.ID() == arrow.TIMESTAMP
}

// appendTimes adds the times of a column for which [isTime] holds. A null gives [watermark.Null].
func appendTimes(times []int64, column arrow.Array) []int64 {
	values, before := column, int64(0)
	if windows, isStruct := column.(*array.Struct); isStruct {
		values, before = windows.Field(1), 1
	}
	first := len(times)
	for _, t := range values.(*array.Timestamp).TimestampValues() {
		times = append(times, watermark.Clamp(int64(t))-before)
	}
	if column.NullN() == 0 && values.NullN() == 0 {
		return times
	}
	for row := range column.Len() {
		if column.IsNull(row) || values.IsNull(row) {
			times[first+row] = watermark.Null
		}
	}
	return times
}
