package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Parse reads one expression, which may end in an alias. A mistake is reported
// as an [*Error].
func Parse(text string) (n *Node, err error) {
	p := &parser{text: text}
	err = p.run("expression", func() {
		n = p.aliased()
		if p.peek(0).kind != end {
			p.unexpected("an operator or the end of the expression")
		}
	})
	if err != nil {
		return nil, err
	}
	return n, nil
}

// A parser stops at the first mistake, by a panic that run recovers.
type parser struct {
	text   string
	tokens []token // those not yet read
	depth  int
	// queries counts those that are open. It is zero for a lone expression.
	queries     int
	params      []string
	lineComment bool
}

// run applies a rule to the text, which what names.
func (p *parser) run(what string, rule func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			mistake, ok := r.(*Error)
			if !ok {
				panic(r)
			}
			err = mistake
		}
	}()
	if len(p.text) > MaxLength {
		p.fail(0, "the %s has %d bytes, and the limit is %d; split it into steps", what, len(p.text), MaxLength)
	}
	if !utf8.ValidString(p.text) {
		p.fail(0, "the text is not valid UTF-8; save it in that encoding")
	}
	p.scan()
	rule()
	return nil
}

func (p *parser) fail(pos int, format string, args ...any) {
	panic(ErrorAt(p.text, pos, fmt.Sprintf(format, args...)))
}

var advice = map[string]string{
	"${": "write a parameter as :NAME, which binds its value",
	"&&": "write AND",
	"‘":  "use straight quotes", "“": "use straight quotes",
	",":    "give each expression as an item of its own",
	":":    "read JSON text with get_json_object or from_json",
	"OVER": "window functions are not supported", "SELECT": "subqueries are not supported",
}

func (p *parser) unexpected(want string) {
	t := p.peek(0)
	if why := refusals[strings.ToUpper(t.text)]; why != "" && p.queries > 0 && t.is(t.text) {
		p.fail(t.pos, "%s", why)
	}
	if hint := advice[strings.ToUpper(t.text)]; hint != "" && t.is(t.text) && (t.text != "," || p.depth+p.queries == 0) {
		p.fail(t.pos, "unexpected %s; %s", t, hint)
	}
	p.fail(t.pos, "expected %s, found %s", want, t)
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(texts ...string) bool {
	ok := p.peek(0).is(texts...)
	if ok {
		p.next()
	}
	return ok
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(fmt.Sprintf("%q", text))
	}
}

func (p *parser) node(kind Kind, pos int, text string, args ...*Node) *Node {
	n := &Node{Kind: kind, Pos: pos, Text: text, Args: args}
	for _, a := range args {
		n.height = max(n.height, a.height+1)
	}
	p.checkDepth(n.height, pos)
	return n
}

func (p *parser) checkDepth(depth, pos int) {
	if depth > MaxDepth {
		p.fail(pos, "operations nest more than %d deep; split the expression into steps, or use IN for a chain of ORs", MaxDepth)
	}
}

// nested runs a rule that may recur.
func (p *parser) nested(rule func() *Node) *Node {
	p.depth++
	p.checkDepth(p.depth, p.peek(0).pos)
	n := rule()
	p.depth--
	return n
}

// reserved words are names only in backquotes.
var reserved = []string{"AND", "OR", "NOT", "AS", "IN", "IS", "LIKE", "BETWEEN", "WHEN", "THEN", "ELSE", "SELECT", "OVER"}

func (p *parser) atName() bool {
	t := p.peek(0)
	return t.kind == backquoted || t.kind == word && !t.is(reserved...)
}

func (p *parser) name() string {
	if t := p.peek(0); t.kind != word && t.kind != backquoted || t.text == "" {
		p.unexpected("a name, in `backquotes` if it is not a plain word")
	}
	return p.next().text
}

func (p *parser) aliased() *Node {
	n := p.expression()
	if p.accept("AS") || p.atName() && p.peek(1).kind == end && !p.peek(0).is("END", "DIV", "RLIKE", "ILIKE", "REGEXP") {
		return p.node(Alias, p.peek(0).pos, p.name(), n)
	}
	return n
}

