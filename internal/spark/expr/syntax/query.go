package syntax

// MaxQueryDepth is how deep queries may nest in one another.
const MaxQueryDepth = 100

// A Query is a SELECT or a union of queries, with the clauses around it.
// Each Pos here is a byte offset in the text.
type Query struct {
	Pos int
	// With lists the common table expressions, each with an Alias and a Query.
	With []*Table
	// Select is nil if Parts is not, whose rows are then put together.
	Select *Select
	Parts  []*Query
	// Distinct marks a UNION without ALL.
	Distinct bool

	OrderBy []Order
	// Limit and Offset may be nil.
	Limit, Offset *Node

	// The rest is about the whole text, so only the outermost query has it.
	// Compact is its tokens with spaces between them.
	Compact     string
	Params      []string
	LineComment bool
}

// An Order is one entry of ORDER BY.
type Order struct {
	Value                  *Node
	Descending, NullsFirst bool
}

// A Select is the clauses from SELECT to HAVING. Those that are absent are nil.
type Select struct {
	Pos      int
	Distinct bool
	// Items may be aliases and stars. An Alias with Names is for a generator's columns.
	Items []*Node
	From  *Table
	Where *Node
	// GroupPos is that of GROUP BY, or zero.
	GroupPos int
	GroupBy  []*Node
	Having   *Node
}

// A Table is a part of FROM. It sets one of Name, Query, Join and View.
type Table struct {
	Pos   int
	Name  string
	Query *Query
	Join  *Join
	View  *View

	Watermark *Watermark
	// Alias renames the table, and Columns its columns.
	Alias   string
	Columns []string
}

// A JoinType says which rows a join gives.
type JoinType uint8

// The types of join.
const (
	Inner JoinType = iota
	Left
	Right
	// Semi gives the left rows that have a partner, and Anti the others.
	Semi
	Anti
)

// A Join has at most one of On and Using.
type Join struct {
	Left, Right *Table
	Type        JoinType
	On          *Node
	// Using lists names.
	Using []*Node
}

// A View is a LATERAL VIEW. Its table's Alias and Columns name what the generator gives.
type View struct {
	Of        *Table
	Generator *Node
	Outer     bool
}

// A Watermark is the clause WATERMARK time DELAY OF interval.
type Watermark struct {
	// Time may have an alias.
	Time, Delay *Node
}
