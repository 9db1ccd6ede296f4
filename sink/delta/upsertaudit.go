package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/rows/spill"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink/audit"
)

// auditKeys checks what an upsert promises: that no key has two rows, and that the
// deleted keys can be read. It goes by the files, and never by the index.
func (s *tableSink) auditKeys(ctx context.Context, r audit.Request, c *audit.Content) error {
	if r.Counts[audit.MissingFile]+r.Counts[audit.DamagedFile] > 0 {
		c.PositionsOnly = "an upsert's keys can be compared only in sound files"
		return nil
	}
	l, err := s.layoutFor(ctx, r.Schema)
	if err != nil {
		c.PositionsOnly = fmt.Sprintf("the job does not fit the table (%v)", err)
		return ctx.Err()
	}
	table, err := l.upsert.tableAt(s.log.Snapshot())
	if err != nil {
		return err
	}
	if err := auditGraves(ctx, r, table, l.upsert); err != nil {
		return err
	}
	repeated, example, err := s.repeatedKeys(ctx, int(max(r.Memory/2, 1<<20)), table, l.upsert)
	if repeated > 0 {
		r.Filef(audit.RepeatedRows, s.store.Path(example), "has one of the %s with more than one row; another program must have added those, "+
			"and the next change of such a key leaves one", units.Plural(repeated, "key", "keys"))
	}
	c.Keyed = true
	return err
}

func auditGraves(ctx context.Context, r audit.Request, table *deltascan.Table, u *upsertLayout) error {
	g, err := readGraves(table.Txns, u.scope)
	if err != nil {
		r.Addf(audit.BadReceipt, "%v", err)
		return nil
	}
	for _, name := range g.names() {
		err := scanGraves(ctx, table.Store(), name, u, func(_, _ []byte, _ int64) error { return nil })
		switch {
		case errors.Is(err, errLostGraves) && errors.Is(err, fs.ErrNotExist):
			r.Addf(audit.MissingFile, "%v", err)
		case errors.Is(err, errLostGraves):
			r.Addf(audit.DamagedFile, "%v", err)
		case err != nil:
			return err
		}
	}
	return nil
}

// repeatedKeys counts them, and names a file that has one.
func (s *tableSink) repeatedKeys(ctx context.Context, memory int, table *deltascan.Table, u *upsertLayout) (repeated int64, example string, _ error) {
	sorter := spill.NewSorter("", 1, memory)
	defer sorter.Close()
	var names []string
	o := deltascan.Options{Columns: ddl.Names(u.identifying), TimeZone: s.config.TimeZone}
	err := table.Files(ctx, func(f *deltalog.Add) error {
		number := binary.AppendUvarint(nil, uint64(len(names)))
		names = append(names, deltalog.Unescape(f.Path))
		return table.ScanFile(ctx, f, o, func(rows deltascan.Rows) error {
			return u.schema.Keys(rows.Record, func(_ int, key, _ []byte) error { return sorter.Add(key, number) })
		})
	})
	if err := errors.Join(err, sorter.Seal()); err != nil {
		return 0, "", err
	}
	var last []byte
	sorted, counted := spill.Merge([]*spill.Sorter{sorter}, 0, memory), false
	for ; sorted.Key != nil; sorted.Next() {
		switch {
		case !bytes.Equal(sorted.Key, last):
			last, counted = append(last[:0], sorted.Key...), false
		case !counted:
			number, _ := binary.Uvarint(sorted.Value)
			repeated, example, counted = repeated+1, names[number], true
		}
	}
	return repeated, example, sorted.Err
}