func (p *parser) expression() *Node {
	return p.nested(func() *Node {
		return p.chain(func() *Node { return p.chain(p.negation, "AND") }, "OR")
	})
}

// chain reads operands joined by operators that group from the left.
func (p *parser) chain(operand func() *Node, operators ...string) *Node {
	n := operand()
	for p.peek(0).is(operators...) {
		op := p.next()
		n = p.node(Call, op.pos, strings.ToUpper(op.text), n, operand())
	}
	return n
}

func (p *parser) negation() *Node {
	if at := p.peek(0).pos; p.accept("NOT", "!") {
		return p.node(Call, at, "NOT", p.nested(p.negation))
	}
	return p.predicate(p.value())
}

// levels lists the binary operators from the loosest to the tightest.
var levels = [][]string{
	{"=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">="},
	{"|"}, {"^"}, {"&"}, {"<<", ">>", ">>>"}, {"+", "-", "||"}, {"*", "/", "%", "DIV"},
}

func (p *parser) value() *Node { return p.level(0) }

func (p *parser) level(i int) *Node {
	if i == len(levels) {
		return p.unary()
	}
	return p.chain(func() *Node { return p.level(i + 1) }, levels[i]...)
}

var unaryNames = map[string]string{"-": "NEGATIVE", "+": "POSITIVE", "~": "~"}

func (p *parser) unary() *Node {
	t := p.peek(0)
	switch {
	case t.is("-") && p.peek(1).kind == numeral:
		p.next()
		return p.suffixes(p.node(Number, t.pos, "-"+p.next().text))
	case p.accept("-", "+", "~"):
		return p.node(Call, t.pos, unaryNames[t.text], p.nested(p.unary))
	}
	return p.suffixes(p.primary())
}

func (p *parser) predicate(n *Node) *Node {
	at := p.peek(0).pos
	call := func(name string, args ...*Node) *Node { return p.node(Call, at, name, args...) }
	negated := p.accept("NOT")
	switch op := strings.ToUpper(p.peek(0).text); {
	case p.accept("BETWEEN"):
		low := p.value()
		p.expect("AND")
		n = call(op, n, low, p.value())
	case p.accept("IN"):
		n = call(op, append([]*Node{n}, p.list()...)...)
	case p.accept("RLIKE", "REGEXP"):
		n = call("RLIKE", n, p.value())
	case p.accept("LIKE", "ILIKE"):
		if p.peek(0).is("ANY", "SOME", "ALL") && p.peek(1).is("(") {
			// NOT LIKE ANY holds if any pattern fails to match.
			if p.next().is("ALL") != negated {
				op += " ALL"
			} else {
				op += " ANY"
			}
			n = call(op, append([]*Node{n}, p.list()...)...)
		} else if pattern := p.value(); p.accept("ESCAPE") {
			n = call(op, n, pattern, p.primary())
		} else {
			n = call(op, n, pattern)
		}
	case negated:
		p.unexpected("BETWEEN, IN, LIKE or RLIKE after NOT")
	case p.accept("IS"):
		negated = p.accept("NOT")
		switch t := p.peek(0); {
		case p.accept("NULL", "UNKNOWN"):
			n = call("IS NULL", n)
		case t.is("TRUE", "FALSE"):
			n = call("<=>", n, p.primary())
		case p.accept("DISTINCT"):
			p.expect("FROM")
			n, negated = call("<=>", n, p.value()), !negated
		default:
			p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM after IS")
		}
	}
	if negated {
		return call("NOT", n)
	}
	return n
}

// list reads one or more expressions in parentheses.
func (p *parser) list() []*Node {
	p.expect("(")
	p.refuseSubquery()
	return p.restOfList(p.argument())
}

func (p *parser) restOfList(items ...*Node) []*Node {
	for p.accept(",") {
		items = append(items, p.argument())
	}
	if !p.accept(")") {
		p.unexpected(`"," or ")"`)
	}
	return items
}
