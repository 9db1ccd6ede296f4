package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/column"
	"github.com/weir/weir/sink"
)

// A staged row says where it came from. An upsert's rows reach the database in
// any order, and these columns, the first deciding, put them back into one:
//   - weir_partition is the partition's place among the batch's, by [sink.Key.Compare].
//   - weir_offset is the record's.
//   - weir_row rises within each writer, which orders the rows of one record.
var provenance = []string{"weir_partition", "weir_offset", "weir_row"}

// timeColumn follows them in an upsert. It has the record's timestamp, which
// orders a key's rows between partitions.
const timeColumn = "weir_time"

// A route is the way from the writers to the table. Plain appends go straight
// in. Other rows go through a temporary table, so the database does the sorting
// and a writer's memory does not grow with the batch.
type route struct {
	*txn
	stepwise bool
	// partitions is the order of weir_partition. The zero key, which is the last,
	// stands for aggregated rows.
	partitions []sink.Key

	// stage is empty if there is none. The fields are its columns aliases.
	stage   string
	aliases []string
	// seen has the key and the order of each row that a stepwise upsert has
	// taken. It is apart because MySQL opens a temporary table once a query.
	seen  string
	drops []string
	// deleted, partial and borrows say that the stage has a row with that flag,
	// and kept for each slot that it has a row which keeps the value.
	deleted, partial, borrows bool
	kept                      []bool
	spread                    spread
	// nullKeys has the patterns of the staged keys with nulls, and turn is that of the rows being applied.
	nullKeys map[nullPattern]bool
	turn     nullPattern
	// untraced has the kinds of the staged rows that borrow.
	untraced sink.Untraced
	// blamed counts the staged rows that this attempt has found fault with.
	blamed int

	uniqueKeys  []sqldb.UniqueKey
	foreignKeys []sqldb.ForeignKey
}

func (t *txn) newRoute(ctx context.Context) (_ *route, err error) {
	r := &route{txn: t, stepwise: t.tx.Care() >= sqldb.Stepwise, spread: spread{partition: -1}, nullKeys: map[nullPattern]bool{}}
	if r.stepwise {
		if r.uniqueKeys, err = t.dialect.UniqueKeys(ctx, t.tx.Session, t.table); err != nil {
			return nil, err
		}
	}
	if t.tx.Care() == sqldb.Deferred {
		if r.foreignKeys, err = t.dialect.Undefer(ctx, t.tx.Session, t.table); err != nil {
			return nil, err
		}
	}
	if t.config.Mode == Append && !t.table.Indirect && len(r.foreignKeys) == 0 {
		return r, nil
	}
	for _, m := range t.batch.Moves {
		r.partitions = append(r.partitions, m.Key)
	}
	slices.SortFunc(r.partitions, sink.Key.Compare)
	r.partitions = append(r.partitions, sink.Key{})
	for i := range t.layout.slots {
		r.aliases = append(r.aliases, fmt.Sprint("c", i))
	}
	var index []string
	if r.kept = make([]bool, len(r.aliases)); r.stepByStep() {
		index = []string{"weir_row"}
	} else if r.stepwise {
		index = []string{"weir_partition", "weir_offset"}
	}
	r.stage, err = r.temporary(ctx, "weir_stage", func(slot) bool { return true }, index)
	if err == nil && r.stepByStep() && t.config.Mode == Upsert && !t.batch.Aggregated {
		r.seen, err = r.temporary(ctx, "weir_seen", orders, r.aliasesOf(isKey))
	}
	return r, err
}

// stepByStep reports whether rows are applied as they arrive. An aggregated row
// never depends on another, be it a change or not.
func (r *route) stepByStep() bool {
	return r.stepwise && (r.batch.Aggregated || !r.takesChanges()) && !r.upsertsReplay()
}

func isKey(s slot) bool      { return s.key }
func isSequence(s slot) bool { return s.sequence }
func orders(s slot) bool     { return s.key || s.sequence }

func (r *route) aliasesOf(wanted func(slot) bool) []string {
	var aliases []string
	for i, s := range r.layout.slots {
		if wanted(s) {
			aliases = append(aliases, r.aliases[i])
		}
	}
	return aliases
}

func (r *route) temporary(ctx context.Context, prefix string, wanted func(slot) bool, index []string) (string, error) {
	t := sqldb.Temporary{
		Name:    fmt.Sprint(prefix, slices.Index(r.tx.Members(), sqldb.Member(r.txn))),
		Numbers: r.numbers(), Like: r.table, Aliases: r.aliasesOf(wanted), Index: index, Nullable: r.takesChanges(),
	}
	for _, s := range r.layout.slots {
		if wanted(s) {
			t.Columns = append(t.Columns, s.to)
		}
	}
	name, create, drop := r.dialect.Temporary(t)
	r.drops = append(r.drops, drop)
	if err := r.tx.ExecAll(ctx, create...); err != nil {
		return "", fmt.Errorf("create a temporary table: %w", err)
	}
	return name, nil
}

