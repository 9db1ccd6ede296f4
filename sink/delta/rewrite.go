package delta

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/internal/spark/ddl"
)

const (
	vectorsFeature, vectorsProperty = "deletionVectors", "delta.enableDeletionVectors"
	feedProperty                    = "delta.enableChangeDataFeed"
)

// A rewriteLayout says how a commit that changes stored rows writes its files.
// Unlike a job's layout, it has every column of the table.
type rewriteLayout struct {
	*layout
	table *deltaschema.Type
	// data has the files with any hidden columns of row tracking, and feed the change files.
	data, feed datafile.Layout
	hidden     []string
	// These say what the table has turned on.
	marksRows, hasFeed, tracksRows bool
}

// newRewriteLayout takes rows with all columns, but for the generated ones that given lacks.
// A nil given has them all.
func newRewriteLayout(head deltalog.Head, zone *time.Location, given *arrow.Schema) (*rewriteLayout, error) {
	table, err := head.Schema()
	if err == nil {
		err = table.ReadLengths()
	}
	if err != nil {
		return nil, err
	}
	var fields []arrow.Field
	for _, f := range table.Members {
		generated, _ := f.Metadata[generationKey].(string)
		if f.Kind == deltaschema.Void || generated != "" && !isNull(generated) && given != nil && !given.HasField(f.Name) {
			continue
		}
		field, err := f.Arrow(deltaschema.Unmapped)
		if err != nil {
			return nil, fmt.Errorf("the table's column %s %w, so its rows cannot be rewritten; only append to this table", f.Name, err)
		}
		fields = append(fields, field)
	}
	p, m := head.Protocol, head.Metadata
	l := &rewriteLayout{
		layout: &layout{job: arrow.NewSchema(fields, nil), protocol: p, metadata: m, statsColumns: statsColumns(p, m)}, table: table,
		marksRows: p.Supports(vectorsFeature) && m.Enabled(vectorsProperty), hasFeed: m.Enabled(feedProperty),
		tracksRows: p.Supports("rowTracking") && m.Enabled("delta.enableRowTracking"),
	}
	if l.rows, err = new(fitter).fit(place{}, table, arrow.StructOf(fields...)); err != nil {
		return nil, err
	}
	if err := l.planRules(table, zone); err != nil {
		return nil, err
	}
	if err := l.planFiles(table, head.Mapping(), nil); err != nil {
		return nil, err
	}
	return l, l.planHidden()
}

func (l *rewriteLayout) planHidden() (err error) {
	var tracking []arrow.Field
	if l.tracksRows {
		tracking = deltascan.TrackingFields(l.metadata)
	}
	for _, f := range tracking {
		if f.Name == "" {
			return errors.New("the table tracks rows, but names no column for their ids; turn delta.enableRowTracking off and on again")
		}
		l.hidden = append(l.hidden, f.Name)
	}
	if l.data, err = l.extended(tracking...); err != nil || !l.hasFeed {
		return err
	}
	l.feed, err = l.extended(arrow.Field{Name: "_change_type", Type: arrow.BinaryTypes.String, Nullable: true})
	return err
}

// extended gives the files' layout more columns.
func (l *rewriteLayout) extended(more ...arrow.Field) (datafile.Layout, error) {
	schema, leftOut := arrow.NewSchema(append(l.Schema.Fields(), more...), nil), l.PartitionBy
	if l.FileSchema.NumFields() == l.Schema.NumFields() {
		leftOut = nil
	}
	files, err := datafile.NewLayout(schema, leftOut, schema)
	files.PartitionBy = l.PartitionBy
	return files, err
}

// A rewriter writes the files of one attempt to change a table's rows.
type rewriter struct {
	*rewriteLayout
	txn *txn
	// version is the one that rows are read from.
	version *deltascan.Table
	outputs outputs
	// others names the files that no output has.
	others []string
}

// scan passes on some rows of a file, or with nil all that count, in the layout's logical schema.
func (r *rewriter) scan(ctx context.Context, file *deltalog.Add, only *roaring64.Bitmap, use func(deltascan.Rows) error) error {
	o := deltascan.Options{Columns: ddl.Names(r.logical), TimeZone: r.txn.sink.config.TimeZone, Only: only, RowTracking: r.tracksRows}
	return r.version.ScanFile(ctx, file, o, use)
}

// A removal takes some positions out of a file that has so many rows.
type removal struct {
	file *deltalog.Add
	// deleted has the positions of its deletion vector.
	deleted, positions *roaring64.Bitmap
	rows               int64
}

// remove returns each removal's actions, once the files that they name are durable.
// It marks the rows in a deletion vector, and in a table without those copies the others.
func (r *rewriter) remove(ctx context.Context, removals []removal) ([][]deltalog.Action, error) {
	actions, vectors, now := make([][]deltalog.Action, len(removals)), deltavector.NewFile(), time.Now().UnixMilli()
	var copied []int
	for i, removal := range removals {
		gone := roaring64.Or(removal.deleted, removal.positions)
		actions[i] = []deltalog.Action{{Remove: removal.file.Removal(now, true)}}
		if int64(gone.GetCardinality()) == removal.rows {
			continue
		}
		if !r.marksRows {
			copied = append(copied, i)
			continue
		}
		vector, err := vectors.Add(gone)
		if err == nil {
			actions[i], err = deltavector.Replace(removal.file, removal.rows, vector, now)
		}
		if err != nil {
			return nil, err
		}
	}
	if vectors.Size() > 1 {
		r.others = append(r.others, vectors.Name())
	}
	if err := vectors.Save(ctx, r.txn.sink.store); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(1, r.txn.batch.Writers))
	for _, i := range copied {
		group.Go(func() error {
			added, err := r.copyOthers(ctx, removals[i])
			actions[i] = append(actions[i], added...)
			return err
		})
	}
	return actions, group.Wait()
}

func (r *rewriter) copyOthers(ctx context.Context, from removal) ([]deltalog.Action, error) {
	out := r.newOutput(r.txn.batch.Writers, r.txn.batch.Memory/4)
	err := r.scan(ctx, from.file, roaring64.Flip(from.positions, 0, uint64(from.rows)), func(rows deltascan.Rows) error { return out.copy(ctx, rows) })
	if err == nil {
		err = out.Close(ctx)
	}
	return out.actions, err
}

// discard releases every file so far, and deletes them unless a commit may name them.
func (r *rewriter) discard(ctx context.Context, offered bool) error {
	names := r.others
	for _, o := range r.outputs.list {
		names = append(names, o.abandon()...)
	}
	r.outputs.list, r.others = nil, nil
	var errs []error
	for _, name := range names {
		if !offered {
			errs = append(errs, r.txn.sink.store.Delete(ctx, name))
		}
	}
	return errors.Join(errs...)
}
