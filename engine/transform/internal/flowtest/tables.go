package flowtest

import (
	"context"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/lookup"
)

// Table makes a table with Spark DDL's columns, and a row for each JSON object in a text.
func Table(t testing.TB, columns, objects string) lookup.Table {
	t.Helper()
	return lookup.Rows("rows", Rows(t, "", Schema(t, columns), 0, objects).Record)
}

// LoadTables reads a plan's tables, as the engine does before an attempt.
func LoadTables(ctx context.Context, p flow.Plan, now time.Time, memory int64) error {
	for _, t := range p.Lookups().Tables() {
		if _, err := p.Lookups().Load(ctx, t.Name, content{t}, now, memory); err != nil {
			return err
		}
	}
	return nil
}

// A content is that of a table that never changes.
type content struct{ table flow.Table }

func (c content) Digest() string { return c.table.Name }

func (c content) Each(ctx context.Context, visit func(arrow.Record) error) error {
	return c.table.Read(ctx, c.table.Columns, visit)
}
