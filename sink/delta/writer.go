package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/sink"
)

// A writer makes one worker's files.
type writer struct {
	*conformer
	files *datafile.Writer
}

// A stagedFile is a finished file that the log does not list yet.
type stagedFile struct {
	Name string       `json:"name"`
	Add  deltalog.Add `json:"add"`
}

func newWriter(t *txn, worker int) *writer {
	format := t.sink.format
	return &writer{t.layout.newConformer(t.batch.Time), datafile.NewWriter(datafile.Config{
		Format: format, Layout: t.layout.Layout, Store: t.sink.store, TimeZone: time.UTC,
		Memory: t.batch.Memory, Writers: t.batch.Writers,
		Describe: describer(t.layout.statsColumns, nil),
		Name: func(folder string, number int) string {
			return path.Join(folder, format.FileName(t.batch.BatchID, fmt.Sprintf("%s-%d-%d", t.id, worker, number)))
		},
	})}
}

func (w *writer) Write(ctx context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	refused := reasons{}
	err := w.inParts(rows.Record, 0, func(first int, part arrow.Record, unfit reasons) error {
		return w.write(ctx, part, first, unfit, refused)
	})
	var refusals []sink.Refusal
	for _, row := range slices.Sorted(maps.Keys(refused)) {
		refusals = append(refusals, sink.Refusal{Row: row, Reason: refused[row]})
	}
	return refusals, err
}

// write takes conformed rows from the one with the number first.
func (w *writer) write(ctx context.Context, rec arrow.Record, first int, unfit, refused reasons) error {
	var kept []int32
	if len(unfit) > 0 {
		for row := range int(rec.NumRows()) {
			if reason, isUnfit := unfit[row]; isUnfit {
				refused[first+row] = reason
			} else {
				kept = append(kept, int32(row))
			}
		}
		if len(kept) == 0 {
			return nil
		}
		rec = gather.Rows(rec, kept)
	}
	homeless, err := w.files.Write(ctx, rec)
	for _, r := range homeless {
		if kept != nil {
			r.Row = int(kept[r.Row])
		}
		refused[first+r.Row] = w.logicalNames.Replace(r.Reason)
	}
	return err
}

func (w *writer) Close(ctx context.Context) (sink.Staged, error) {
	finished, err := w.files.Close(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(w.stage(finished))
}

// stage describes files for the log.
func (l *layout) stage(finished []datafile.File) []stagedFile {
	files := make([]stagedFile, len(finished))
	for i, f := range finished {
		files[i] = stagedFile{f.Name, deltalog.Add{
			Path: escapePath(f.Name), PartitionValues: l.partitionValues(f.Folder),
			Size: f.Bytes, ModificationTime: time.Now().UnixMilli(), DataChange: true, Stats: &finished[i].Stats,
		}}
	}
	return files
}

// escapePath gives a file's name as the log has it.
func escapePath(name string) string { return toURI.Replace(url.QueryEscape(name)) }

// toURI turns an escaped query value into a path with nothing else left bare.
var toURI = strings.NewReplacer("+", "%20", "%2F", "/", "%3D", "=")

func (l *layout) partitionValues(folder string) deltalog.Texts {
	values := deltalog.Texts{}
	for i, value := range hive.Values(folder) {
		f := l.Schema.Field(l.PartitionBy[i])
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
