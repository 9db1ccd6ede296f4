package query

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/aggregate"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A Plan is a resolved query.
type Plan struct {
	*Query
	Root Node
	// Outputs are the columns of the result, and Names theirs.
	Outputs []*Column
	Names   []string
	// Scans lists those under Root.
	Scans []*Scan
	// columns has each column at its id, less one.
	columns []*Column
	// mentioned has the names that the text uses, in lower case.
	mentioned map[string]bool
	// meaningOf gives the [Column.Meaning] of an expression.
	meaningOf func(*syntax.Node) string
}

// A Column is a value that each row has from some node on.
type Column struct {
	// Name is for messages, and need not be unique.
	Name string
	Type arrow.DataType
	// Meaning spells how the value comes about, without aliases, spacing or letter
	// case. What is stored can therefore go by it.
	Meaning string
	// Value is set for the columns of a [Project].
	Value *syntax.Node
	// TimeOf is set if the column is the window_time of another, or else its windows of some Width.
	TimeOf *Column
	Width  time.Duration

	id int
	// window is set if the column holds the windows that a query has asked for.
	window *Window
}

// A Node is one of the types below. Each Pos is a byte offset in the query's text.
type Node interface{ isNode() }

type (
	// A Scan reads a table, with a column for each of its fields.
	Scan struct {
		Pos     int
		Table   Table
		Columns []*Column
	}

	// A Project adds columns. Each may use those before it.
	Project struct {
		Input   Node
		Columns []*Column
	}

	// A Filter keeps the rows for which all its conditions are true.
	Filter struct {
		Input      Node
		Conditions []*syntax.Node
	}

	// An Explode repeats a row for each element of an array, or each entry of a map.
	Explode struct {
		Pos   int
		Input Node
		Of    *Column
		// Parts are the element, or the key and the value.
		Parts []*Column
		Outer bool
	}

	// A Union has the rows of all its inputs. Its columns are each input's Picks.
	Union struct {
		Pos     int
		Inputs  []Node
		Picks   [][]*Column
		Columns []*Column
	}

	// A Watermark makes a column the event time.
	Watermark struct {
		Pos   int
		Input Node
		Time  *Column
		Delay time.Duration
	}

	// A Distinct keeps only its columns, and drops their repeats.
	Distinct struct {
		Pos     int
		Input   Node
		Columns []*Column
	}

	// An Aggregate has a row for each group, with its window, keys and results.
	// The keys and calls are in the order of their meanings.
	Aggregate struct {
		Pos    int
		Input  Node
		Window *Window
		Keys   []*Column
		Calls  []*Call
	}

	// A Join pairs rows whose keys are equal and for which its conditions are true.
	Join struct {
		Pos         int
		Left, Right Node
		// Type is never syntax.Right.
		Type syntax.JoinType
		// Static says that the right is a table, with only [Project], [Filter] and [Explode] above it.
		Static bool
		// RightColumns are all those of the right that later nodes can name.
		RightColumns []*Column
		Keys         []Key
		// Ranges lists how the conditions bound the sides' times.
		Ranges     []*Range
		Conditions []*syntax.Node
	}

	// A Sort orders the rows, skips Offset of them, and keeps Limit unless that is negative.
	Sort struct {
		Pos           int
		Input         Node
		Keys          []SortKey
		Limit, Offset int64
	}
)

func (*Scan) isNode()      {}
func (*Project) isNode()   {}
func (*Filter) isNode()    {}
func (*Explode) isNode()   {}
func (*Union) isNode()     {}
func (*Watermark) isNode() {}
func (*Distinct) isNode()  {}
func (*Aggregate) isNode() {}
func (*Join) isNode()      {}
func (*Sort) isNode()      {}

// A Call is an aggregate function on columns. Filter may be nil.
type Call struct {
	Func   *aggregate.Func
	Args   []*Column
	Filter *Column
	Result *Column
}

// A Window is Spark's window, or else its session_window.
type Window struct {
	// Time has the rows' times, or the windows of an earlier aggregate.
	Time *Column
	// Size is a session's gap, unless Gap has each row's, in microseconds.
	// Slide is zero for a tumbling window.
	Size, Slide, Start time.Duration
	Session            bool
	Gap                *Column
	Result             *Column

	pos int
	// before and after are the rows without and with Result, for an aggregate that does not make it itself.
	before Node
	after  *Project
}

// A Range says that the right's time less the left's is from Lower to Upper
// microseconds. Either may be the extreme of an int64, for no bound.
type Range struct {
	Times        [2]*Column
	Lower, Upper int64
	// Covers lists the join's conditions that say no more than the range does.
	Covers []*syntax.Node
}

// A Key is a column of each side of a join. NullSafe, which is only for a table, lets two NULLs match.
type Key struct {
	Left, Right *Column
	NullSafe    bool
}

// A SortKey is one entry of ORDER BY.
type SortKey struct {
	Column                 *Column
	Descending, NullsFirst bool
}

// Mentions reports whether the query's text names a column that it reads.
func (p *Plan) Mentions(name string) bool { return p.mentioned[strings.ToLower(name)] }

// Reads lists the columns that some expressions name, each once.
func (p *Plan) Reads(trees ...*syntax.Node) (columns []*Column) {
	seen := map[int]bool{}
	for _, tree := range trees {
		walk(tree, func(n *syntax.Node) bool {
			if n.Column > 0 && !seen[n.Column] {
				seen[n.Column] = true
				columns = append(columns, p.columns[n.Column-1])
			}
			return true
		})
	}
	return columns
}

// Named gives the column that an expression merely names, or nil.
func (p *Plan) Named(tree *syntax.Node) *Column {
	for tree.Kind == syntax.Computed && tree.Column == 0 {
		tree = tree.Args[0]
	}
	if tree.Column == 0 {
		return nil
	}
	return p.columns[tree.Column-1]
}

// Item readies an expression for rows in which each column that it reads has a place.
func (p *Plan) Item(tree *syntax.Node, places map[*Column]int) expr.Item {
	return expr.Item{Text: p.text, Tree: rewrite(tree, func(n *syntax.Node) *syntax.Node {
		if n.Column == 0 {
			return nil
		}
		placed := *n
		placed.Column = places[p.columns[n.Column-1]] + 1
		return &placed
	})}
}

// Places gives the index of each of the columns.
func Places(columns []*Column) map[*Column]int {
	places := make(map[*Column]int, len(columns))
	for i, c := range slices.Backward(columns) {
		places[c] = i
	}
	return places
}
