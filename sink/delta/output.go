package delta

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/sink"
)

const feedFolder = "_change_data"

// outputs are those of one rewriter, whose goroutines each make their own.
type outputs struct {
	mu   sync.Mutex
	list []*output
	// made also counts those that were discarded, so that no name is used twice.
	made int
}

// An output writes one goroutine's data files and change files.
type output struct {
	*rewriter
	conformer *conformer
	// changes is nil in a table without a change feed.
	files, changes *datafile.Writer
	// nonEmpty lists the columns in which an empty text cannot be stored.
	nonEmpty []int
	// actions name the files once the output is closed, and added has the data files.
	actions []deltalog.Action
	added   []stagedFile
}

func (r *rewriter) newOutput(workers int, memory int64) *output {
	r.outputs.mu.Lock()
	defer r.outputs.mu.Unlock()
	t, o := r.txn, &output{rewriter: r, conformer: r.newConformer(r.txn.batch.Time)}
	worker := r.outputs.made
	name := func(folder string, number int) string {
		return path.Join(folder, t.sink.format.FileName(t.batch.BatchID, fmt.Sprintf("%s-%d-%d", t.id, worker, number)))
	}
	c := datafile.Config{Format: t.sink.format, Store: t.sink.store, TimeZone: time.UTC, Memory: memory, Writers: workers}
	if r.hasFeed {
		c.Memory, c.Writers, c.Layout = memory/2, 2*workers, r.feed
		c.Name = func(folder string, number int) string { return path.Join(feedFolder, name(folder, number)) }
		o.changes = datafile.NewWriter(c)
	}
	c.Layout, c.Name, c.Describe = r.data, name, describer(r.statsColumns, r.hidden)
	o.files = datafile.NewWriter(c)
	r.outputs.list, r.outputs.made = append(r.outputs.list, o), worker+1
	return o
}

// Add implements [upsert.Output]. An updated row gets the commit's version.
func (o *output) Add(ctx context.Context, rec arrow.Record, updated bool, ids []int64) (map[int]string, error) {
	unfit := reasons{}
	err := o.conformer.inParts(rec, 0, func(first int, part arrow.Record, refused reasons) error {
		o.refuseEmpty(o.nonEmpty, part, refused)
		var own []int64
		if len(ids) > 0 {
			own = ids[first:][:part.NumRows()]
		}
		if len(refused) == 0 {
			homeless, err := o.files.Write(ctx, o.tracked(part.Columns(), own, nil))
			if err != nil {
				return err
			}
			for _, r := range homeless {
				refused.add(r.Row, o.logicalNames.Replace(r.Reason))
			}
		}
		for row, reason := range refused {
			unfit[first+row] = reason
		}
		switch {
		case len(refused) > 0 || o.changes == nil:
			return nil
		case updated:
			return o.record(ctx, part.Columns(), "update_postimage")
		}
		return o.record(ctx, part.Columns(), "insert")
	})
	return unfit, err
}

// refuseEmpty is for the partition columns in an upsert's key or sequence, which must come back as they went in.
func (l *layout) refuseEmpty(columns []int, rec arrow.Record, refused reasons) {
	for _, i := range columns {
		texts := rec.Column(i).(*array.String)
		for row := range texts.Len() {
			if texts.IsValid(row) && texts.ValueLen(row) == 0 {
				refused.add(row, fmt.Sprintf("partition column %s is empty, which a table stores as null, so the upsert could not find the row again",
					l.logical.Field(i).Name))
			}
		}
	}
}

// Retire implements [upsert.Output].
func (o *output) Retire(ctx context.Context, rec arrow.Record, updated bool) error {
	if updated {
		return o.record(ctx, o.physical(rec), "update_preimage")
	}
	return o.record(ctx, o.physical(rec), "delete")
}

// copy writes stored rows as they are.
func (o *output) copy(ctx context.Context, rows deltascan.Rows) error {
	return noneRefused(o.files.Write(ctx, o.tracked(o.physical(rows.Record), rows.IDs, rows.Versions)))
}

func noneRefused(refusals []sink.Refusal, err error) error {
	if err == nil && len(refusals) > 0 {
		return fmt.Errorf("a stored row cannot be written again: %s", refusals[0].Reason)
	}
	return err
}

func (o *output) physical(rec arrow.Record) []arrow.Array {
	columns := make([]arrow.Array, rec.NumCols())
	for i, column := range rec.Columns() {
		columns[i] = deltaschema.Rename(column, o.Schema.Field(i).Type)
	}
	return columns
}

// tracked adds any hidden columns. Where one is null, readers take the file's default.
func (o *output) tracked(columns []arrow.Array, ids, versions []int64) arrow.Record {
	rows := columns[0].Len()
	if o.tracksRows {
		columns = append(slices.Clip(columns), numbersOrNulls(ids, rows), numbersOrNulls(versions, rows))
	}
	return array.NewRecord(o.data.Schema, columns, int64(rows))
}

func numbersOrNulls(numbers []int64, rows int) arrow.Array {
	if len(numbers) > 0 {
		return int64Column(numbers)
	}
	b := array.NewInt64Builder(memory.DefaultAllocator)
	b.AppendNulls(rows)
	return b.NewArray()
}

// record adds rows to the change feed.
func (o *output) record(ctx context.Context, columns []arrow.Array, changeType string) error {
	rows, types := columns[0].Len(), array.NewStringBuilder(memory.DefaultAllocator)
	types.AppendValues(slices.Repeat([]string{changeType}, rows), nil)
	return noneRefused(o.changes.Write(ctx, array.NewRecord(o.feed.Schema, append(slices.Clip(columns), types.NewArray()), int64(rows))))
}

// Close makes the files durable.
func (o *output) Close(ctx context.Context) error {
	finished, err := o.files.Close(ctx)
	dataFiles := len(finished)
	if err == nil && o.changes != nil {
		var changes []datafile.File
		changes, err = o.changes.Close(ctx)
		finished = append(finished, changes...)
	}
	if err != nil {
		return err
	}
	files := o.stage(finished)
	o.added = files[:dataFiles]
	for i := range files {
		add := &files[i].Add
		if i < dataFiles {
			o.actions = append(o.actions, deltalog.Action{Add: add})
		} else {
			o.actions = append(o.actions, deltalog.Action{Change: &deltalog.Change{Path: add.Path, PartitionValues: add.PartitionValues, Size: add.Size}})
		}
	}
	return o.txn.sink.secure(ctx, files, vacuumed)
}

// abandon names all the files that may be in the store.
func (o *output) abandon() []string {
	if o.changes == nil {
		return o.files.Abandon()
	}
	return slices.Concat(o.files.Abandon(), o.changes.Abandon())
}
