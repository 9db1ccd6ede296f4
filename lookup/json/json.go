// Package json is a lookup table in a file of JSON objects, or a folder of them.
// The objects may be on lines of their own, printed over several, or in an array.
package json

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/internal/folder"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
)

// A Place says where the files are.
type Place = folder.Place

// Config describes the table.
type Config struct {
	Place
	// Schema is Spark DDL. Without it, the keys name the columns and the values
	// show their types. As in Spark, a string is then never a time.
	Schema string
	// TimeZone, TimestampFormat and DateFormat are as for a source's JSON.
	TimeZone                    *time.Location
	TimestampFormat, DateFormat string
	// Encoding is that of files without a byte order mark. Empty means UTF-8.
	Encoding string
}

// Open reads the files to learn the table's columns.
func Open(ctx context.Context, c Config) (lookup.Table, error) {
	return folder.Open(ctx, folder.Config{Place: c.Place, Kind: "json", Schema: c.Schema, TimeZone: c.TimeZone}, &format{Config: c})
}

const (
	// surveyedObjects is how many show which keys the table has, if its types are given.
	surveyedObjects = 10_000
	chunkBytes      = 256 << 10
)

type format struct {
	Config
	// constant lists the columns whose key every object had.
	constant []string
}

// A chunk is some objects, with the lines that they start on.
type chunk struct {
	source.Chunk
	lines []int
}

// errEnough ends a file's chunks early.
var errEnough = errors.New("enough has been read")

// eachChunk takes a file's objects into a survey, and then visits them.
func (f *format) eachChunk(file folder.File, s *survey, visit func(*chunk) error) error {
	text, err := file.Text(f.Encoding)
	if err != nil {
		return err
	}
	in := newObjects(text)
	var c chunk
	var data []byte
	for more := true; more; {
		data, c.Records, c.lines = data[:0], c.Records[:0], c.lines[:0]
		// A small object may make a wide row.
		for more && len(data)+64*len(c.lines) < chunkBytes {
			start := len(data)
			if data, more, err = in.next(data); err != nil {
				return err
			} else if !more {
				break
			}
			if err := s.add(data[start:]); err != nil {
				return fmt.Errorf("line %d: %w", in.first, err)
			}
			c.Records, c.lines = append(c.Records, source.Record{Value: data[start:]}), append(c.lines, in.first)
		}
		if err := visit(&c); err != nil {
			return err
		}
	}
	if !in.any && file.Alone {
		return errors.New("the file is empty, as it is while it is being replaced; write [] for a table without rows")
	}
	return nil
}

// surveyOf looks only at some columns, or with nil at all.
func (f *format) surveyOf(columns *arrow.Schema) *survey {
	s := &survey{flat: f.Schema != ""}
	if columns != nil {
		s.only = map[string]bool{}
		for _, field := range columns.Fields() {
			s.only[strings.ToLower(field.Name)] = true
		}
	}
	return s
}

func (f *format) Survey(ctx context.Context, files folder.Files, declared *arrow.Schema) (*arrow.Schema, error) {
	s := f.surveyOf(declared)
	err := files(func(file folder.File) error {
		err := f.eachChunk(file, s, func(*chunk) error {
			if declared != nil && s.root.seen > surveyedObjects {
				return errEnough
			}
			return ctx.Err()
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
	if err == nil && declared != nil && declared.NumFields() > 0 && s.root.seen > 0 && len(s.root.names) == 0 {
		err = errors.New("no object has any of the schema's columns as a key; correct the schema, or remove it")
	}
	for _, name := range s.root.names {
		if s.root.named(name).seen >= s.root.seen {
			f.constant = append(f.constant, strings.ToLower(name))
		}
	}
	return arrow.NewSchema(s.root.fields(), nil), err
}

func (f *format) Read(ctx context.Context, files folder.Files, columns *arrow.Schema, visit func(arrow.Record) error) error {
	decode, err := f.decoderOf(ctx, columns)
	if err != nil {
		return err
	}
	s := f.surveyOf(columns)
	err = files(func(file folder.File) error {
		return f.eachChunk(file, s, func(c *chunk) error {
			// The decoder would take "007" for a number too, as 7.
			for _, field := range columns.Fields() {
				if found := s.root.named(field.Name); f.Schema == "" && !found.fits(field.Type) {
					return folder.Changed(field.Name, fmt.Sprintf("was %s, and is now %s", ddl.FormatType(field.Type), ddl.FormatType(found.dataType())))
				}
			}
			record, err := decode(c)
			if err != nil {
				return err
			}
			return visit(record)
		})
	})
	for _, field := range columns.Fields() {
		if err == nil && s.root.seen > 0 && s.root.named(field.Name) == nil && slices.Contains(f.constant, strings.ToLower(field.Name)) {
			err = folder.Changed(field.Name, "was in every object, and is now in none")
		}
	}
	return err
}

func (f *format) decoderOf(ctx context.Context, columns *arrow.Schema) (func(*chunk) (arrow.Record, error), error) {
	if columns.NumFields() == 0 {
		return func(c *chunk) (arrow.Record, error) { return array.NewRecord(columns, nil, int64(len(c.Records))), nil }, nil
	}
	format, err := json.New(json.Config{
		Schema: ddl.Format(columns), TimeZone: f.TimeZone, TimestampFormat: f.TimestampFormat, DateFormat: f.DateFormat,
		KeepNoKnownKey: true, Key: true,
	})
	if err != nil {
		return nil, err
	}
	decoder := format.NewDecoder()
	return func(c *chunk) (arrow.Record, error) {
		record, rejects, err := decoder.Decode(ctx, &c.Chunk)
		if err != nil || len(rejects) == 0 {
			return record, err
		}
		r := rejects[0]
		return nil, fmt.Errorf("line %d: %s", c.lines[r.Index], strings.TrimPrefix(r.Field+": "+r.Reason, ": "))
	}, nil
}
