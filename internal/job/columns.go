package job

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// checkColumns holds the steps, and the columns that the sinks name, against
// those of the sources, if they are known.
func (l *loader) checkColumns() error {
	q := &l.job.Query
	if q.DeadLetter != nil {
		l.sinks.checkColumns(l.spec.DeadLetter, q.DeadLetter, engine.DeadLetterSchema())
	}
	if schemas := l.sinkSchemas(); len(q.Sinks) == len(schemas) {
		for i, schema := range schemas {
			l.sinks.checkColumns(&l.spec.Sinks[i], q.Sinks[i], schema)
		}
	}
	return l.Err()
}

// sinkSchemas gives the columns for each sink of the file, and reports the steps
// that do not fit. It gives nil after a mistake, or while a format is unknown.
func (l *loader) sinkSchemas() []*arrow.Schema {
	q, hasSteps := l.job.Query, l.routes.hasSteps()
	if len(q.Inputs) == 0 || hasSteps && (q.Transforms == nil || !l.job.tables.known()) {
		return nil
	}
	for i, in := range q.Inputs {
		if in.Format == nil || hasSteps && !l.Sound(&l.spec.Sources[i].ID) {
			return nil
		}
	}
	if len(q.Sinks) != len(l.spec.Sinks) {
		q.Sinks = make([]sink.Sink, len(l.spec.Sinks)) // a faulty sink has its steps checked too
	}
	schemas, err := q.Schemas()
	if err == nil {
		return schemas
	}
	// An object store that does not answer is no mistake in the file, and the engine asks again.
	if _, mistaken := errors.AsType[*flow.Mistake](err); !mistaken && l.job.checkpoint != nil && storage.IsS3(l.job.checkpoint.path) {
		return nil
	}
	// Sources that do not fit each other have been reported, or are for the engine to.
	if hasSteps {
		l.steps.report(err)
	}
	return nil
}

// checkColumns holds the columns that a sink's keys name against its rows'.
func (b *sinkBuilder) checkColumns(s *sinkSpec, built sink.Sink, schema *arrow.Schema) {
	kind, _ := s.Kind.Chosen(&b.Decoder)
	if names := kind.traits().partitionBy; names != nil {
		b.checkPartitionBy(names, schema)
	}
	// The engine asks only a sink of aggregated rows, but one that cannot update must not seem to.
	if s.OutputMode == string(sink.Update) && s != *b.letters {
		if err := sink.CheckAggregates(built, sink.Update); err != nil && !kind.traits().upsert.isOn() {
			b.Errorf(&s.OutputMode, "%v", err)
		}
	}
	if checker, ok := built.(sink.FieldChecker); ok {
		if err := checker.CheckFields(schema); err != nil {
			b.reportAll(keys.Fields(kind)[0], err)
		}
	}
}

func (b *sinkBuilder) checkPartitionBy(names *[]string, schema *arrow.Schema) {
	columns, err := hive.Columns(schema, *names)
	if err == nil && len(columns) > 0 {
		_, err = datafile.NewLayout(schema, columns, schema)
	}
	if err != nil {
		b.Report(b.Origin(names).Position, "%v", err)
	}
}
