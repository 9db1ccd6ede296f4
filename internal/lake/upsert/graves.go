package upsert

import (
	"bytes"
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/rowindex"
	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
)

// A deleted row takes its sequence with it, and an older row in a later batch would
// bring it back. So a table keeps graves: each deleted key with the highest sequence
// that deleted it. They lie in a list of files, each less than half as long as the
// one before, so the files are few and a grave is seldom rewritten.

// KeptGraves says how many of those files stay when the result's graves are added.
// The others are merged with them.
func (r *Result) KeptGraves(files []*rowindex.File) int {
	kept, merged := len(files), r.Graves
	for kept > 0 && files[kept-1].Rows <= 2*merged {
		kept--
		merged += files[kept].Rows
	}
	return kept
}

// MergeGraves passes on the result's graves and those of some files, one for each
// key. The schema has the identifying columns, under any names.
func (r *Result) MergeGraves(ctx context.Context, files []*rowindex.File, scan rowindex.Scan, schema *arrow.Schema, write func(arrow.Record) error) error {
	sorter := spill.NewSorter("", 1, r.batch.memory/8)
	defer sorter.Close()
	for _, graves := range r.graves {
		if err := graves.Each(sorter.Add); err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := scan(ctx, f, func(key, sequence []byte, _ int64) error { return sorter.Add(key, sequence) }); err != nil {
			return err
		}
	}
	if err := sorter.Seal(); err != nil {
		return err
	}
	return r.batch.decodeGraves(spill.Merge([]*spill.Sorter{sorter}, 0, r.batch.memory/16), schema, write)
}

func (s *Schema) decodeGraves(sorted *spill.Stream, schema *arrow.Schema, write func(arrow.Record) error) error {
	table, err := column.NewTable(schema)
	if err != nil {
		return err
	}
	n := len(s.Key)
	keys := rowcodec.NewKeyDecoders(table.Children()[:n])
	sequences, err := rowcodec.NewDecoder(schema.Fields()[n:], ddl.Names(schema)[n:], table.Children()[n:])
	var key, highest []byte
	for size := 0; sorted.Key != nil && err == nil; {
		key, highest = append(key[:0], sorted.Key...), highest[:0]
		for ; bytes.Equal(sorted.Key, key); sorted.Next() {
			if len(highest) == 0 || s.compare(sorted.Value, highest) > 0 {
				highest = append(highest[:0], sorted.Value...)
			}
		}
		rest := key[rowindex.HashBytes:]
		for i := range keys {
			rest = keys[i].Decode(rest)
		}
		sequences.Row(highest)
		table.EndStruct()
		if size += len(key); size < recordBytes && sorted.Key != nil {
			continue
		}
		var rec arrow.Record
		if rec, err = table.Record(); err == nil {
			err = write(rec)
		}
		size = 0
		table.Reset()
	}
	if err != nil {
		return err
	}
	return sorted.Err
}
