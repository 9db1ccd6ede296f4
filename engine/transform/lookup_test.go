package transform_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
)

// withTable gives a config the table t.
func withTable(t *testing.T, c transform.Config, columns, objects string) transform.Config {
	c.Tables = map[string]transform.Table{"t": {Table: flowtest.Table(t, columns, objects)}}
	return c
}

func lookingUp(t *testing.T, c transform.Config, columns string, memory int64) *fixture {
	t.Helper()
	f := newFixture(t, c, columns)
	t.Cleanup(f.plan.Lookups().Close)
	f.must(flowtest.LoadTables(t.Context(), f.plan, batchTime, memory))
	return f
}

func TestALookupAgreesWithNestedLoops(t *testing.T) {
	// A key of 0 is null. The padding makes one row's partners take several pushes.
	type row struct{ id, key, n int }
	r, pad := rand.New(rand.NewPCG(3, 4)), strings.Repeat("x", 150_000)
	rowsOf := func(count int, pad string) (rows []row, objects string) {
		for id := range count {
			one := row{id, r.IntN(4) * r.IntN(4), r.IntN(10)}
			rows = append(rows, one)
			objects += strings.Replace(fmt.Sprintf(`{"id":%d,"k":%d,"n":%d,"pad":%q}`, id, one.key, one.n, pad[:min(1, one.n)*len(pad)]), `"k":0`, `"k":null`, 1)
		}
		return rows, objects
	}
	left, stream := rowsOf(12, pad)
	right, table := rowsOf(40, "")
	conditions := map[string]func(a, b row) bool{
		"a.k = t.k":                  func(a, b row) bool { return a.key == b.key && a.key != 0 },
		"a.k <=> t.k":                func(a, b row) bool { return a.key == b.key },
		"a.k <=> t.k AND a.n > t.n":  func(a, b row) bool { return a.key == b.key && a.n > b.n },
		"a.k = t.k AND a.n = t.n":    func(a, b row) bool { return a.key == b.key && a.key != 0 && a.n == b.n },
		"a.k + 1 = t.k AND t.n < 3":  func(a, b row) bool { return a.key+1 == b.key && a.key != 0 && b.n < 3 },
		"a.n = t.id + 5 OR t.id < 0": func(a, b row) bool { return a.n == b.id+5 },
	}
	for on, holds := range conditions {
		for _, kind := range []string{"INNER", "LEFT", "SEMI", "ANTI"} {
			var want []string
			for _, a := range left {
				partners := slices.DeleteFunc(slices.Clone(right), func(b row) bool { return !holds(a, b) })
				start := fmt.Sprint(a.id, ",", min(1, a.n)*len(pad))
				switch none := len(partners) == 0; {
				case kind == "SEMI" && !none, kind == "ANTI" && none:
					want = append(want, start)
				case kind == "LEFT" && none:
					want = append(want, start+",null")
				case kind == "LEFT" || kind == "INNER":
					for _, b := range partners {
						want = append(want, fmt.Sprint(start, ",", b.id))
					}
				}
			}
			more := map[string]string{"INNER": ", t.id AS other", "LEFT": ", t.id AS other"}[kind]
			sql := fmt.Sprintf("SELECT a.id, octet_length(a.pad) AS size%s FROM a %s JOIN t ON %s", more, kind, on)
			t.Run(sql, func(t *testing.T) {
				c := withTable(t, steps(transform.Step{Query: sql}), "id INT, k BIGINT, n INT, pad STRING", table)
				f := lookingUp(t, c, "id INT, k INT, n INT, pad STRING", []int64{0, 1 << 20}[len(sql)%2])
				f.run(stream)
				f.want(0, strings.Join(want, " "))
			})
		}
	}
}

func TestKeysOfTwoTypesAreComparedAsSparkDoes(t *testing.T) {
	const sql = "SELECT a.k, v FROM a JOIN t ON a.k = t.k"
	for _, c := range []struct{ own, value, theirs, other, want string }{
		{"INT", `7`, "STRING", `"007"`, "7,x"},
		{"STRING", `"007"`, "BIGINT", `7`, "007,x"},
		{"STRING", `"7"`, "STRING", `"007"`, ""},
		{"DECIMAL(5,2)", `7`, "TINYINT", `7`, "7,x"},
		{"DOUBLE", `-0.0`, "INT", `0`, "-0,x"},
		{"STRING", `"2026-1-2"`, "DATE", `"2026-01-02"`, "2026-1-2,x"},
	} {
		config := withTable(t, steps(transform.Step{Query: sql}), "k "+c.theirs+", v STRING", `{"k":`+c.other+`,"v":"x"}`)
		f := lookingUp(t, config, "k "+c.own, 1<<20)
		f.run(`{"k":` + c.value + `}`)
		f.want(0, c.want)
	}

	f := lookingUp(t, withTable(t, steps(transform.Step{Query: sql}), "k INT, v STRING", `{"k":1,"v":"x"}`), "k STRING", 1<<20)
	f.run(`{"k":"one"} {"k":"1"}`)
	if f.want(0, "1,x"); len(f.worker.Rejected) != 1 || f.worker.Rejected[0].Offset != 0 {
		t.Errorf("rejected %+v, want the record whose key is no number", f.worker.Rejected)
	}

	f = newFixture(t, withTable(t, steps(transform.Step{Query: sql}), "k STRING, v STRING", `{"k":"one"}`), "k INT")
	if err := flowtest.LoadTables(t.Context(), f.plan, batchTime, 1<<20); err == nil || !strings.Contains(err.Error(), "one") {
		t.Errorf("a table's key that is no number gave %v", err)
	}
}

