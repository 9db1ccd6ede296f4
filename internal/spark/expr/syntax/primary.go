package syntax

import "strings"

func (p *parser) primary() *Node {
	t := p.peek(0)
	upper := strings.ToUpper(t.text)
	switch {
	case t.kind == numeral:
		return p.node(Number, t.pos, p.next().text)
	case t.kind == quoted:
		var text strings.Builder
		for p.peek(0).kind == quoted {
			text.WriteString(p.next().text)
		}
		return p.node(String, t.pos, text.String())
	case p.accept("NULL", "TRUE", "FALSE"):
		return p.node(Keyword, t.pos, upper)
	case p.accept(":"):
		n := p.node(Param, t.pos, p.name())
		p.params = append(p.params, n.Text)
		return n
	case p.accept("*"):
		return p.star(t.pos)
	case t.is("("):
		items := p.list()
		if len(items) == 1 {
			return items[0]
		}
		return p.node(Call, t.pos, "ROW", items...)
	case t.is("DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "X") && p.peek(1).kind == quoted:
		p.next()
		return p.node(Typed, t.pos, upper, p.primary())
	case t.is("INTERVAL") && p.atAmount(1):
		return p.interval()
	case p.accept("CASE"):
		return p.cases(t.pos)
	case !p.atName() && (!t.is("LIKE") || !p.peek(1).is("(")), p.queries > 0 && p.atClause():
		p.unexpected("a value, a column or a function")
	case p.peek(1).is("(") && p.queries > 0:
		return p.modifiers(p.call())
	case p.peek(1).is("("):
		return p.call()
	}
	return p.node(Name, t.pos, p.name())
}

// suffixes reads any .field, .*, [index] and ::type after n.
func (p *parser) suffixes(n *Node) *Node {
	for {
		switch at := p.peek(0).pos; {
		case p.accept("."):
			if p.accept("*") {
				return p.star(at, n)
			}
			n = p.node(Field, p.peek(0).pos, p.name(), n)
		case p.accept("["):
			n = p.node(Call, at, "[]", n, p.expression())
			p.expect("]")
		case p.accept("::"):
			n = p.cast(Cast, n)
		default:
			return n
		}
	}
}

func (p *parser) star(pos int, of ...*Node) *Node {
	n := p.node(Star, pos, "", of...)
	if p.accept("EXCEPT") {
		p.expect("(")
		for more := true; more; more = p.accept(",") {
			n.Names = append(n.Names, p.name())
		}
		p.expect(")")
	}
	return n
}

// cast reads a type as far as its brackets reach, and leaves checking it to the caller.
func (p *parser) cast(kind Kind, of *Node) *Node {
	first := p.peek(0)
	if first.kind != word {
		p.unexpected("a type such as STRING")
	}
	last := p.next()
	if p.peek(0).is("(") || first.is("ARRAY", "MAP", "STRUCT") && p.peek(0).is("<") {
		for open := 0; open > 0 || last == first; {
			switch last = p.next(); {
			case last.kind == end:
				p.fail(first.pos, "the brackets of this type are never closed")
			case last.is("(", "<"):
				open++
			case last.is(")", ">", ">>", ">>>"):
				open -= len(last.text)
			}
		}
	}
	return p.node(kind, first.pos, p.text[first.pos:last.pos+len(last.text)], of)
}

func (p *parser) cases(pos int) *Node {
	name, args := "CASE", []*Node(nil)
	if !p.peek(0).is("WHEN") {
		name, args = "CASE OF", append(args, p.expression())
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		args = append(args, p.expression())
		p.expect("THEN")
		args = append(args, p.expression())
	}
	if p.accept("ELSE") {
		args = append(args, p.expression())
	}
	p.expect("END")
	return p.node(Call, pos, name, args...)
}

// argument reads an expression that may be a lambda or have an alias.
func (p *parser) argument() *Node {
	at, ahead := p.peek(0).pos, 1
	if p.peek(0).is("(") {
		for ahead = 2; p.peek(ahead).is(",") && ahead < 8; {
			ahead += 2
		}
		ahead++
	}
	if !p.peek(ahead).is("->") || ahead > 1 && !p.peek(ahead-1).is(")") {
		return p.aliased()
	}
	var names []string
	for more := p.accept("(") || ahead == 1; more; more = p.accept(",") {
		names = append(names, p.name())
	}
	p.accept(")")
	p.expect("->")
	n := p.node(Lambda, at, "", p.expression())
	n.Names = names
	return n
}

// call reads a function call, and turns the forms that have keywords between
// their arguments into plain ones.
func (p *parser) call() *Node {
	at := p.peek(0).pos
	name := strings.ToLower(p.name())
	p.expect("(")
	p.refuseSubquery()
	call := func(name string, args ...*Node) *Node { return p.node(Call, at, name, p.restOfList(args...)...) }
	switch {
	case name == "cast" || name == "try_cast":
		of, kind := p.expression(), Cast
		if p.expect("AS"); name != "cast" {
			kind = TryCast
		}
		n := p.cast(kind, of)
		p.expect(")")
		return n
	case p.accept(")"):
		return p.node(Call, at, name)
	case name == "extract":
		field := p.node(String, p.peek(0).pos, p.next().text)
		p.expect("FROM")
		return call(name, field, p.expression())
	case name == "trim":
		return p.trim(call)
	case name == "position":
		part := p.nested(p.value)
		if p.accept("IN") {
			return call(name, part, p.expression())
		}
		return call(name, part)
	}
	distinct := p.queries > 0 && p.quantifier()
	args := []*Node{p.argument()}
	ignoreNulls := p.queries > 0 && p.ignoresNulls()
	if name == "overlay" && p.accept("PLACING") {
		args = append(args, p.expression())
	}
	if (name == "substring" || name == "substr" || name == "overlay") && p.accept("FROM") {
		if args = append(args, p.expression()); p.accept("FOR") {
			args = append(args, p.expression())
		}
	}
	n := call(name, args...)
	n.Distinct, n.IgnoreNulls = distinct, ignoreNulls
	return n
}

var trimSides = map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}

// trim gives the characters before the text, as Spark's two-argument trim has them.
func (p *parser) trim(call func(string, ...*Node) *Node) *Node {
	name := "trim"
	if p.peek(0).is("BOTH", "LEADING", "TRAILING") && !p.peek(1).is(")", ",", ".") {
		name = trimSides[strings.ToUpper(p.next().text)]
	}
	if !p.peek(1).is(")") {
		p.accept("FROM")
	}
	first := p.expression()
	if p.accept("FROM") {
		return call(name, first, p.expression())
	}
	return call(name, first)
}
