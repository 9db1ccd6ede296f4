package query

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A joining is a join whose conditions are still being gathered. Its left is a stream.
type joining struct {
	*analyzer
	node  *Join
	sides [2]*relation
	// lastColumn is the highest id among its columns.
	lastColumn int
	isRight    map[*Column]bool
	conditions []*syntax.Node
}

// A sideSet says whose columns an expression reads.
type sideSet uint8

const (
	leftSide sideSet = 1 << iota
	rightSide
)

func (a *analyzer) join(t *syntax.Table, first, second *relation) *relation {
	kind, left, right := t.Join.Type, first, second
	if kind == syntax.Right || kind == syntax.Inner && first.static {
		left, right = second, first
	}
	if kind == syntax.Right {
		kind = syntax.Left
	}
	switch {
	case left.static && right.static:
		a.fail(t.Pos, "both sides of this join are tables; start with a stream, and join each table to it in turn")
	case left.static:
		a.fail(t.Pos, "this join would give the rows of table %s that have no partner, but one may still come; put the stream on the left of a LEFT JOIN", left.origin)
	case !right.static && (kind == syntax.Semi || kind == syntax.Anti):
		a.fail(t.Pos, "a SEMI or ANTI JOIN needs a table on its right; for two streams use a JOIN, or a LEFT JOIN and IS NULL")
	}
	a.finishJoins(right, nil)
	j := &joining{analyzer: a, node: &Join{Pos: t.Pos, Type: kind, Static: right.static}, sides: [2]*relation{left, right}}
	j.renameRight()
	r := &relation{node: j.node, origin: left.origin, joins: append(left.joins, j)}
	r.attributes = slices.Concat(first.attributes, second.attributes)
	if t.Join.On != nil {
		j.conditions = conjuncts(a.condition("ON", scope{analyzer: a, clause: "ON", attributes: r.attributes}.resolve(t.Join.On)))
	}
	if t.Join.Using != nil {
		r.attributes = j.using(t.Join, first.attributes, second.attributes)
	}
	if kind == syntax.Semi || kind == syntax.Anti {
		r.attributes = left.attributes
	}
	j.lastColumn = len(a.columns)
	return r
}

// renameRight gives the right side columns of its own, whose meanings tell them from the left's.
func (j *joining) renameRight() {
	right, prefix := j.sides[1], j.sides[1].origin+"."
	if right.origin == j.sides[0].origin {
		prefix = "other " + prefix
	}
	j.isRight = map[*Column]bool{}
	own := func(value *syntax.Node, name string) *syntax.Node {
		c := j.compute(right, value, name)
		c.Meaning, c.TimeOf = bounded(prefix+c.Meaning), nil
		j.isRight[c], j.node.RightColumns = true, append(j.node.RightColumns, c)
		return c.at(value.Pos)
	}
	for i, at := range right.attributes {
		if j.Named(at.value) != nil {
			right.attributes[i].value = own(at.value, at.name)
			continue
		}
		// No column holds this value, so it is computed after the join, where there may be no partner.
		value := rewrite(at.value, func(n *syntax.Node) *syntax.Node {
			if n.Column == 0 {
				return nil
			}
			return own(n, n.Text)
		})
		right.attributes[i].value = template(value.Pos, "if(:0, :1, NULL)", own(template(value.Pos, "TRUE"), "found"), value)
	}
}

// using adds the conditions of USING, and gives the result's attributes, of which the keys are first.
func (j *joining) using(written *syntax.Join, first, second []attribute) []attribute {
	var keys, hidden []attribute
	sides := [2][]attribute{slices.Clone(first), slices.Clone(second)}
	for _, name := range written.Using {
		var pair [2]attribute
		for i, attributes := range sides {
			at := slices.IndexFunc(attributes, func(at attribute) bool { return !at.hidden && strings.EqualFold(at.name, name.Text) })
			if (scope{analyzer: j.analyzer, attributes: attributes}).find("", name) == nil {
				j.fail(name.Pos, "the %s side of this join has no column %s; use ON for keys that differ in name", [2]string{"left", "right"}[i], name.Text)
			}
			pair[i] = attributes[at]
			sides[i] = slices.Delete(attributes, at, at+1)
		}
		equal := call(name.Pos, "=", reference(pair[0].value, name.Text, name.Pos), reference(pair[1].value, name.Text, name.Pos))
		j.conditions = append(j.conditions, j.condition("USING", equal))
		if written.Type == syntax.Right {
			slices.Reverse(pair[:])
		}
		pair[1].hidden = true
		keys, hidden = append(keys, pair[0]), append(hidden, pair[1])
	}
	return slices.Concat(keys, hidden, sides[0], sides[1])
}