func TestARowWhoseConditionFailsIsBadAndNotUnmatched(t *testing.T) {
	sql := "SELECT id, n FROM a LEFT JOIN t ON id = k AND 6 DIV (n - id) > 0"
	f := lookingUp(t, withTable(t, steps(transform.Step{Query: sql}), "k INT, n INT", `{"k":1,"n":1} {"k":1,"n":1} {"k":2,"n":0}`), "id INT", 1<<20)
	f.run(`{"id":1} {"id":2}`)
	f.want(0, "2,null")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Reason: "the join to t"}, Value: "record 0"})
}

func TestOnlyTheColumnsThatAQueryUsesAreRead(t *testing.T) {
	for sql, want := range map[string][]int{
		"SELECT id, c FROM a JOIN t ON id = k":                                  {0, 2},
		"SELECT id FROM a SEMI JOIN (SELECT * FROM t WHERE d > 0) ON id = k":    {0, 3},
		"SELECT count(b) FROM a JOIN t ON id = k":                               {0, 1},
		"SELECT * FROM a JOIN t ON id = k":                                      {0, 1, 2, 3},
		"SELECT id FROM a CROSS JOIN t":                                         nil,
		"SELECT x.b FROM a JOIN t x ON id = x.k LEFT JOIN t y ON x.b = y.d + 1": {0, 1, 3},
	} {
		c := transform.Config{Routes: []transform.Route{{OutputMode: "update", Steps: []transform.Step{{Query: sql}}}}}
		got := newFixture(t, withTable(t, c, "k INT, b INT, c INT, d INT", "{}"), "id INT").plan.Lookups().Tables()[0].Columns
		if !slices.Equal(got, want) && (want != nil || len(got) > 1) {
			t.Errorf("%s reads the columns %v, want %v", sql, got, want)
		}
	}
}

func TestATableThatIsFilteredByTheClockFollowsIt(t *testing.T) {
	sql := "SELECT id FROM a JOIN (SELECT k FROM t WHERE until > current_timestamp()) ON id = k"
	f := lookingUp(t, withTable(t, steps(transform.Step{Query: sql}), "k INT, until TIMESTAMP", `{"k":1,"until":"2026-01-03"}`), "id INT", 1<<20)
	f.run(`{"id":1}`)
	f.want(0, "1")
	f.must(flowtest.LoadTables(t.Context(), f.plan, batchTime.Add(48*time.Hour), 1<<20))
	f.run(`{"id":1}`)
	f.want(0, "")
}

func TestAnUpsertFollowsChangesThroughALookup(t *testing.T) {
	config := func(sql, rows string) transform.Config {
		return withTable(t, changes(transform.Step{Query: sql}), "k STRING, n INT, zone STRING", rows)
	}
	const zones = `{"k":"eu","n":1,"zone":"A"}`
	const log = `{"id":1,"region":"eu","_op":"c"} {"id":2,"region":"us","_op":"u"} {"id":3,"_op":"d"} {"id":4,"region":"?","_op":"u"}`
	f := lookingUp(t, config("SELECT id, zone FROM a LEFT JOIN t ON region = k", zones), changeColumns, 1<<20)
	f.run(log)
	f.want(0, "1,A,c,false 2,null,u,false 3[delete] 4,[kept],u,false")

	f = lookingUp(t, config("SELECT id, zone FROM a JOIN t ON region = k", zones), changeColumns, 1<<20)
	f.run(log)
	f.want(0, "1,A,c,false 2[delete] 3[delete] 4,[kept],u,false[if-stored]")

	// The table may have lost the row since the upsert stored it.
	f = lookingUp(t, config("SELECT id, zone FROM a JOIN t ON id = n", zones), changeColumns, 1<<20)
	f.run(`{"id":3,"_op":"d"}`)
	f.want(0, "3[delete]")

	f = lookingUp(t, config("SELECT id, zone FROM a JOIN t ON region = k", zones+zones), changeColumns, 1<<20)
	a, err := f.plan.Begin(flow.Batch{Workers: []flow.Worker{&flowtest.Worker{}}})
	f.must(err)
	defer a.Close()
	if err := a.Push(0, 0, flowtest.Rows(t, "a", f.inputs[0].Schema, 0, log)); err == nil || !strings.Contains(err.Error(), "several rows for a change") {
		t.Errorf("two partners for a change gave %v", err)
	}

	_, err = compile(config("SELECT n AS id FROM a JOIN t ON region = k", zones), inputsOf(t, []string{changeColumns}), flow.History{})
	if err == nil || !strings.Contains(err.Error(), "key is made from table t") {
		t.Errorf("an upsert's key from the table gave %v", err)
	}
}
