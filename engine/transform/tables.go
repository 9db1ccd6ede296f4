package transform

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyindex"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/source"
)

// A Table is one that a query can join its rows to. docs/lookups.md describes them.
type Table struct {
	Table lookup.Table
	// Refresh is how old its rows may get. Zero means that it is read once a run.
	Refresh time.Duration
}

// checkTables returns the mistakes in a config's tables.
func checkTables(tables map[string]Table) (found []error) {
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if t := tables[name]; t.Table == nil || t.Refresh < 0 {
			found = append(found, fmt.Errorf("table %s needs a Table, and a Refresh that is not negative", name))
		}
		if other, twice := seen[strings.ToLower(name)]; twice {
			found = append(found, fmt.Errorf("a query cannot tell the tables %s and %s apart; rename one", other, name))
		}
		seen[strings.ToLower(name)] = name
	}
	return found
}

// lookups holds a plan's joins to tables. It implements flow.Lookups.
type lookups struct {
	tables map[string]Table
	// sides has an entry for each table's stream, and used those that are joined.
	sides map[*chain]*tableSide
	used  []*tableSide
	read  []flow.Table
}

func newLookups(tables map[string]Table) *lookups {
	return &lookups{tables: tables, sides: map[*chain]*tableSide{}}
}

// list gathers what the sides read of each table.
func (l *lookups) list() {
	for _, name := range slices.Sorted(maps.Keys(l.tables)) {
		t := flow.Table{Name: name, Table: l.tables[name].Table, Refresh: l.tables[name].Refresh}
		for _, side := range l.used {
			if side.table == name {
				t.Columns, t.Owners = append(t.Columns, side.reads...), append(t.Owners, side.steps.sink)
			}
		}
		t.Columns = slices.Compact(slices.Sorted(slices.Values(t.Columns)))
		t.Owners = slices.Compact(slices.Sorted(slices.Values(t.Owners)))
		if len(t.Owners) > 0 {
			l.read = append(l.read, t)
		}
	}
}

func (l *lookups) Tables() []flow.Table { return l.read }

func (l *lookups) Load(ctx context.Context, table string, c flow.Content, now time.Time, memory int64) (spilled bool, _ error) {
	for _, side := range l.used {
		if side.table != table || side.answersFrom(c, now) {
			continue
		}
		wasInFile := side.index != nil && side.index.InFile()
		side.close()
		if err := side.build(ctx, c, now, l.roomFor(side, memory)); err != nil {
			return false, err
		}
		spilled = spilled || side.index.InFile() && !wasInFile
	}
	return spilled, nil
}

// roomFor gives a side what the others leave of the memory. Each that is yet to
// be built keeps a little, so that a large table leaves room for small ones.
func (l *lookups) roomFor(side *tableSide, memory int64) int64 {
	least := memory / 4 / int64(len(l.used))
	for _, other := range l.used {
		if other.index != nil {
			memory -= other.index.Size()
		} else if other != side {
			memory -= least
		}
	}
	return max(memory, least)
}

func (l *lookups) Close() {
	for _, side := range l.used {
		side.close()
	}
}

// A tableSide is the table's side of one lookup: the steps that its rows go
// through, and the index that they end in.
type tableSide struct {
	table string
	input *arrow.Schema
	steps *chain
	// fields are the columns that the lookup adds. The steps may end with keys after them.
	fields   []arrow.Field
	keys     []int
	nullSafe []bool
	uses     []lookupUse

	// stored lists the fields that anything reads, and reads the input columns that they and the keys need.
	stored, reads []int

	// index is nil until a content is loaded. digest is that content's, and built the batch's time.
	index  keyindex.Index
	digest string
	built  time.Time
}

// A lookupUse is one stream's probe of a side.
type lookupUse struct {
	*prober
	chain  *chain
	inputs []int
}

// reads reports whether the probe or a later step reads one of the side's fields.
func (u lookupUse) reads(field int) bool {
	later := u.chain.ops[slices.Index(u.chain.ops, op(u.prober))+1:]
	first := u.schema.NumFields() - 1 - len(u.side.fields)
	return u.conditionReads(u.own+field) || isRead(first+field, later)
}

// prune finds the columns that matter. The others are null from the start.
func (t *tableSide) prune() {
	for i := range t.fields {
		if slices.ContainsFunc(t.uses, func(u lookupUse) bool { return u.reads(i) }) {
			t.stored = append(t.stored, i)
		}
	}
	// isRead takes a projection's picks for read, since a chain's end follows.
	ops := append(slices.Clone(t.steps.ops), project{picks: slices.Concat(t.keys, t.stored)})
	for i := range t.input.NumFields() {
		if isRead(i, ops) {
			t.reads = append(t.reads, i)
		}
	}
}

