package syntax

import "strings"

// ParseQuery reads one SELECT statement. A mistake is reported as an [*Error].
func ParseQuery(text string) (q *Query, err error) {
	p := &parser{text: text, queries: 1}
	err = p.run("query", func() {
		tokens := p.tokens
		q = p.query()
		q.Compact = p.spell(tokens[:len(tokens)-len(p.tokens)])
		ended := p.peek(0).is(";")
		for p.peek(0).is(";") {
			p.next()
		}
		switch t := p.peek(0); {
		case t.kind == end:
		case ended:
			p.fail(t.pos, "a query is one statement; give each its own step, or name the earlier ones with WITH")
		default:
			p.unexpected("the next clause or the end of the query")
		}
	})
	if err != nil {
		return nil, err
	}
	q.Params, q.LineComment = p.params, p.lineComment
	return q, nil
}

func (p *parser) spell(tokens []token) string {
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = p.text[t.pos:t.end]
	}
	return strings.Join(texts, " ")
}

func (p *parser) query() *Query {
	p.enter()
	defer p.leave()
	at := p.peek(0).pos
	with := p.with()
	q := p.union()
	if q.With != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil {
		// Those are the clauses of a query in parentheses.
		q = &Query{Pos: at, Parts: []*Query{q}}
	}
	q.With = with
	if p.accept("ORDER") {
		p.expect("BY")
		for more := true; more; more = p.accept(",") {
			q.OrderBy = append(q.OrderBy, p.order())
		}
	}
	if p.accept("LIMIT") && !p.accept("ALL") {
		q.Limit = p.expression()
	}
	if p.accept("OFFSET") {
		q.Offset = p.expression()
	}
	return q
}

// enter opens a query or a join in parentheses, which leave closes.
func (p *parser) enter() {
	if p.queries > MaxQueryDepth {
		p.fail(p.peek(0).pos, "queries nest more than %d deep; split this one into steps", MaxQueryDepth)
	}
	p.queries++
}

func (p *parser) leave() { p.queries-- }

func (p *parser) with() (tables []*Table) {
	if !p.accept("WITH") {
		return nil
	}
	if t := p.peek(0); t.is("RECURSIVE") && !p.peek(1).is("AS", "(") {
		p.fail(t.pos, "WITH RECURSIVE is not supported; to repeat a row, explode a sequence")
	}
	for more := true; more; more = p.accept(",") {
		t := &Table{Pos: p.peek(0).pos, Alias: p.name()}
		if p.peek(0).is("(") && !p.atQuery(1) {
			t.Columns = p.names()
		}
		p.accept("AS")
		p.expect("(")
		t.Query = p.query()
		p.expect(")")
		tables = append(tables, t)
	}
	return tables
}

// atQuery reports whether a query starts at a token, after any opening parentheses.
func (p *parser) atQuery(ahead int) bool {
	for limit := ahead + MaxQueryDepth; p.peek(ahead).is("(") && ahead < limit; {
		ahead++
	}
	return p.peek(ahead).is("SELECT", "WITH", "VALUES")
}

// names reads a list of them in parentheses.
func (p *parser) names() (names []string) {
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		names = append(names, p.name())
	}
	p.expect(")")
	return names
}