// finishJoins completes a relation's joins. Each takes those conditions of WHERE
// that it can judge as well or earlier, and the others are returned.
func (a *analyzer) finishJoins(r *relation, where []*syntax.Node) []*syntax.Node {
	for _, j := range r.joins {
		var early, rest []*syntax.Node
		for _, condition := range where {
			a.measure(condition)
			later := slices.ContainsFunc(a.Reads(condition), func(c *Column) bool { return c.id > j.lastColumn })
			switch {
			case !later && j.reads(condition) == leftSide:
				early = append(early, condition)
			case !later && j.node.Type == syntax.Inner:
				j.conditions = append(j.conditions, condition)
			default:
				rest = append(rest, condition)
			}
		}
		j.finish(early)
		where = rest
	}
	r.joins = nil
	return where
}

func (j *joining) reads(tree *syntax.Node) (sides sideSet) {
	for _, c := range j.Reads(tree) {
		if j.isRight[c] {
			sides |= rightSide
		} else {
			sides |= leftSide
		}
	}
	return sides
}

// finish sorts the conditions into filters of one side, keys and the rest.
func (j *joining) finish(leftFilters []*syntax.Node) {
	n := j.node
	var rightFilters, both []*syntax.Node
	for _, condition := range j.conditions {
		switch sides := j.reads(condition); {
		case sides == leftSide && (n.Type == syntax.Inner || n.Type == syntax.Semi):
			leftFilters = append(leftFilters, condition)
		case n.Static && find(condition, isClock) != nil:
			both = append(both, condition) // as a filter of the table, it would have that indexed anew for each batch
		case sides == rightSide || sides == 0:
			rightFilters = append(rightFilters, condition)
		default:
			both = append(both, condition)
		}
	}
	j.sides[0].filter(leftFilters...)
	j.sides[1].filter(rightFilters...)
	for _, condition := range both {
		if !j.addKey(condition) {
			n.Conditions = append(n.Conditions, condition)
		}
		if !n.Static {
			j.addBounds(condition)
		}
	}
	slices.SortStableFunc(n.Keys, func(x, y Key) int {
		return strings.Compare(x.Left.Meaning+"="+x.Right.Meaning, y.Left.Meaning+"="+y.Right.Meaning)
	})
	if len(n.Keys) == 0 && !n.Static {
		j.fail(n.Pos, "a join of two streams needs an equality between them, as in ON a.id = b.id")
	}
	n.Left, n.Right = j.sides[0].node, j.sides[1].node
	if n.Static {
		j.nameByKeys()
	}
	j.numberRepeats()
}

// numberRepeats tells the right's columns from those of an earlier join to the same
// table by the same keys, whose other conditions may have found other rows.
func (j *joining) numberRepeats() {
	for _, c := range j.node.RightColumns {
		if j.joined[c.Meaning]++; j.joined[c.Meaning] > 1 {
			c.Meaning = bounded(fmt.Sprintf("%s (%d)", c.Meaning, j.joined[c.Meaning]))
		}
	}
}

func isClock(n *syntax.Node) bool {
	return isCall(n, "now", "current_timestamp", "current_date", "curdate", "localtimestamp") || isCall(n, "unix_timestamp") && len(n.Args) == 0
}

// nameByKeys tells apart the columns of a table that is joined twice.
func (j *joining) nameByKeys() {
	var keys []string
	for _, k := range j.node.Keys {
		keys = append(keys, k.Left.Meaning)
	}
	for _, c := range j.node.RightColumns {
		c.Meaning = bounded(c.Meaning + "[" + strings.Join(keys, ", ") + "]")
	}
}

// addKey reports whether a condition is an equality of the two sides.
func (j *joining) addKey(condition *syntax.Node) bool {
	if !isCall(condition, "=", "==", "<=>") {
		return false
	}
	values := [2]*syntax.Node(condition.Args)
	if j.reads(values[0]) == rightSide {
		slices.Reverse(values[:])
	}
	if j.reads(values[0]) != leftSide || j.reads(values[1]) != rightSide {
		return false
	}
	types := [2]expr.Type{j.typeOf(values[0]), j.typeOf(values[1])}
	both, ok := types[0].Wider(types[1])
	if !ok || types[0].Arrow() == nil || types[1].Arrow() == nil {
		return false
	}
	key := Key{NullSafe: condition.Text == "<=>" && j.node.Static}
	integers := arrow.IsSignedInteger(types[0].Arrow().ID()) && arrow.IsSignedInteger(types[1].Arrow().ID())
	var columns [2]*Column
	for i, value := range values {
		// A lookup compares any types itself, and a join of streams integers of any width.
		if !j.node.Static && !integers {
			value = j.cast(value, both.Arrow())
		}
		if condition.Text == "<=>" && !key.NullSafe {
			value = call(value.Pos, "array", j.cast(value, both.Arrow())) // which is never NULL
		}
		columns[i] = j.define(j.sides[i], value, "")
	}
	key.Left, key.Right = columns[0], columns[1]
	j.node.Keys = append(j.node.Keys, key)
	if !j.node.Static && boundType(key.Left.Type) != nil {
		j.node.Ranges = append(j.node.Ranges, &Range{Times: columns})
	}
	return true
}