// positional names the side's fields by their places, since theirs may repeat.
func (t *tableSide) positional() []arrow.Field {
	fields := slices.Clone(t.fields)
	for i := range fields {
		fields[i].Name = strconv.Itoa(i)
	}
	return fields
}

func (t *tableSide) answersFrom(c flow.Content, now time.Time) bool {
	return t.index != nil && t.digest == c.Digest() && (now.Equal(t.built) || !slices.ContainsFunc(t.steps.ops, readsClock))
}

func readsClock(o op) bool {
	var p project
	switch o := o.(type) {
	case filter:
		p.program = o.program
	case project:
		p = o
	case explode:
		p = o.project
	}
	return p.program != nil && p.program.ReadsClock()
}

func (t *tableSide) close() {
	if t.index != nil {
		t.index.Close()
	}
	t.index = nil
}

// build takes a content through the side's steps into a new index.
func (t *tableSide) build(ctx context.Context, c flow.Content, now time.Time, memory int64) error {
	builder := keyindex.NewBuilder(memory)
	defer builder.Close()
	next := t.pushInto(builder)
	w := &worker{Worker: tableWorker{}, now: now}
	for i, o := range slices.Backward(t.steps.ops) {
		next = inPieces(o.start(place{worker: w, sink: t.steps.sink, later: t.steps.ops[i+1:]}, next))
	}
	rows := flow.Rows{Records: make([]source.Record, 1)}
	err := c.Each(ctx, func(record arrow.Record) error {
		n := int(record.NumRows())
		if n == 0 {
			return nil
		}
		rows.Record, rows.Index = t.widen(record), slices.Grow(rows.Index[:0], n)[:n]
		return next(rows)
	})
	if err != nil {
		return err
	}
	index, err := builder.Finish(ctx)
	if err != nil {
		return err
	}
	t.index, t.digest, t.built = index, c.Digest(), now
	return nil
}

// widen gives a content's record the table's other columns, as nulls.
func (t *tableSide) widen(record arrow.Record) arrow.Record {
	columns := make([]arrow.Array, t.input.NumFields())
	// Columns of one type share their nulls.
	nulls := map[string]arrow.Array{}
	for i, f := range t.input.Fields() {
		if at := record.Schema().FieldIndices(f.Name); len(at) > 0 {
			columns[i] = record.Column(at[0])
			continue
		}
		kind := f.Type.String()
		if nulls[kind] == nil {
			nulls[kind] = reshape.Rows(record, arrow.NewSchema([]arrow.Field{f}, nil)).Column(0)
		}
		columns[i] = nulls[kind]
	}
	return array.NewRecord(t.input, columns, record.NumRows())
}

func (t *tableSide) pushInto(builder *keyindex.Builder) push {
	var keys, stored []rowcodec.Column
	var key, value []byte
	return func(rows flow.Rows) error {
		keys, stored = bindColumns(keys, rows.Record, t.keys), bindColumns(stored, rows.Record, t.stored)
		for row := range rows.Index {
			if key = t.appendKey(key[:0], keys, row); len(key) == 0 {
				continue
			}
			value = rowcodec.AppendRow(value[:0], stored, row)
			if err := builder.Add(key, value); err != nil {
				return err
			}
		}
		return nil
	}
}

// appendKey adds a row's key, on either side. It adds nothing for one that can match no other.
func (t *tableSide) appendKey(to []byte, keys []rowcodec.Column, row int) []byte {
	if len(keys) == 0 {
		return append(to, 1)
	}
	start := len(to)
	for i := range keys {
		if !t.nullSafe[i] && keys[i].IsNull(row) {
			return to[:start]
		}
		to = keys[i].AppendKey(to, row)
	}
	return to
}

func bindColumns(reuse []rowcodec.Column, record arrow.Record, columns []int) []rowcodec.Column {
	arrays := make([]arrow.Array, len(columns))
	for i, at := range columns {
		arrays[i] = record.Column(at)
	}
	return rowcodec.Bind(reuse, arrays...)
}

// A tableWorker is the worker of a table's steps, which only ever reject rows.
// Such a row is no record's fault, so it stops the job.
type tableWorker struct{ flow.Worker }

func (tableWorker) Reject(_ flow.Rows, _ int, f flow.Fault) error {
	return fmt.Errorf("the query fails on %s of the table: %s; mend that row, or use try_cast or a filter in the query",
		cmp.Or(f.Field, "a row"), f.Reason)
}
