package execute

import (
	"slices"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/internal/rows/unknownkeys"
	"github.com/weir/weir/sink"
)

// A Tally counts what reading found.
type Tally struct {
	// Bytes counts the keys and values, and Letters the dead-letter sink's rows.
	Bytes, Letters int64
	// Inputs is by id.
	Inputs map[string]InputTally
	// Gaps lists the losses that only reading showed.
	Gaps []sink.Gap
	// Fingerprint sums those of the dead letters that another attempt may not
	// have: the letters of refused rows and of provisional rejects.
	Fingerprint uint64

	// decoded counts the records that made a row, and the next two those that did not.
	decoded, filtered, rejected int64
	// sinks starts with the entry for flow.Shared.
	sinks []sinkTally
}

// An InputTally counts one input's records, and the keys in them that its schema lacks.
type InputTally struct {
	Records, UnknownKeys int64
	UnknownKeyNames      []string
}

// A sinkTally counts a sink's rows, and what became of the decoded records
// there. Those that are not written, late or rejected are filtered.
// rejectedRows is sink.Outcome's.
type sinkTally struct{ rows, rejectedRows, written, late, rejected int64 }

func (s *sinkTally) add(u sinkTally) {
	*s = sinkTally{s.rows + u.rows, s.rejectedRows + u.rejectedRows, s.written + u.written, s.late + u.late, s.rejected + u.rejected}
}

func (t *Tally) sink(index int) *sinkTally {
	for len(t.sinks) <= index+1 {
		t.sinks = append(t.sinks, sinkTally{})
	}
	return &t.sinks[index+1]
}

func (t *Tally) count(input string, n InputTally) {
	if t.Inputs == nil {
		t.Inputs = map[string]InputTally{}
	}
	sum := t.Inputs[input]
	t.Inputs[input] = InputTally{sum.Records + n.Records, sum.UnknownKeys + n.UnknownKeys, unknownkeys.Merge(sum.UnknownKeyNames, n.UnknownKeyNames)}
}

func (t *Tally) add(u Tally) {
	t.Bytes += u.Bytes
	t.Letters += u.Letters
	t.Fingerprint += u.Fingerprint
	t.decoded += u.decoded
	t.filtered += u.filtered
	t.rejected += u.rejected
	t.Gaps = append(t.Gaps, u.Gaps...)
	for i, s := range u.sinks {
		t.sink(i - 1).add(s)
	}
	for input, n := range u.Inputs {
		t.count(input, n)
	}
}

// Outcome accounts for each of a batch's offsets in the sink with that index.
// For flow.Shared it gives the counts of a sink that refuses nothing.
func (t *Tally) Outcome(b plan.Batch, index int) sink.Outcome {
	own := t.sink(index)
	var lost int64
	for _, g := range t.Gaps {
		lost += g.Until - g.From
	}
	return sink.Outcome{
		Rows:         own.rows,
		RejectedRows: own.rejectedRows,
		Counts: sink.Counts{
			Written:  own.written,
			Filtered: t.filtered + t.decoded - own.written - own.late - own.rejected,
			Late:     own.late,
			Rejected: t.rejected + own.rejected,
			Lost:     b.Lost() + lost,
			Empty:    b.Size() - t.decoded - t.filtered - t.rejected - lost,
		},
		Gaps:    plan.MergeGaps(slices.Concat(b.Gaps, t.Gaps)),
		Skipped: b.Skipped(),
	}
}