// addBounds notes what a condition says of the distance between a time of each side.
func (j *joining) addBounds(condition *syntax.Node) {
	var r *Range
	switch args := condition.Args; {
	case isCall(condition, "BETWEEN"):
		low, high := j.addBound(">=", args[0], args[1]), j.addBound("<=", args[0], args[2])
		if low == high {
			r = low
		}
	case isCall(condition, "<", "<=", ">", ">=", "=", "=="):
		r = j.addBound(condition.Text, args[0], args[1])
	}
	if r != nil {
		r.Covers = append(r.Covers, condition)
	}
}

// addBound narrows a range by a comparison. It returns the range if that now says all that the comparison does.
func (j *joining) addBound(operator string, x, y *syntax.Node) *Range {
	d := difference{joining: j}
	if !d.add(x, 1) || !d.add(y, -1) || d.signs[0] == 0 || d.signs[0] != -d.signs[1] {
		return nil
	}
	at := slices.IndexFunc(j.node.Ranges, func(r *Range) bool { return r.Times == d.times })
	if at < 0 {
		at = len(j.node.Ranges)
		j.node.Ranges = append(j.node.Ranges, &Range{Times: d.times, Lower: math.MinInt64, Upper: math.MaxInt64})
	}
	// The comparison is signs[1] * (right - left) + micros with zero.
	r, bound := j.node.Ranges[at], -d.micros*d.signs[1]
	var open int64
	if len(operator) == 1 && operator != "=" {
		open = 1
	}
	isUpper := (operator[0] == '<') == (d.signs[1] > 0)
	if isUpper || operator[0] == '=' {
		r.Upper = min(r.Upper, bound-open+d.doubt)
	}
	if !isUpper || operator[0] == '=' {
		r.Lower = max(r.Lower, bound+open-d.doubt)
	}
	if d.doubt > 0 {
		return nil
	}
	return r
}

// A difference is a sum of one time of each side, each with its sign, and of a constant.
type difference struct {
	*joining
	times  [2]*Column
	signs  [2]int64
	micros int64
	// doubt is how far a change of the zone's offset may move the sum, since days are added in local time.
	doubt int64
}

// add reports whether an expression fits into the sum.
func (d *difference) add(n *syntax.Node, sign int64) bool {
	if c := d.Named(n); c != nil {
		side := int(d.reads(n)) - 1
		if c.Type.ID() != arrow.TIMESTAMP || d.times[side] != nil {
			return false
		}
		other := d.times[1-side]
		d.times[side], d.signs[side] = c, sign
		return other == nil || expr.TypeOf(other.Type).Equal(expr.TypeOf(c.Type))
	}
	switch {
	case d.reads(n) == 0:
		return d.addConstant(n, sign)
	case isCall(n, "+"):
		return d.add(n.Args[0], sign) && d.add(n.Args[1], sign)
	case isCall(n, "-"):
		if d.reads(n.Args[1]) != 0 {
			d.doubtLocalTime()
		}
		return d.add(n.Args[0], sign) && d.add(n.Args[1], -sign)
	}
	return false
}

func (d *difference) addConstant(n *syntax.Node, sign int64) bool {
	const day, longest = int64(24 * time.Hour / time.Microsecond), math.MaxInt64 >> 12
	if !strings.HasPrefix(d.typeOf(n).String(), "INTERVAL") {
		return false
	}
	micros, err := expr.Integer(d.Item(call(n.Pos, expr.Duration, n), nil), "", d.options)
	if err != nil || micros > longest || micros < -longest {
		return false
	}
	if micros >= day || micros <= -day {
		d.doubtLocalTime()
	}
	d.micros += sign * micros
	return true
}

func (d *difference) doubtLocalTime() {
	if zone := d.options.TimeZone; zone.String() != "UTC" {
		d.doubt += (2 * time.Hour).Microseconds()
	}
}
