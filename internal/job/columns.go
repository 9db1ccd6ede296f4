package job

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/datafile"
	"github.com/weir/weir/internal/hive"
	"github.com/weir/weir/internal/operator"
	"github.com/weir/weir/sink"
)

// checkColumns holds the steps, and the columns that the sinks name, against
// those of the sources, if they are known.
func (l *loader) checkColumns() error {
	q := &l.job.Query
	if q.DeadLetter != nil {
		l.checkSinkColumns(l.spec.DeadLetter, q.DeadLetter, operator.LetterSchema)
	}
	if len(q.Inputs) == 0 || slices.ContainsFunc(q.Inputs, func(in engine.Input) bool { return in.Format == nil }) ||
		l.hasTransforms() && !l.checkSteps() || len(q.Sinks) != len(l.spec.Sinks) {
		return l.Err()
	}
	// Sources that do not fit each other have been reported, or are for the engine to.
	if schemas, err := q.Schemas(); err == nil {
		for i, schema := range schemas {
			l.checkSinkColumns(&l.spec.Sinks[i], q.Sinks[i], schema)
		}
	}
	return l.Err()
}

func (l *loader) checkSinkColumns(s *sinkSpec, built sink.Sink, schema *arrow.Schema) {
	switch {
	case s.Parquet != nil:
		l.checkPartitionBy(&s.Parquet.PartitionBy, schema)
	case s.Delta != nil:
		l.checkPartitionBy(&s.Delta.PartitionBy, schema)
	case s.SQL != nil:
		if err := built.(interface{ CheckFields(*arrow.Schema) error }).CheckFields(schema); err != nil {
			l.reportAll(s.SQL, err)
		}
	}
}

func (l *loader) checkPartitionBy(names *[]string, schema *arrow.Schema) {
	columns, err := hive.Columns(schema, *names)
	if err == nil && len(columns) > 0 {
		_, err = datafile.NewLayout(schema, columns, schema)
	}
	if err != nil {
		l.Report(l.Origin(names).Position, "%v", err)
	}
}
