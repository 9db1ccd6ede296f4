package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/spark/expr/syntax"
)

// A node is a typed operation in a program.
type node struct {
	typ  *typ
	args []*node
	// eval computes the given rows, which are in order. The result is valid
	// until the node is next evaluated, and others must not change it.
	eval    func(c *call, rows []int32) *vector
	lambdas []*lambda
	source  *syntax.Node

	// value is the one row of a constant, and literal says that it was written out.
	value   *vector
	literal bool
	// column is the index of an input column.
	column *int
	// shared says that several nodes may have this one as an argument.
	shared bool
	// try turns this node's own failures, not its arguments', into nulls.
	try bool
	// takesPacked says that the first argument need not have its texts filled in.
	takesPacked bool
	// backwards evaluates the arguments from the last, as Spark does for division.
	backwards bool
	// conditional says that only the first argument is sure to be evaluated.
	conditional bool
	// secret says that the value depends on a parameter.
	secret bool
	// clock marks the current time.
	clock bool
	// keeps lists the nodes whose different values give this one different values.
	keeps []keeping
	// doom is why an operation on constants fails.
	doom string
}

// A call is a node with one evaluator's buffers.
type call struct {
	*node
	e      *Evaluator
	space  *space
	args   []*call
	frames []*frame

	in  []*vector
	out *vector
	// text holds the content of the texts in out. An evaluation only adds to it
	// or replaces it, so a text that points into an earlier copy stays valid.
	text    []byte
	subsets [2][]int32
	// round is the evaluator's round when a column was loaded or an alias computed.
	round int
	label string
	state any
}

// A space numbers rows: those of the record, or the elements that a lambda sees.
type space struct {
	all    []int32
	faults []*Failure
	failed int
}

func (s *space) reset(n int) {
	if s.failed > 0 {
		clear(s.faults)
	}
	s.faults, s.failed = sized(s.faults, n), 0
	known := len(s.all)
	s.all = sized(s.all, n)
	for i := known; i < n; i++ {
		s.all[i] = int32(i)
	}
}

func (e *Evaluator) instantiate(n *node, s *space, shared map[*node]*call) *call {
	if c := shared[n]; c != nil {
		return c
	}
	c := &call{node: n, e: e, space: s, in: make([]*vector, len(n.args)), out: newVector(n.typ)}
	if n.shared {
		shared[n] = c
	}
	for _, a := range n.args {
		c.args = append(c.args, e.instantiate(a, s, shared))
	}
	for _, l := range n.lambdas {
		c.frames = append(c.frames, e.newFrame(l, s, shared))
	}
	return c
}

func (c *call) run(rows []int32) *vector { return c.eval(c, rows).withTexts() }

// start empties the result.
func (c *call) start() {
	c.e.hold(len(c.space.all) * (8 + 4*len(c.args)))
	c.out.reset(len(c.space.all))
	c.text = c.text[:0]
}

// stateOf gives the call's scratch space, which is of one type for life.
func stateOf[T any](c *call) *T {
	if c.state == nil {
		c.state = new(T)
	}
	return c.state.(*T)
}

// textBlock is the size past which c.text is replaced instead of grown, since
// its texts keep every outgrown copy alive.
const textBlock = 2 << 20

// keep takes c.text with more appended, and gives that part as a string.
func (c *call) keep(text []byte) string {
	added := text[len(c.text):]
	c.e.spend(len(added))
	switch {
	case cap(text) < textBlock || cap(text)-len(text) >= len(added):
		c.text = text
	case len(added) < textBlock/2:
		c.text = make([]byte, 0, textBlock)
	default:
		c.text = nil
	}
	return view(added)
}

// pushText adds an element to the array of texts that is being built.
func (c *call) pushText(s string) {
	c.e.spend(16)
	c.out.parts[0].pushText(s)
}

// add appends to text that is on its way to keep, where that may multiply its size.
func (c *call) add(text []byte, more string) []byte {
	if pending := len(text) - len(c.text) + len(more); pending > c.e.memory {
		c.e.spend(pending)
	}
	return append(text, more...)
}

// errNull is how a function of single values gives NULL.
var errNull = errors.New("is null")

// failureBytes is about the size of a Failure.
const failureBytes = 256

// fail makes row i null and, unless that is all that is wanted, a failed row.
// The error reads on from the operands, as in "(7, 0) divides by zero".
func (c *call) fail(i int32, err error) {
	if c.out.setNull(i); c.try || c.space.faults[i] != nil || errors.Is(err, errNull) {
		return
	}
	c.e.hold(failureBytes)
	if c.label == "" {
		c.label = excerpt(nameOf(c.source), 120)
	}
	var shown []string
	for k, a := range c.args[:min(len(c.args), 4)] {
		if a.value == nil && !a.secret && c.in[k] != nil {
			shown = append(shown, c.e.show(a.typ, c.in[k], i))
		}
	}
	operands := strings.Join(shown, ", ")
	if len(shown) == 0 {
		operands = "the value"
	} else if len(shown) > 1 {
		operands = "(" + operands + ")"
	}
	c.inherit(i, &Failure{Field: c.e.field, Reason: fmt.Sprintf("%s: %s %v", c.label, operands, err)})
}

var errUnquoted = errors.New("does not suit its pattern or schema")

// discreet replaces an error that may quote an operand, if that could show a parameter.
func (c *call) discreet(err error) error {
	if err != nil && c.secret {
		return errUnquoted
	}
	return err
}

// inherit fails row i for a reason that is already known. The first reason stays.
func (c *call) inherit(i int32, f *Failure) {
	if c.out.setNull(i); c.space.faults[i] == nil {
		c.space.faults[i] = f
		c.space.failed++
	}
}

func excerpt(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}

// The functions below pick rows into dst, which may be the same slice as rows.
// They do not branch on the data, which a processor could not predict.

// marked picks the rows whose mark is want.
func marked(dst, rows []int32, marks []bool, want bool) []int32 {
	dst, n := sized(dst, len(rows)), 0
	for _, i := range rows {
		dst[n] = i
		n += oneIf(marks[i] == want)
	}
	return dst[:n]
}

// where picks the rows in which v is want.
func where(dst, rows []int32, v *vector, want bool) []int32 {
	if dst = marked(dst, rows, v.bools, want); v.anyNull {
		return marked(dst, dst, v.null, false)
	}
	return dst
}

// unless picks the rows in which v is null or not want.
func unless(dst, rows []int32, v *vector, want bool) []int32 {
	if !v.anyNull {
		return marked(dst, rows, v.bools, !want)
	}
	dst, n := sized(dst, len(rows)), 0
	for _, i := range rows {
		dst[n] = i
		n += oneIf(v.bools[i] != want) | oneIf(v.null[i])
	}
	return dst[:n]
}
