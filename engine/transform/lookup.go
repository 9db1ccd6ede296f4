package transform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/spark/expr"
)

// maxLookups bounds a job's joins to tables, which share its memory.
const maxLookups = 256

// A lookupKind says which rows a lookup gives.
type lookupKind uint8

const (
	// innerLookup gives each pair, and leftLookup also the rows without a partner.
	innerLookup lookupKind = iota
	leftLookup
	// semiLookup gives the rows that have a partner, and antiLookup the others.
	// Neither adds a column.
	semiLookup
	antiLookup
)

// A lookupJoin describes a join of streams to a table.
type lookupJoin struct {
	// key is the job file's key that mistakes are reported at.
	key  string
	kind lookupKind
	// keys may be empty, and then every row of the table is a candidate.
	keys []lookupKey
	// condition, unless nil, is the rest of ON. It gives one BOOLEAN from the
	// streams' columns and then the table's.
	condition *expr.Program
}

// A lookupKey is a column of the streams that must equal one of the table.
// Their types may differ as those of Spark's = may.
type lookupKey struct {
	left, right int
	// nullSafe makes it <=>.
	nullSafe bool
}

// tableNames lists the job's tables in order.
func (c *compiler) tableNames() []string { return slices.Sorted(maps.Keys(c.lookups.tables)) }

// tableStream returns a new stream of a table's rows, or nil if no table has the
// name in any letter case. It takes steps without state, and then goes into one
// [compiler.lookup]. Columns that no step reads are not fetched.
func (c *compiler) tableStream(name string) *stream {
	names := c.tableNames()
	at := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	if at < 0 {
		return nil
	}
	schema := c.lookups.tables[names[at]].Table.Schema()
	side := &tableSide{table: names[at], steps: &chain{sink: c.sink}, input: arrow.NewSchema(nullable(schema.Fields()), nil)}
	c.lookups.sides[side.steps] = side
	return &stream{schema: side.input, tail: side.steps}
}

// lookup joins streams with the same columns to a table's stream. Each keeps its
// columns in their places, and gains the table's after them. It reports false
// after a mistake.
func (c *compiler) lookup(streams []*stream, table *stream, j lookupJoin) bool {
	before, side := len(c.mistakes), c.lookups.sides[table.tail]
	c.refuse(len(c.lookups.used) == maxLookups, j.key, "the job has more than the limit of %d joins to tables", maxLookups)
	c.refuseForeignTypes(j.key, table)
	types := make([]arrow.DataType, len(j.keys))
	for i, k := range j.keys {
		types[i] = c.lookupKeyType(j.key, streams[0].schema.Field(k.left), table.schema.Field(k.right))
		side.keys, side.nullSafe = append(side.keys, k.right), append(side.nullSafe, k.nullSafe)
	}
	for _, s := range streams {
		c.refuseForeignTypes(j.key, s)
	}
	if len(c.mistakes) > before {
		return false
	}
	side.fields = nullable(table.schema.Fields())
	side.keys = c.castLookupKeys(j.key, table, side.keys, types)
	c.lookups.used = append(c.lookups.used, side)
	for _, s := range streams {
		c.probe(s, side, j, types)
	}
	return len(c.mistakes) == before
}

// probe adds the steps of one stream's lookup. Every kind is a left join that
// says which rows found a partner, and then a filter on that. So whatever follows
// a row that a filter drops, as an upsert does, follows one that a lookup drops.
func (c *compiler) probe(s *stream, side *tableSide, j lookupJoin, types []arrow.DataType) {
	o := &prober{side: side, own: s.schema.NumFields(), condition: j.condition, firstOnly: j.kind >= semiLookup}
	for _, k := range j.keys {
		o.keys = append(o.keys, k.left)
	}
	o.keys = c.castLookupKeys(j.key, s, o.keys, types)
	first := s.schema.NumFields()
	fields := slices.Concat(s.schema.Fields(), side.fields)
	found := arrow.Field{Name: unusedName(fields, "found in "+side.table), Type: arrow.FixedWidthTypes.Boolean}
	o.schema = arrow.NewSchema(append(fields, found), nil)
	s.add(o, o.schema)
	side.uses = append(side.uses, lookupUse{o, s.tail, s.inputs})
	if s.lineage != nil {
		s.lineage.lookUp(o)
	}

	switch j.kind {
	case innerLookup, semiLookup:
		c.stateless(&Step{Filter: backticked(found.Name)}, s)
	case antiLookup:
		c.stateless(&Step{Filter: "NOT " + backticked(found.Name)}, s)
	}
	var p project
	var kept []arrow.Field
	for i, f := range fields {
		if i < o.own || i >= first && !o.firstOnly {
			p.picks, kept = append(p.picks, i), append(kept, f)
		}
	}
	p.schema = arrow.NewSchema(kept, nil)
	s.add(p, p.schema)
}

