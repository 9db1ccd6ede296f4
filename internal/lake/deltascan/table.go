// Package deltascan reads the rows of a Delta table, as its schema names and types
// them: with partition values, without deleted rows, and through column mapping.
package deltascan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/storage"
)

const readerVersion = 3

// readerFeatures may be in the protocol of a table that is read. A variant column itself cannot be.
var readerFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// A Table is a version that Weir can read. It is safe for concurrent use.
type Table struct {
	*deltalog.Snapshot
	schema *deltaschema.Type
}

// Open is [deltalog.Open] and then [New].
func Open(ctx context.Context, store storage.Store, version int64) (*Table, error) {
	snapshot, err := deltalog.Open(ctx, store, version)
	if err != nil {
		return nil, err
	}
	return New(snapshot)
}

// New refuses a version whose protocol asks more of a reader than Weir does.
func New(s *deltalog.Snapshot) (*Table, error) {
	if s.Metadata == nil {
		return nil, fmt.Errorf("%s %w", s.Store().Path(""), deltalog.ErrNoTable)
	}
	unknown := slices.DeleteFunc(slices.Clone(s.Protocol.ReaderFeatures), func(f string) bool { return slices.Contains(readerFeatures, f) })
	switch {
	case s.Protocol.MinReaderVersion > readerVersion:
		return nil, fmt.Errorf("the table needs reader version %d, and Weir implements %d", s.Protocol.MinReaderVersion, readerVersion)
	case len(unknown) > 0:
		return nil, fmt.Errorf("the table uses the feature %s, which Weir does not read", strings.Join(unknown, " and "))
	case !strings.EqualFold(s.Metadata.Format.Provider, "parquet"):
		return nil, fmt.Errorf("the table's files have the format %q, and Weir reads parquet", s.Metadata.Format.Provider)
	}
	schema, err := s.Schema()
	if err != nil {
		return nil, err
	}
	return &Table{s, schema}, nil
}

// Names lists the table's columns, also those of types that Weir cannot read.
func (t *Table) Names() []string {
	names := make([]string, len(t.schema.Members))
	for i, f := range t.schema.Members {
		names[i] = f.Name
	}
	return names
}

// Schema is that of a scan of the named columns, in any letter case, or of all if none is named.
func (t *Table) Schema(names ...string) (*arrow.Schema, error) {
	p, err := t.plan(Options{Columns: names})
	if err != nil {
		return nil, err
	}
	return p.logical, nil
}
