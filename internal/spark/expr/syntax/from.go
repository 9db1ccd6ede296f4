package syntax

// maxJoins bounds the joins and views in one FROM, whose tree is as deep as they are many.
const maxJoins = 200

func (p *parser) from() *Table {
	t := p.table()
	for n := 0; ; n++ {
		at := p.peek(0).pos
		if n > maxJoins {
			p.fail(at, "this FROM has more than the limit of %d joins and views; split the query into steps", maxJoins)
		}
		switch {
		case p.peek(0).is("LATERAL") && p.peek(1).is("VIEW"):
			t = p.view(t)
		case p.accept(","):
			t = p.join(at, t, Inner)
		case p.peek(0).is(joinWords...):
			t = p.join(at, t, p.joinType())
		default:
			return t
		}
	}
}

var joinWords = []string{"JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER", "NATURAL", "SEMI", "ANTI"}

// joinType reads the words up to and with JOIN.
func (p *parser) joinType() (kind JoinType) {
	at := p.peek(0).pos
	switch {
	case p.accept("INNER", "CROSS"):
	case p.accept("LEFT"):
		kind = Left
		p.accept("OUTER")
	case p.accept("RIGHT"):
		kind = Right
		p.accept("OUTER")
	}
	switch t := p.peek(0); {
	case t.is("FULL", "OUTER"):
		p.fail(at, "FULL JOIN is not supported; use a LEFT JOIN, and UNION ALL it with the rows of the opposite LEFT JOIN that found no partner")
	case t.is("NATURAL"):
		p.fail(at, "NATURAL JOIN is not supported; name the columns with USING (…)")
	case kind != Right && p.accept("SEMI"):
		kind = Semi
	case kind != Right && p.accept("ANTI"):
		kind = Anti
	}
	p.expect("JOIN")
	return kind
}

func (p *parser) join(at int, left *Table, kind JoinType) *Table {
	if p.peek(0).is("LATERAL") && p.peek(2).is("(") && !p.atQuery(1) {
		return p.lateral(left, kind)
	}
	j := &Join{Left: left, Right: p.table(), Type: kind}
	switch {
	case p.accept("ON"):
		j.On = p.expression()
	case p.accept("USING"):
		p.expect("(")
		for more := true; more; more = p.accept(",") {
			j.Using = append(j.Using, p.node(Name, p.peek(0).pos, p.name()))
		}
		p.expect(")")
	}
	return &Table{Pos: at, Join: j}
}

// lateral reads LATERAL explode(…) AS t(a), which is another spelling of a view.
func (p *parser) lateral(of *Table, kind JoinType) *Table {
	t := &Table{Pos: p.next().pos}
	t.View = &View{Of: of, Generator: p.call(), Outer: kind == Left}
	p.alias(t)
	if kind > Left || p.accept("ON") && !p.accept("TRUE") {
		p.fail(t.Pos, "a generator is joined without a condition; use LATERAL VIEW, and put the condition in WHERE")
	}
	return t
}

func (p *parser) view(of *Table) *Table {
	t := &Table{Pos: p.next().pos, View: &View{Of: of}}
	p.next()
	t.View.Outer = p.accept("OUTER")
	if !p.peek(1).is("(") {
		p.unexpected("a generator such as explode(items)")
	}
	t.View.Generator = p.call()
	if p.atTableAlias() {
		t.Alias = p.name()
	}
	if p.accept("AS") || p.atTableAlias() {
		for more := true; more; more = p.accept(",") {
			t.Columns = append(t.Columns, p.name())
		}
	}
	return t
}

func (p *parser) table() *Table {
	t := &Table{Pos: p.peek(0).pos}
	switch first := p.peek(0); {
	case first.is("STREAM") && p.peek(1).is("("):
		p.next()
		p.next()
		t.Name = p.tableName()
		p.expect(")")
	case first.is("(") && p.atQuery(1):
		p.next()
		t.Query = p.query()
		p.expect(")")
	case p.accept("("):
		p.enter()
		t = p.from()
		p.leave()
		p.expect(")")
		return t
	case first.is("LATERAL"):
		p.fail(t.Pos, "a lateral subquery is not supported; use LATERAL VIEW explode(…) after a table")
	case first.is("VALUES"):
		p.unexpected("a table")
	case p.peek(1).is("(") && p.atName():
		p.fail(t.Pos, "a function cannot stand for a table; use LATERAL VIEW explode(…) after a table, or window(…) in GROUP BY")
	default:
		t.Name = p.tableName()
		if first.is("STREAM") && p.atTableAlias() {
			t.Name = p.tableName()
		}
	}
	p.watermark(t)
	p.alias(t)
	p.watermark(t)
	return t
}

func (p *parser) tableName() string {
	at := p.peek(0).pos
	if !p.atName() || p.atClause() {
		p.unexpected("input, a source's id, a table or a subquery")
	}
	name := p.name()
	switch {
	case p.peek(0).is("."):
		p.fail(at, "a table's name has one part here; list the table under the job's tables, and use the name that it has there")
	case p.peek(0).is("-"):
		p.fail(at, "put a name that has a hyphen in `backquotes`")
	}
	return name
}

func (p *parser) atTableAlias() bool {
	t := p.peek(0)
	return p.atAlias() && !t.is(joinWords...) && !t.is("ON", "USING", "LATERAL", "PIVOT", "UNPIVOT", "TABLESAMPLE", "FOR") &&
		(!t.is("VERSION", "TIMESTAMP") || !p.peek(1).is("AS"))
}

func (p *parser) alias(t *Table) {
	if !p.accept("AS") && !p.atTableAlias() {
		return
	}
	t.Alias = p.name()
	if p.peek(0).is("(") {
		t.Columns = p.names()
	}
}

func (p *parser) watermark(t *Table) {
	if t.Watermark != nil || !p.accept("WATERMARK") {
		return
	}
	time := p.expression()
	if p.accept("AS") || p.atName() && p.peek(1).is("DELAY") {
		time = p.node(Alias, p.peek(0).pos, p.name(), time)
	}
	p.expect("DELAY")
	p.expect("OF")
	if !p.peek(0).is("INTERVAL") || !p.atAmount(1) {
		p.unexpected("an interval such as INTERVAL 10 MINUTES")
	}
	t.Watermark = &Watermark{Time: time, Delay: p.interval()}
}