func (p *parser) union() *Query {
	parts := []*Query{p.term()}
	for p.peek(0).is("UNION") {
		at := p.next().pos
		all := p.accept("ALL")
		if !all {
			p.accept("DISTINCT")
		}
		if t := p.peek(0); t.is("BY") {
			p.fail(t.pos, "a UNION matches columns by position; list them in the same order on each side")
		}
		parts = append(parts, p.term())
		if !all {
			parts = []*Query{{Pos: at, Parts: parts, Distinct: true}}
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Query{Pos: parts[0].Pos, Parts: parts}
}

func (p *parser) term() *Query {
	t := p.peek(0)
	switch {
	case p.accept("("):
		q := p.query()
		p.expect(")")
		return q
	case t.is("FROM", "TABLE"):
		p.fail(t.pos, "a query starts with SELECT or WITH, as in SELECT * FROM input")
	case !t.is("SELECT"):
		p.unexpected("SELECT")
	}
	return &Query{Pos: t.pos, Select: p.selection()}
}

func (p *parser) selection() *Select {
	s := &Select{Pos: p.next().pos}
	s.Distinct = p.quantifier()
	switch t := p.peek(0); {
	case s.Distinct && t.is("ON") && p.peek(1).is("("):
		p.fail(t.pos, "DISTINCT ON is not Spark SQL; use a dedup step, or GROUP BY with max_by or first")
	case t.is("TOP") && p.peek(1).kind == numeral:
		p.fail(t.pos, "TOP is not Spark SQL; use ORDER BY and LIMIT")
	}
	for more := true; more; more = p.accept(",") {
		s.Items = append(s.Items, p.item())
	}
	if t := p.peek(0); t.kind == end || t.is(")", ";", "UNION", "WHERE", "GROUP") {
		p.fail(t.pos, "a SELECT needs rows to read; add FROM input")
	}
	if !p.accept("FROM") {
		p.unexpected(`"," or FROM`)
	}
	s.From = p.from()
	if p.accept("WHERE") {
		s.Where = p.expression()
	}
	if p.peek(0).is("GROUP") {
		s.GroupPos = p.next().pos
		s.GroupBy = p.groups()
	}
	if p.accept("HAVING") {
		s.Having = p.expression()
	}
	return s
}

// quantifier reads any DISTINCT or ALL, and reports whether it is the former.
func (p *parser) quantifier() (distinct bool) {
	if !p.peek(0).is("DISTINCT", "ALL") || p.peek(1).is(",", ")", ".", "AS", "FROM") {
		return false // a column of that name
	}
	return p.next().is("DISTINCT")
}

func (p *parser) item() *Node {
	n := p.expression()
	explicit := p.accept("AS")
	at := p.peek(0).pos
	switch {
	case explicit && p.peek(0).is("("):
		n = p.node(Alias, at, "", n)
		n.Names = p.names()
	case explicit && p.peek(0).is("FROM") && !p.peek(1).is(",", "FROM"):
		p.unexpected("a name after AS")
	case explicit || p.atAlias():
		n = p.node(Alias, at, p.name(), n)
	}
	return n
}

// atClause reports whether the next words can only start a clause.
func (p *parser) atClause() bool {
	return p.peek(0).is("FROM", "WHERE", "HAVING", "UNION") || p.peek(1).is("BY")
}

// atAlias reports whether the next token is an alias without AS.
func (p *parser) atAlias() bool {
	t := p.peek(0)
	switch {
	case !p.atName() || p.atClause():
		return false
	case t.is("LIMIT", "OFFSET", "WINDOW", "QUALIFY"):
		return p.peek(1).is(",", "FROM")
	}
	return !t.is("END", "INTO", "EXCEPT", "INTERSECT", "MINUS")
}

func (p *parser) groups() (keys []*Node) {
	p.expect("BY")
	for more := true; more; more = p.accept(",") {
		t := p.peek(0)
		switch {
		case t.is("ROLLUP", "CUBE") && p.peek(1).is("("), t.is("GROUPING") && p.peek(1).is("SETS"):
			p.fail(t.pos, noGroupingSets)
		case t.is("(") && p.peek(1).is(")"):
			p.next()
			p.next()
		default:
			keys = append(keys, p.expression())
		}
	}
	if t := p.peek(0); t.is("WITH", "GROUPING") {
		p.fail(t.pos, noGroupingSets)
	}
	return keys
}

func (p *parser) order() Order {
	o := Order{Value: p.expression()}
	o.Descending = p.peek(0).is("DESC")
	p.accept("ASC", "DESC")
	o.NullsFirst = !o.Descending
	if p.accept("NULLS") {
		o.NullsFirst = p.peek(0).is("FIRST")
		if !p.accept("FIRST", "LAST") {
			p.unexpected("FIRST or LAST")
		}
	}
	return o
}

// modifiers reads what may follow the call of an aggregate.
func (p *parser) modifiers(call *Node) *Node {
	for {
		switch t := p.peek(0); {
		case t.is("WITHIN") && p.peek(1).is("GROUP"):
			p.fail(t.pos, "WITHIN GROUP is not supported; use percentile_approx, or array_sort on a collect_list")
		case t.is("FILTER") && p.peek(1).is("(") && call.Filter == nil:
			p.next()
			p.next()
			p.expect("WHERE")
			call.Filter = p.expression()
			call.height = max(call.height, call.Filter.height+1)
			p.expect(")")
		case t.is("IGNORE", "RESPECT") && p.peek(1).is("NULLS"):
			call.IgnoreNulls = p.ignoresNulls()
		default:
			return call
		}
	}
}

// ignoresNulls reads any IGNORE NULLS or RESPECT NULLS, and reports whether it is the former.
func (p *parser) ignoresNulls() bool {
	if !p.peek(0).is("IGNORE", "RESPECT") || !p.peek(1).is("NULLS") {
		return false
	}
	ignore := strings.EqualFold(p.next().text, "IGNORE")
	p.next()
	return ignore
}
