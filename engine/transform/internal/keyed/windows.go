package keyed

import (
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
)

// A WindowKind says what a time has to do with an aggregate's groups.
type WindowKind int

const (
	// NoWindow is for groups that have no end.
	NoWindow WindowKind = iota
	// Fixed is for tumbling and sliding windows.
	Fixed
	// Session is for windows that last while a key's rows keep coming.
	Session
	// TimeKey is for groups of which one key is a time, or an earlier aggregate's
	// window. They end with that.
	TimeKey
)

// Windows say which windows a row falls in, with Spark's bounds: a window has its
// start, and not its end. Durations are in microseconds.
type Windows struct {
	Kind WindowKind
	// Column has the times, or an earlier aggregate's windows.
	Column int
	// Size is a session's gap, and 0 if GapColumn has each row's.
	Size, Slide, Start int64
	GapColumn          int
}

// perRow is the most windows that a row falls in.
func (w *Windows) perRow() int64 {
	if w.Kind != Fixed {
		return 1
	}
	return (w.Size + w.Slide - 1) / w.Slide
}

// shown reports whether the result has a column for the window.
func (w *Windows) shown() bool { return w.Kind == Fixed || w.Kind == Session }

// inKey reports whether a group's key starts with its end.
func (w *Windows) inKey() bool { return w.Kind == Fixed || w.Kind == TimeKey }

// cluster puts the number of a group's window into its hash, after the bits of its stripe, which still
// spread the groups over the workers. Those of one window are then neighbors in the
// store, so that it reads few blocks to close them, however much it holds.
func (w *Windows) cluster(group []byte) {
	if !w.inKey() {
		return
	}
	number := readTime(keyOf(group)) / max(w.Slide, time.Second.Microseconds())
	const rest = 1<<(8-flow.StripeBits) - 1
	group[0], group[1], group[2] = group[0]&^rest|byte(number>>16)&rest, byte(number>>8), byte(number)
}

// A period is a session, or a row's time and the end of its last window.
type period struct{ start, end int64 }

// Two ends are no times.
const (
	// noWindow is for a row that falls in none.
	noWindow = watermark.Skip + iota
	// outOfRange is for a row with whose time a sum could overflow.
	outOfRange
)

// periods gives one for each row, in the memory of reuse.
func (w *Windows) periods(reuse []period, rows arrow.Record) []period {
	periods := reuse[:0]
	if w.Kind == NoWindow {
		for range rows.NumRows() {
			periods = append(periods, period{never, forever})
		}
		return periods
	}
	column := rows.Column(w.Column)
	values, before := column, int64(0)
	if earlier, isWindow := column.(*array.Struct); isWindow {
		values, before = earlier.Field(1), 1
	}
	var gaps *array.Int64
	if w.Kind == Session && w.Size == 0 {
		gaps = rows.Column(w.GapColumn).(*array.Int64)
	}
	hasNulls := column.NullN()+values.NullN() > 0
	// last is the newest window so far, which is most often the next row's too.
	last := period{forever, forever}
	for row, value := range values.(*array.Timestamp).TimestampValues() {
		s, null := period{int64(value) - before, noWindow}, hasNulls && (column.IsNull(row) || values.IsNull(row))
		switch {
		case null && w.Kind == TimeKey:
			s = period{never, forever}
		case null:
		case s.start != watermark.Clamp(s.start):
			s.end = outOfRange
		case w.Kind == TimeKey:
			s = period{never, int64(value)}
		case w.Kind == Fixed:
			if s.start < last.start || s.start >= last.start+w.Slide {
				last.start = s.start - ((s.start-w.Start)%w.Slide+w.Slide)%w.Slide
			}
			s.end = last.start + w.Size
		case gaps == nil:
			s.end = s.start + w.Size
		case gaps.IsNull(row) || gaps.Value(row) <= 0:
		case gaps.Value(row) >= watermark.Clamp(forever):
			s.end = outOfRange
		default:
			s.end = s.start + gaps.Value(row)
		}
		periods = append(periods, s)
	}
	return periods
}