// lookupKeyType gives the type in which Spark compares two columns.
func (c *compiler) lookupKeyType(key string, left, right arrow.Field) arrow.DataType {
	both := arrow.NewSchema([]arrow.Field{{Name: "a", Type: left.Type, Nullable: true}, {Name: "b", Type: right.Type, Nullable: true}}, nil)
	p, err := expr.Compile(both, []expr.Item{{Text: "coalesce(a, b)"}, {Text: "a = b"}}, c.options)
	if err != nil {
		c.refuse(true, key, "the join cannot compare %s, which is %s, with the table's %s, which is %s; CAST one of them",
			left.Name, ddl.FormatType(left.Type), right.Name, ddl.FormatType(right.Type))
		return nil
	}
	return p.Schema().Field(0).Type
}

// castLookupKeys adds a column for each key that lacks its type, and returns where the keys are then.
func (c *compiler) castLookupKeys(key string, s *stream, keys []int, types []arrow.DataType) []int {
	keys, fields := slices.Clone(keys), s.schema.Fields()
	// Columns may share a name, so the casts see each key under one of its own.
	named := s.schema.Fields()
	var p project
	var items []expr.Item
	for i := range fields {
		p.picks = append(p.picks, i)
	}
	for i, to := range types {
		from := fields[keys[i]]
		if arrow.TypeEqual(from.Type, to) || arrow.IsSignedInteger(from.Type.ID()) && arrow.IsSignedInteger(to.ID()) {
			continue
		}
		if named[keys[i]].Name == from.Name {
			named[keys[i]].Name = unusedName(slices.Delete(slices.Clone(named), keys[i], keys[i]+1), from.Name)
		}
		text := fmt.Sprintf("CAST(%s AS %s)", backticked(named[keys[i]].Name), strings.ReplaceAll(ddl.FormatType(to), " NOT NULL", ""))
		keys[i], p.picks = len(fields), append(p.picks, ^len(items))
		items = append(items, expr.Item{Text: text, Name: from.Name})
		fields = append(fields, arrow.Field{Name: unusedName(fields, from.Name), Nullable: true})
	}
	if items == nil {
		return keys
	}
	if p.program = c.compile(&stream{schema: arrow.NewSchema(named, nil)}, items, func(int) (string, int) { return key, noItem }); p.program == nil {
		return keys
	}
	for i, f := range p.program.Schema().Fields() {
		fields[len(named)+i].Type = f.Type
	}
	p.schema = arrow.NewSchema(fields, nil)
	s.add(p, p.schema)
	return keys
}

// finishLookups follows the last step, when it is known what reads the tables' columns.
func (c *compiler) finishLookups() {
	for _, side := range c.lookups.used {
		side.prune()
		for sink := range c.outputs {
			feeds := func(u lookupUse) bool {
				return slices.ContainsFunc(u.inputs, func(input int) bool { return c.feeds[sink][input] })
			}
			if owner := side.steps.sink; owner == sink || owner == flow.Shared && slices.ContainsFunc(side.uses, feeds) {
				c.outputs[sink].LookedUp = true
			}
		}
	}
	c.lookups.list()
}

// lookUp notes that a prober's new columns depend on its keys, its condition and its table.
func (l *lineage) lookUp(o *prober) {
	inputs := []*origin{newOrigin("table "+o.side.table, lookedUp)}
	for i, column := range l.columns {
		if slices.Contains(o.keys, i) || i < o.own && o.conditionReads(i) {
			inputs = append(inputs, column)
		}
	}
	if o.condition != nil && o.condition.ReadsClock() {
		inputs = append(inputs, newOrigin("the current time", clock))
	}
	o.origin, o.reach = newOrigin("the join to "+o.side.table, computed, inputs...), l.reach
	l.columns = slices.Clone(l.columns)
	for _, f := range o.schema.Fields()[len(l.columns):] {
		l.columns = append(l.columns, newOrigin(f.Name, computed, o.origin))
	}
}

func nullable(fields []arrow.Field) []arrow.Field {
	for i := range fields {
		fields[i].Nullable = true
	}
	return fields
}

// unusedName adds to a name until none of the fields has it.
func unusedName(fields []arrow.Field, name string) string {
	for fieldNamed(fields, name) >= 0 {
		name += "'"
	}
	return name
}

func backticked(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