// newBuffer is for the fields' cells, and after them any provenance.
func (r *route) newBuffer() sqldb.Buffer {
	var types []column.Type
	for _, s := range r.layout.slots {
		types = append(types, s.conversion.To)
	}
	if r.stage == "" {
		return r.dialect.NewBuffer(r.tx.Session, r.table.Name.SQL(r.dialect), r.layout.columns(), types)
	}
	for range r.numbers() {
		types = append(types, column.Integer(64))
	}
	return r.dialect.NewBuffer(r.tx.Session, r.stage, slices.Concat(r.aliases, r.numbers()), types)
}

// finish applies the staged rows. Those that were applied step by step came
// without regard to their times, so they are applied again if times matter.
func (r *route) finish(ctx context.Context) error {
	if err := r.orRetry(r.screenReplay(ctx)); err != nil {
		return err
	}
	switch err := r.findSpread(ctx); {
	case err != nil || r.stage == "" || r.stepByStep() && !r.spread.found:
		return err
	case r.stepwise:
		return r.orRetry(r.applyInOrder(ctx))
	}
	return r.orRetry(r.apply(ctx, "TRUE"))
}

// orRetry asks for another attempt if rows were blamed.
func (r *route) orRetry(err error) error {
	if err != nil || r.blamed == 0 {
		return err
	}
	return sqldb.Transient(fmt.Errorf("the table cannot take %d changes, which the next attempt will leave out", r.blamed))
}

// applyTurn is apply for rows whose keys are null in the same columns, if any.
func (r *route) applyTurn(ctx context.Context, condition string) error {
	if r.takesChanges() {
		return r.applyChanges(ctx, condition)
	}
	return r.merge(ctx, condition)
}

// step applies the staged rows from one weir_row up to another, except those
// that a row applied earlier beats.
func (r *route) step(ctx context.Context, from, to int64) error {
	if r.stage == "" || !r.stepByStep() {
		return nil
	}
	these := fmt.Sprintf("s.weir_row >= %d AND s.weir_row < %d", from, to)
	if r.seen == "" {
		return r.apply(ctx, these)
	}
	of := func(table string) string {
		return sqldb.List(r.order(), ", ", func(c string) string { return table + "." + c })
	}
	// The OFFSET keeps PostgreSQL to the index: it has no statistics to go by.
	err := r.merge(ctx, fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s o WHERE %s AND (%s) > (%s) LIMIT 1 OFFSET 0)",
		these, r.seen, sqldb.List(r.aliasesOf(isKey), " AND ", func(c string) string { return "o." + c + " = s." + c }), of("o"), of("s")))
	if err != nil {
		return err
	}
	columns := strings.Join(slices.Concat(provenance, r.aliasesOf(orders)), ", ")
	return r.tx.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s s WHERE %s", r.seen, columns, r.stage, these))
}

// order lists the columns by which the highest row of a key wins a step.
func (r *route) order() []string { return append(r.aliasesOf(isSequence), provenance...) }

// newMerge lacks only its rows.
func (r *route) newMerge() sqldb.Merge {
	m := sqldb.Merge{Table: r.table.Name.SQL(r.dialect), Columns: r.layout.columns(), Aliases: r.aliases}
	for i, s := range r.layout.slots {
		switch {
		case r.turn.has(i):
			m.Key, m.Null = append(m.Key, s.to.Name), append(m.Null, s.to.Name)
		case s.key:
			m.Key = append(m.Key, s.to.Name)
		case s.sequence:
			m.Sequence = s.to.Name
		}
	}
	return m
}

// merge applies the staged rows s that meet a condition.
func (r *route) merge(ctx context.Context, condition string) error {
	m, columns := r.newMerge(), strings.Join(r.aliases, ", ")
	m.Rows = fmt.Sprintf("SELECT %s FROM %s s WHERE %s", columns, r.stage, condition)
	if r.config.Mode == Upsert {
		m.Rows = fmt.Sprintf("SELECT %s FROM (SELECT %[1]s, ROW_NUMBER() %s AS weir_rank FROM %s WHERE %s) ranked WHERE weir_rank = 1",
			columns, r.highestFirst(), r.timed(), condition)
	}
	return r.tx.ExecAll(ctx, r.dialect.Merge(m)...)
}

// close runs last before the commit, when post-actions have had their turn.
func (r *route) close(ctx context.Context) error {
	if err := r.blameOrphans(ctx); err != nil {
		return err
	}
	return r.tx.ExecAll(ctx, r.drops...)
}
