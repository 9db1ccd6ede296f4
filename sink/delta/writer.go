package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/sink"
)

// A writer makes one worker's files.
type writer struct {
	*layout
	files *datafile.Writer
}

// A stagedFile is a finished file that the log does not list yet.
type stagedFile struct {
	Name string       `json:"name"`
	Add  deltalog.Add `json:"add"`
}

func newWriter(t *txn, worker int) *writer {
	format := t.sink.format
	return &writer{t.layout, datafile.NewWriter(datafile.Config{
		Format: format, Layout: t.layout.Layout, Store: t.sink.store, TimeZone: time.UTC,
		Memory: t.batch.Memory, Writers: t.batch.Writers,
		Describe: func(rows int64, columns []parquetfile.Summary) (string, error) {
			return formatStats(rows, columns[:min(len(columns), t.layout.statsColumns)])
		},
		Name: func(folder string, number int) string {
			return path.Join(folder, format.FileName(t.batch.BatchID, fmt.Sprintf("%s-%d-%d", t.id, worker, number)))
		},
	})}
}

func (w *writer) Write(ctx context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	columns := make([]arrow.Array, len(w.rows.members))
	for i, m := range w.rows.members {
		columns[i] = array.MakeFromData(m.apply(rows.Record.Column(m.from).Data()))
	}
	rec := array.NewRecord(w.Schema, columns, rows.Record.NumRows())
	reasons := w.screen(rows.Record)
	if len(reasons) == 0 {
		return w.files.Write(ctx, rec)
	}
	var kept []int32
	var refusals []sink.Refusal
	for row := range int(rec.NumRows()) {
		if reason, refused := reasons[row]; refused {
			refusals = append(refusals, sink.Refusal{Row: row, Reason: reason})
		} else {
			kept = append(kept, int32(row))
		}
	}
	if len(kept) == 0 {
		return refusals, nil
	}
	more, err := w.files.Write(ctx, gather.Rows(rec, kept))
	for _, r := range more {
		refusals = append(refusals, sink.Refusal{Row: int(kept[r.Row]), Reason: r.Reason})
	}
	slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Row - b.Row })
	return refusals, err
}

// screen says, by row, why the table cannot take some of the job's rows.
func (w *writer) screen(rec arrow.Record) map[int]string {
	reasons := map[int]string{}
	for i, m := range w.rows.members {
		column := rec.Column(m.from)
		if m.mayLack(column.Data()) {
			for row := range column.Len() {
				if path := m.lacks(column.Data(), row); path != "" {
					reasons[row] = fmt.Sprintf("column %s is null, and the table has it as NOT NULL", path)
				}
			}
		}
		if slices.Contains(w.PartitionBy, i) {
			for row := range column.Len() {
				if fault := partitionFault(column, row, m.required); fault != "" && column.IsValid(row) {
					reasons[row] = fmt.Sprintf("partition column %s %s", m.path, fault)
				}
			}
		}
	}
	return reasons
}

// partitionFault finds a value that would not come back from the log as it went in.
func partitionFault(column arrow.Array, row int, required bool) string {
	inRange := true
	switch c := column.(type) {
	case *array.String:
		if required && c.Value(row) == "" {
			return "is empty, which a table stores as null, and the table has it as NOT NULL"
		}
		if !utf8.ValidString(c.Value(row)) {
			return "is not UTF-8 text"
		}
	case *array.Date32:
		inRange = printable(c.Value(row).ToTime())
	case *array.Timestamp:
		inRange = printable(time.UnixMicro(int64(c.Value(row))))
	}
	if !inRange {
		return "is outside the years 1 to 9999"
	}
	return ""
}

func (w *writer) Close(ctx context.Context) (sink.Staged, error) {
	finished, err := w.files.Close(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]stagedFile, len(finished))
	for i, f := range finished {
		files[i] = stagedFile{f.Name, deltalog.Add{
			Path: toURI.Replace(url.QueryEscape(f.Name)), PartitionValues: w.partitionValues(f.Folder),
			Size: f.Bytes, ModificationTime: time.Now().UnixMilli(), DataChange: true, Stats: &finished[i].Stats,
		}}
	}
	return json.Marshal(files)
}

// toURI turns an escaped query value into a path with nothing else left bare.
var toURI = strings.NewReplacer("+", "%20", "%2F", "/", "%3D", "=")

func (w *writer) partitionValues(folder string) deltalog.Texts {
	values := deltalog.Texts{}
	for i, value := range hive.Values(folder) {
		f := w.Schema.Field(w.PartitionBy[i])
		if values[f.Name] = nil; value == "" {
			continue
		}
		if deltaschema.KindOf(f.Type) == "timestamp" { // without a zone, each reader would assume its own
			value = strings.Replace(value, " ", "T", 1) + "Z"
		}
		values[f.Name] = &value
	}
	return values
}
