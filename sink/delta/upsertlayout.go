package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/upsert"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.Upserter
	sink.Deleter
	sink.FieldChecker
} = (*tableSink)(nil)

// UpsertKey implements [sink.Upserter].
func (s *tableSink) UpsertKey() []string { return slices.Clone(s.config.Upsert.Key) }

// Deletes implements [sink.Deleter].
func (s *tableSink) Deletes() bool { return s.config.Upsert.DeleteField != "" }

// CheckFields implements [sink.FieldChecker].
func (s *tableSink) CheckFields(schema *arrow.Schema) error {
	return upsert.CheckFields(s.config.Upsert, schema)
}

func (s *tableSink) upserts() bool { return len(s.config.Upsert.Key) > 0 }

// written leaves out the fields that only steer an upsert.
func (s *tableSink) written(job *arrow.Schema) []arrow.Field {
	return slices.DeleteFunc(job.Fields(), func(f arrow.Field) bool { return s.upserts() && s.config.Upsert.Omits(f.Name) })
}

// An upsertLayout is the part of a layout that only an upsert has. It is for the
// table with the layout's changes made.
type upsertLayout struct {
	*rewriteLayout
	schema *upsert.Schema
	// identifying has the key's columns and any sequence, and graves the same under their physical names.
	identifying, graves *arrow.Schema
	// nonEmpty lists those that are partition columns of text.
	nonEmpty []int
	// readsUnwritten says that a rule of the table needs a column that the job
	// does not write, so that a row can be judged only with the stored one.
	readsUnwritten bool
	// identity is the same for two layouts if one's index suits the other, and scope if its graves do.
	identity, scope string
}

func (s *tableSink) planUpsert(l *layout) (_ *upsertLayout, err error) {
	head := deltalog.Head{Protocol: l.protocol, Metadata: l.metadata}
	for _, a := range l.changes {
		head.Protocol, head.Metadata = cmp.Or(a.Protocol, head.Protocol), cmp.Or(a.Metadata, head.Metadata)
	}
	if head.Metadata.Enabled("delta.appendOnly") {
		return nil, errors.New("the table sets delta.appendOnly, so an upsert cannot change its rows; unset that property, or use mode: append")
	}
	u := &upsertLayout{}
	if u.rewriteLayout, err = newRewriteLayout(head, s.config.TimeZone, arrow.NewSchema(deltaschema.ArrowMembers(l.rows.target), nil)); err != nil {
		return nil, err
	}
	required := func(column int) bool { return u.limits.members[column].required }
	if u.schema, err = upsert.NewSchema(s.config.Upsert, l.job, u.job, required); err != nil {
		return nil, fmt.Errorf("in the table, %w", err)
	}
	var logical, physical []arrow.Field
	for _, i := range u.schema.Identifying {
		logical, physical = append(logical, u.job.Field(i)), append(physical, u.Schema.Field(i))
		if slices.Contains(u.PartitionBy, i) && u.job.Field(i).Type.ID() == arrow.STRING {
			u.nonEmpty = append(u.nonEmpty, i)
		}
	}
	u.identifying, u.graves = arrow.NewSchema(logical, nil), arrow.NewSchema(physical, nil)
	for i, f := range u.job.Fields() {
		reads := func(set *ruleSet) bool { return set.reader(f.Name) != "" }
		u.readsUnwritten = u.readsUnwritten || !u.schema.Writes(i) && slices.ContainsFunc(slices.Concat(u.computations, u.conditions), reads)
	}
	u.scope = graveScope(ddl.Names(u.graves), len(u.schema.Key), head.Metadata)
	u.identity = fmt.Sprintf("%q %q %d %q %q", s.store.Path(""), head.Metadata.ID, len(u.schema.Key), ddl.Format(u.graves), s.config.TimeZone)
	return u, nil
}

// tableAt gives a version that has the layout's columns, also before they are committed.
func (u *upsertLayout) tableAt(s *deltalog.Snapshot) (*deltascan.Table, error) {
	s.Protocol, s.Metadata = u.protocol, u.metadata
	return deltascan.New(s)
}

// An upsertWriter takes one worker's changes. They become files only at the commit.
type upsertWriter struct {
	*conformer
	changes *upsert.Writer
	// written has the fields of the job's rows that go to the table.
	written *arrow.Schema
}

func (w *upsertWriter) Write(_ context.Context, rows sink.Rows) (refusals []sink.Refusal, _ error) {
	u := w.upsert
	err := w.inParts(reshape.Rows(rows.Record, w.written), 0, func(first int, part arrow.Record, unfit reasons) error {
		columns := make([]arrow.Array, part.NumCols())
		for i, column := range part.Columns() {
			columns[i] = deltaschema.Rename(column, w.logical.Field(i).Type)
		}
		whole := reshape.Rows(array.NewRecord(w.logical, columns, part.NumRows()), u.job)
		if u.readsUnwritten {
			clear(unfit)
		}
		u.refuseEmpty(u.nonEmpty, whole, unfit)
		refused, err := w.changes.Write(rows, first, whole, unfit)
		refusals = append(refusals, refused...)
		return err
	})
	return refusals, err
}

func (w *upsertWriter) Close(context.Context) (sink.Staged, error) { return nil, w.changes.Close() }
