package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// ErrInvalidQuery is wrapped by the error for a query that cannot run as built.
var ErrInvalidQuery = errors.New("invalid query")

// A DataLossError reports offsets that were gone before the job read them.
// Nothing of the batch has been committed.
type DataLossError struct {
	Gaps []sink.Gap
	// backfill changes the remedy: a backfill never skips a loss.
	backfill bool
	// catchUp does too: only a sink that is being caught up lacks the offsets.
	catchUp bool
}

func (e *DataLossError) Error() string {
	const shown = 10
	var b strings.Builder
	b.WriteString("data loss: ")
	for _, g := range e.Gaps[:min(shown, len(e.Gaps))] {
		fmt.Fprintf(&b, "%s; ", g.Gap)
	}
	if more := len(e.Gaps) - shown; more > 0 {
		fmt.Fprintf(&b, "and %d more; ", more)
	}
	switch {
	case e.backfill:
		b.WriteString("a batch job reads its whole range or fails, so give it offsets that the log still holds")
	case e.catchUp:
		b.WriteString("run weir reset --to sinks --skip-lost to give the sink the records that survive")
	default:
		b.WriteString("run weir reset --skip-lost to accept this loss, or set failOnDataLoss: false to accept every loss")
	}
	return b.String()
}

// A BadRecordError reports a record that could not be decoded, or whose row a
// transform failed on or a sink refused. Nothing of the batch has been committed.
type BadRecordError struct {
	Partition source.Partition
	Offset    int64
	// Field is the path of the value at fault, if it is known.
	Field string
	// Sink names the sink that refused the row, if one did.
	Sink   string
	Reason string
}

func (e *BadRecordError) Error() string {
	return "bad record at " + e.describe() + "; correct the job, or set onBadRecord: skip to leave such records out, " +
		"or deadLetter to set them aside"
}

func (e *BadRecordError) describe() string {
	s := fmt.Sprintf("%s offset %d: ", e.Partition, e.Offset)
	if e.Sink != "" {
		s += "refused by " + e.Sink + ": "
	}
	if e.Field != "" {
		s += "field " + e.Field + ": "
	}
	return s + e.Reason
}
