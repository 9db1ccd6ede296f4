package syntax

import (
	"errors"
	"testing"
)

// FuzzParseQuery wants a placed mistake, or else a compact form that reads the same.
func FuzzParseQuery(f *testing.F) {
	f.Add("WITH t (a) AS (SELECT DISTINCT x.* FROM STREAM(s) x) (SELECT a b FROM t) UNION ALL SELECT :p FROM u ORDER BY 1 DESC NULLS LAST LIMIT 2;")
	f.Add("SELECT /*+ h */ count(DISTINCT a) FILTER (WHERE b), first(c) IGNORE NULLS FROM t GROUP BY window(ts, '1 hour') HAVING a > 1 -- end")
	f.Add("SELECT explode(m) AS (k, v) FROM a WATERMARK ts DELAY OF INTERVAL 1 DAY LEFT JOIN (b, c) USING (id) LATERAL VIEW OUTER explode(xs) t AS x")
	f.Fuzz(func(t *testing.T, text string) {
		q, err := ParseQuery(text)
		if err != nil {
			if e, ok := errors.AsType[*Error](err); !ok || e.Line < 1 || e.Column < 1 {
				t.Fatalf("%v has no place", err)
			}
			return
		}
		if again, err := ParseQuery(q.Compact); len(q.Compact) <= MaxLength && (err != nil || again.Compact != q.Compact) {
			t.Fatalf("%q does not read the same: %v", q.Compact, err)
		}
	})
}
