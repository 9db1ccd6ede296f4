package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A joinSide is the left or the right of a join while it is compiled.
type joinSide struct {
	*stream
	id string
	// keys are expressions, and entries their places in [Join.On].
	keys    []string
	entries []int
	// keyColumns lists the columns that are keys by themselves.
	keyColumns []int
}

// join returns the streams with the joined one in place of its sides.
func (c *keyedCompiler) join(j *Join, streams []*stream) []*stream {
	left, right := c.pick("join.left", []string{j.Left}, streams), c.pick("join.right", []string{j.Right}, streams)
	if left == nil || right == nil {
		return nil
	}
	if len(union(left, right)) < len(left)+len(right) {
		c.refuse(true, "join.right", "these are the same rows as the left's; to join a topic with itself, use a query or read it with two sources")
		return nil
	}
	both := [2]*stream{c.merge("join", left), c.merge("join", right)}
	if both[0] == nil || both[1] == nil {
		return nil
	}
	c.narrowClocks(both[0])
	c.narrowClocks(both[1])
	sides := [2]*joinSide{{stream: both[0], id: j.Left}, {stream: both[1], id: j.Right}}
	for i, text := range j.On {
		tree, _ := syntax.Parse(text) // New has parsed it
		if err := addKeys(sides, i, text, tree); err != nil {
			c.report("join.on", i, err)
			return nil
		}
	}
	operator := &keyed.Join{Outer: j.Outer, Latest: j.Latest}
	spec := newSpec(operator, j.Window, len(j.EventTime) == 0 && anyWatermarked(both[:]))
	spec.IdleTimeout = j.IdleTimeout
	var types [2]string
	for i, s := range sides {
		eventTime, entry := "", min(i, len(j.EventTime)-1)
		if entry >= 0 {
			eventTime = j.EventTime[entry]
		}
		before := len(c.mistakes)
		g := c.compileGate(s.stream, "join", spec, s.keys, eventTime, func(item int) (string, int) {
			if item == len(s.keys) {
				return "join.eventTime", entry
			}
			return "join.on", s.entries[item]
		})
		if g == nil {
			c.blameSide(before, s.id)
			return nil
		}
		if eventTime == "" && !c.defaultTime(g, s.stream, both[:]) {
			return nil
		}
		c.enter(s.stream, g)
		types[i] = c.keyTypes(g, "join.on")
	}
	c.refuse(types[0] != types[1], "join.on", "the key is %s in source %s, and %s in source %s; CAST one in a derive before the join",
		types[0], j.Left, types[1], j.Right)
	spec.ID = map[bool]string{false: "inner", true: "left"}[j.Outer] + map[bool]string{false: " join", true: " latest join"}[j.Latest]
	c.register(spec, fmt.Sprintf(" of %s by %s and %s by %s (%s)", j.Left, plain(sides[0].keys), j.Right, plain(sides[1].keys), types[0]))
	c.nameColumns(spec, operator, sides)

	times := joinedTimes(spec, operator, both)
	joined := c.leaveJoin(both, spec, operator)
	joined.times = times
	after := slices.Clone(streams)
	after[slices.Index(streams, left[0])] = joined
	return slices.DeleteFunc(after, func(s *stream) bool { return s != joined && slices.Contains(union(left, right), s) })
}

// leaveJoin makes the left stream that of the joined rows, which start a lineage of their own.
func (c *keyedCompiler) leaveJoin(sides [2]*stream, spec *keyed.Spec, operator *keyed.Join) *stream {
	c.joins = append(c.joins, operator)
	joined, source := sides[0], endLineages(sides[:])
	joined.inputs, joined.schema = union(joined.inputs, sides[1].inputs), operator.Schema
	joined.joins = slices.Clone(spec.After)
	// A join that keeps rows for ever would hold every later watermark at its start.
	if r := operator.Range; r == nil || r.Longest() < unbounded {
		joined.joins = append(joined.joins, spec)
	}
	joined.watermarked = anyWatermarked(sides[:])
	c.leave(joined, spec, 0)
	if source != nil {
		source.Deletes = joined.hasDeletes()
		follow(joined, source)
		joined.lineage.pass(passage{site: site{c.sink, c.step}, kind: "join"})
	}
	return joined
}

