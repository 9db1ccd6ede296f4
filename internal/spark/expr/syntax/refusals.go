package syntax

const (
	noGroupingSets = "ROLLUP, CUBE and GROUPING SETS are not supported; write a GROUP BY for each level, and put them together with UNION ALL"
	noStatement    = "a query is one SELECT; the job's sinks say where its rows go, and its preActions run other statements"
	noOver         = "window functions (OVER) are not supported; GROUP BY window(time, '1 minute') for totals over time, " +
		"max_by for a key's newest row, or a dedup step for its first"
	noExcept  = "EXCEPT is not supported; use a LEFT ANTI JOIN to a table, or a LEFT JOIN of two streams and IS NULL"
	noSorting = "SORT BY, CLUSTER BY and DISTRIBUTE BY are not supported; remove the clause, or use ORDER BY or the sink's partitionBy"
	noHistory = "a table is read as it is now; remove the version or time"
)

// refusals explains the words that start what a query cannot have.
var refusals = map[string]string{
	"INSERT": noStatement, "UPDATE": noStatement, "DELETE": noStatement, "MERGE": noStatement, "CREATE": noStatement,
	"DROP": noStatement, "ALTER": noStatement, "SET": noStatement, "USE": noStatement, "INTO": noStatement, "EXPLAIN": noStatement,
	"OVER": noOver, "WINDOW": noOver, "QUALIFY": noOver,
	"EXCEPT": noExcept, "MINUS": noExcept,
	"SORT": noSorting, "CLUSTER": noSorting, "DISTRIBUTE": noSorting,
	"FOR": noHistory, "VERSION": noHistory, "TIMESTAMP": noHistory,

	"INTERSECT":   "INTERSECT is not supported; use a JOIN",
	"PIVOT":       "PIVOT is not supported; give each column its own aggregate, as in sum(amount) FILTER (WHERE kind = 'a') AS a",
	"UNPIVOT":     "UNPIVOT is not supported; use LATERAL VIEW explode(map('a', a, 'b', b))",
	"TABLESAMPLE": "TABLESAMPLE would give other rows when a batch is replayed; use WHERE pmod(xxhash64(id), 100) < 10",
	"VALUES":      "VALUES is not supported; put the rows in a file under the job's tables, or use CASE or map(…)",
	"SELECT":      "a SELECT cannot start here; put UNION ALL before it, or put it in parentheses in FROM",
	"|":           "the pipe syntax is not supported; write a SELECT, and name its stages with WITH",
}

// refuseSubquery follows an opening parenthesis in an expression.
func (p *parser) refuseSubquery() {
	if t := p.peek(0); p.queries > 0 && (t.is("SELECT") || t.is("WITH") && p.peek(2).is("AS")) {
		p.fail(t.pos, "a subquery can stand only in FROM; for IN or EXISTS use a LEFT SEMI JOIN to the table, and for NOT EXISTS a LEFT ANTI JOIN")
	}
}
