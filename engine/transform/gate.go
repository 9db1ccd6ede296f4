package transform

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/internal/spark/expr"
)

// A gate ends a chain at a step with state.
type gate struct {
	kind  string
	spec  *keyed.Spec
	input int
	// keys and time are picks: the index of a column, or the complement of one
	// among the results of program, which may be nil.
	program *expr.Program
	keys    []int
	time    int
	timing  timing
	// next is where its rows go on. It is nil for the right of a join.
	next *chain
}

// A timing says where a gate takes a row's time from.
type timing uint8

const (
	// byBatch gives all rows the batch's time, for a step that needs none.
	byBatch timing = iota
	byRecord
	// byPick rejects a row whose time is null, and byPickOrNull lets it in.
	byPick
	byPickOrNull
	// byPickOrLast gives such a row the last time of all, so that it is never late or forgotten.
	byPickOrLast
)

func (g *gate) isDedup() bool {
	_, is := g.spec.Operator.(*keyed.Dedup)
	return is
}

// picks lists all that the gate reads.
func (g *gate) picks() []int {
	if g.timing < byPick {
		return g.keys
	}
	return append(slices.Clone(g.keys), g.time)
}

func (g *gate) field(pick int) arrow.Field {
	if pick >= 0 {
		return g.spec.Inputs[g.input].Schema.Field(pick)
	}
	return g.program.Schema().Field(^pick)
}

// maxMillis keeps a record's timestamp from overflowing as microseconds.
const maxMillis = 1 << 51

func (g *gate) start(p place) push {
	var evaluator *expr.Evaluator
	if g.program != nil {
		evaluator = g.program.NewEvaluator()
	}
	picks := g.picks()
	columns := make([]arrow.Array, len(picks))
	var times []int64
	return func(rows flow.Rows) (err error) {
		var results arrow.Record
		var failures []expr.Failure
		if evaluator != nil {
			if results, failures, err = evaluator.Eval(rows.Record, p.now); err != nil {
				return err
			}
		}
		if err := p.reject(rows, g.kind, failures); err != nil {
			return err
		}
		for i, pick := range picks {
			if pick >= 0 {
				columns[i] = rows.Record.Column(pick)
			} else {
				columns[i] = results.Column(^pick)
			}
		}
		times = g.appendTimes(times[:0], rows, columns, p.now.UnixMicro())
		for _, f := range failures {
			times[f.Row] = watermark.Skip
		}
		if err := g.rejectNulls(p, rows, times); err != nil {
			return err
		}
		return p.operators.Add(g.spec, p.number, g.input, rows, columns[:len(g.keys)], times)
	}
}

func (g *gate) appendTimes(times []int64, rows flow.Rows, picked []arrow.Array, now int64) []int64 {
	if g.timing >= byPick {
		return appendTimes(times, picked[len(g.keys)])
	}
	for _, at := range rows.Index {
		switch millis := rows.Records[at].Timestamp; {
		case g.timing == byBatch:
			times = append(times, now)
		case millis < 0:
			times = append(times, watermark.Null)
		default:
			times = append(times, min(millis, maxMillis)*1000)
		}
	}
	return times
}

// rejectNulls leaves out the rows that lack a time which the step needs.
func (g *gate) rejectNulls(p place, rows flow.Rows, times []int64) error {
	if g.timing == byPickOrNull {
		return nil
	}
	for row, t := range times {
		if t != watermark.Null {
			continue
		}
		if g.timing == byPickOrLast {
			times[row] = watermark.Clamp(watermark.Forever)
			continue
		}
		lack := "the record has no timestamp, and the step no eventTime"
		if g.timing == byPick {
			lack = "the " + g.field(g.time).Name + " is null"
		}
		times[row] = watermark.Skip
		if err := p.Reject(rows, row, flow.Fault{Sink: p.sink, Reason: g.kind + ": " + lack}); err != nil {
			return err
		}
	}
	return nil
}