// joinedTimes gives the event times of a join's columns. A row may leave for as
// long as the join keeps it, so their watermark stays behind the join's by that long.
func joinedTimes(spec *keyed.Spec, join *keyed.Join, sides [2]*stream) (times []*eventTime) {
	held := []keyed.Clock{{Step: spec, Lag: spec.Within.Microseconds() + spec.Lateness.Microseconds()}}
	for side, s := range sides {
		for _, name := range join.Columns[side] {
			var after *eventTime
			switch t := s.timeAt(fieldNamed(s.schema.Fields(), name)); {
			case t == nil:
			case len(spec.Follows) > 0 && t == s.timeAt(s.timeColumn()):
				after = &eventTime{clocks: held, width: t.width}
			default:
				after = &eventTime{clocks: union(t.clocks, held), width: t.width}
			}
			times = append(times, after)
		}
	}
	return times
}

// nameColumns lists the left's columns and the right's, except for its keys.
// All may be null, since rows that waited may be older than a column.
func (c *keyedCompiler) nameColumns(spec *keyed.Spec, join *keyed.Join, sides [2]*joinSide) {
	n := newJoinNamer(sides, spec.Owner.Sink, c.joinNames)
	columns := [2][]arrow.Field{sides[0].schema.Fields(), sides[1].schema.Fields()}
	if len(n.taken) == 0 && c.past.Metadata != nil {
		// Take the names from the stored rows, since before version 2 the checkpoint kept none.
		n.name(keyed.StoredColumns(c.past.Metadata(), spec, columns))
	}
	var fields []arrow.Field
	for side, names := range n.name(columns) {
		for _, f := range n.kept(side, columns[side]) {
			join.Columns[side] = append(join.Columns[side], f.Name)
			f.Name, f.Nullable = names[f.Name], true
			fields = append(fields, f)
		}
	}
	name, twice := repeated(fields)
	c.refuse(twice, "join", "two columns would be called %s; rename one with a select before the join", name)
	join.Schema = arrow.NewSchema(fields, nil)
	c.joinNames = append(c.joinNames, n.added...)
}

// addKeys takes an entry of [Join.On], which may be equalities joined by AND.
func addKeys(sides [2]*joinSide, entry int, text string, tree *syntax.Node) error {
	operands := [2]*syntax.Node{tree, tree}
	isEquality := tree.Kind == syntax.Call && (tree.Text == "=" || tree.Text == "==")
	switch {
	case tree.Kind == syntax.Call && tree.Text == "AND":
		if err := addKeys(sides, entry, "", tree.Args[0]); err != nil {
			return err
		}
		return addKeys(sides, entry, "", tree.Args[1])
	case isEquality:
		operands = [2]*syntax.Node(tree.Args)
		if sides[1].qualifies(pathOf(operands[0])) || sides[0].qualifies(pathOf(operands[1])) {
			slices.Reverse(operands[:])
		}
	case text == "" || tree.Kind == syntax.Call && slices.Contains([]string{"<", "<=", ">", ">=", "<=>", "<>", "!=", "OR", "BETWEEN"}, tree.Text):
		return errors.New("a join matches equal keys only; let within bound the time, and put other conditions in a filter after the join")
	}
	for i, s := range sides {
		key, path := text, pathOf(operands[i])
		if s.qualifies(path) {
			path = path[1:]
		}
		if len(path) == 1 {
			s.keyColumns = append(s.keyColumns, fieldNamed(s.schema.Fields(), path[0]))
		}
		if isEquality {
			if path == nil {
				return errors.New("each side of = must be a column; compute the key in a derive before the join")
			}
			for n, name := range path {
				path[n] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
			}
			key = strings.Join(path, ".")
		}
		s.keys, s.entries = append(s.keys, key), append(s.entries, entry)
	}
	return nil
}

// pathOf gives the names in a.b.c, or nil for any other expression.
func pathOf(n *syntax.Node) []string {
	if n.Kind == syntax.Name {
		return []string{n.Text}
	}
	if n.Kind == syntax.Field {
		if outer := pathOf(n.Args[0]); outer != nil {
			return append(outer, n.Text)
		}
	}
	return nil
}

// qualifies reports whether a path starts with the side's id, as in orders.user_id.
func (s *joinSide) qualifies(path []string) bool {
	return len(path) > 1 && strings.EqualFold(path[0], s.id) && fieldNamed(s.schema.Fields(), path[0]) < 0
}
