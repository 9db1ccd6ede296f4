package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/textconv"
	"github.com/weir/weir/sink"
)

// ReadRows implements [sink.RowReader]. It reads the files that the job's manifests
// list. If some are gone, another tool may have compacted them, so it also reads
// those that no manifest lists.
func (s *folderSink) ReadRows(ctx context.Context, job string, schema *arrow.Schema, visit func(arrow.Record) error) error {
	var files []dataFile
	removed := map[string]bool{}
	note := readable(func(m *manifest) error {
		files = append(files, m.Files...)
		for _, f := range m.Removes {
			removed[f.Path] = true
		}
		return nil
	})
	rewrites, err := walkChain(ctx, s.store, rewritesName(job), 0, note)
	if err == nil {
		_, err = walkChain(ctx, s.store, chainName(job), 0, note)
	}
	var gone bool
	for i := 0; i < len(files) && err == nil; i++ {
		if !removed[files[i].Path] {
			var there bool
			there, err = s.readFile(ctx, files[i], schema, visit)
			gone = gone || !there
		}
	}
	if err != nil || !gone {
		return err
	}
	now, err := walkChain(ctx, s.store, rewritesName(job), rewrites, note)
	if err != nil {
		return err
	}
	if now > rewrites {
		return fmt.Errorf("%w: the folder was compacted while it was read", sink.ErrTransient)
	}
	return s.readUnlisted(ctx, schema, visit)
}

func (s *folderSink) readUnlisted(ctx context.Context, schema *arrow.Schema, visit func(arrow.Record) error) error {
	names, err := datafile.List(ctx, s.store)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	err = s.eachManifest(ctx, func(m *manifest) error {
		for _, f := range m.Files {
			listed[f.Path] = true
		}
		return nil
	})
	for i := 0; i < len(names) && err == nil; i++ {
		if !listed[names[i]] {
			_, err = s.readFile(ctx, dataFile{Path: names[i]}, schema, visit)
		}
	}
	return err
}

// readFile finds a file that is still staged, and one that gets its name meanwhile.
func (s *folderSink) readFile(ctx context.Context, f dataFile, schema *arrow.Schema, visit func(arrow.Record) error) (there bool, err error) {
	names := []string{f.Path}
	if f.Staged != "" {
		names = append(names, f.move().From, f.Path)
	}
	inFolders := describeForAudit(f, "").Values
	for _, name := range names {
		err = parquetscan.Read(ctx, s.store, name, func(file *parquetscan.File) error {
			for _, field := range schema.Fields() {
				_, inFolder := inFolders[strings.ToLower(field.Name)]
				if !inFolder && !slices.ContainsFunc(file.Names(), func(stored string) bool { return strings.EqualFold(stored, field.Name) }) {
					return fmt.Errorf("%s lacks the column %s", s.store.Path(name), field.Name)
				}
			}
			return file.Records(ctx, parquetscan.Options{Schema: schema}, func(rec arrow.Record, _ int64) error {
				whole, err := withFolderValues(rec, inFolders, s.config.TimeZone)
				if err != nil {
					return fmt.Errorf("%s: %w", s.store.Path(f.Path), err)
				}
				return visit(whole)
			})
		})
		if !errors.Is(err, fs.ErrNotExist) {
			return true, err
		}
	}
	return false, nil
}

// withFolderValues fills the partition columns of a file's rows.
func withFolderValues(rec arrow.Record, values map[string]string, zone *time.Location) (arrow.Record, error) {
	columns := slices.Clone(rec.Columns())
	for i, f := range rec.Schema().Fields() {
		text := values[strings.ToLower(f.Name)]
		if text == "" {
			continue
		}
		table, err := column.NewTable(arrow.NewSchema([]arrow.Field{f}, nil))
		if err != nil {
			return nil, err
		}
		add, err := repeater(table.Children()[0], text, zone)
		if err != nil {
			return nil, fmt.Errorf("its folder's value for %s: %w", f.Name, err)
		}
		for range rec.NumRows() {
			add()
			table.EndStruct()
		}
		filled, err := table.Record()
		if err != nil {
			return nil, err
		}
		columns[i] = filled.Column(0)
	}
	return array.NewRecord(rec.Schema(), columns, rec.NumRows()), nil
}

// repeater returns a function that adds a folder's value to a column.
func repeater(to *column.Builder, text string, zone *time.Location) (func(), error) {
	switch t := to.Field().Type; t.ID() {
	case arrow.STRING:
		return func() { to.AppendString(text) }, nil
	case arrow.INT32:
		n, err := textconv.Int([]byte(text), 32)
		return func() { to.AppendInt32(int32(n)) }, err
	case arrow.INT64:
		n, err := textconv.Int([]byte(text), 64)
		return func() { to.AppendInt64(n) }, err
	case arrow.TIMESTAMP:
		micros, err := textconv.Timestamp([]byte(text), textconv.NewZone(zone))
		return func() { to.AppendInt64(micros) }, err
	default:
		return nil, fmt.Errorf("a %s cannot be read from a folder's name", ddl.FormatType(t))
	}
}
