package transform

import (
	"fmt"
	"time"
)

// An aggregation is a GROUP BY whose keys and arguments are columns of its stream.
type aggregation struct {
	// key is the step's key in a job file, where mistakes are reported.
	key string
	// window is nil without one. With no keys either, all rows are one group.
	window *timeWindow
	keys   []int
	calls  []aggregateCall
	// countsEvents says that the query reads _op itself, so that change data are
	// mere events to it.
	countsEvents bool
}

// A timeWindow is Spark's window, or else its session_window.
type timeWindow struct {
	// name is that of the result's column.
	name string
	// column has the rows' times, or the windows of an earlier aggregate.
	column int
	// size is a session's gap, and zero if gapColumn has each row's, in microseconds.
	// slide is zero for a tumbling window.
	size, slide, start time.Duration
	session            bool
	gapColumn          int
}

// An aggregateCall is one aggregate function.
type aggregateCall struct {
	// name is that of the result's column.
	name     string
	function fmt.Stringer
	args     []int
	// filter is the BOOLEAN column of its FILTER, or -1.
	filter int
}

// aggregate groups the rows of streams that have the same columns. The result has
// the window, if any, then the keys, then the calls. It is nil after a mistake.
func (c *compiler) aggregate(streams []*stream, a aggregation) *stream {
	c.refuse(true, a.key, "aggregates cannot run yet")
	return nil
}
