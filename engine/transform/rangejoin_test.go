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
)

func asking(sql string) transform.Step { return transform.Step{Query: sql} }

// A timed row has an id, and a time in seconds.
type timed struct{ id, t int }

// runDisordered sends two inputs their rows in batches of some size, each at most
// 5 seconds out of order, and ends the log. It returns them, and what the sink got.
func runDisordered(f *fixture, seed uint64) (sent [2][]timed, got []string) {
	f.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	var objects [2]string
	flush := func() {
		f.run(objects[:]...)
		got, objects = append(got, f.worker.Written[0]...), [2]string{}
		if f.result.Late > 0 {
			f.Errorf("%d rows came late", f.result.Late)
		}
	}
	for i := range 120 {
		input, row := random.IntN(2), timed{random.IntN(3), 1000 + 2*i - random.IntN(6)}
		sent[input] = append(sent[input], row)
		objects[input] += fmt.Sprintf(`{"id":%d,"t":%d}`, row.id, row.t)
		if random.IntN(8) == 0 {
			flush()
		}
	}
	if len(got) == 0 {
		f.Error("no window has closed before the end")
	}
	f.adjust = func(b *flow.Batch) { b.Final = true }
	flush()
	slices.Sort(got)
	return sent, got
}

func TestAnAggregateAfterAJoinGetsEveryPairInTime(t *testing.T) {
	for on, meets := range map[string]func(l, r int) bool{
		"b.ts BETWEEN a.ts AND a.ts + INTERVAL 30 SECONDS":                       func(l, r int) bool { return r >= l && r <= l+30 },
		"b.ts > a.ts - INTERVAL 30 SECONDS AND b.ts < a.ts - INTERVAL 3 SECONDS": func(l, r int) bool { return r > l-30 && r < l-3 },
		"b.ts >= a.ts AND b.ts < a.ts + INTERVAL 20 SECONDS AND a.t % 2 = b.t % 2": func(l, r int) bool {
			return r >= l && r < l+20 && l%2 == r%2
		},
		"a.w = b.w": func(l, r int) bool { return l/40 == r/40 },
	} {
		for seed, c := range []struct{ kind, side string }{{"INNER", "a"}, {"INNER", "b"}, {"LEFT", "a"}} {
			t.Run(fmt.Sprint(c, on), func(t *testing.T) {
				const side = "(SELECT *, window(ts, '40 seconds') AS w FROM %s) %[1]s"
				sql := fmt.Sprintf("SELECT unix_seconds(window.start), count(*) FROM %s %s JOIN %s ON a.id = b.id AND %s "+
					"GROUP BY window(%s.ts, '10 seconds')", fmt.Sprintf(side, "a"), c.kind, fmt.Sprintf(side, "b"), on, c.side)
				f := newFixture(t, watermarked(5, asking(sql)), leftColumns, rightColumns)
				sent, got := runDisordered(f, uint64(seed))
				counts := map[int]int{}
				for _, l := range sent[0] {
					partners := slices.DeleteFunc(slices.Clone(sent[1]), func(r timed) bool { return l.id != r.id || !meets(l.t, r.t) })
					for _, r := range partners {
						counts[map[string]int{"a": l.t, "b": r.t}[c.side]/10*10]++
					}
					if len(partners) == 0 && c.kind == "LEFT" {
						counts[l.t/10*10]++
					}
				}
				var want []string
				for start, n := range counts {
					want = append(want, fmt.Sprintf("%d,%d", start, n))
				}
				slices.Sort(want)
				if !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			})
		}
	}
}

const leftJoinInRange = "SELECT a.id, b.y FROM a LEFT JOIN b ON a.id = b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 10 SECONDS"

func TestAQuerysJoinDropsLateRowsAndPairsNoneWithoutATime(t *testing.T) {
	f := newFixture(t, watermarked(5, asking(leftJoinInRange)), leftColumns, rightColumns)
	f.run(`{"id":1} {"id":1,"t":100}`, `{"id":1,"y":"p"} {"id":1,"t":100,"y":"q"}`)
	f.want(0, "1,null 1,q")
	f.wantRejected()
	f.run(`{"id":1,"t":94} {"id":1,"t":95}`)
	f.want(0, "1,q")
	if got := f.worker.Rejected; len(got) != 1 || !got[0].Late || got[0].Offset != 2 {
		t.Errorf("rejected %+v", got)
	}
}

func TestAStreamJoinsItselfAndItsOwnAggregate(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT p.x, q.x AS y FROM input p JOIN input q ON p.id = q.id AND q.ts > p.ts AND q.ts <= p.ts + INTERVAL 2 SECONDS": "p,q q,r",
		"SELECT DISTINCT x FROM (SELECT x FROM input UNION ALL SELECT 'q' FROM input WHERE t > 101)":                          "p q r s",
		"WITH n AS (SELECT window, id, count(*) AS n FROM input GROUP BY window(ts, '10 seconds'), id) " +
			"SELECT x, n FROM (SELECT *, window(ts, '10 seconds') AS w FROM input) i JOIN n ON i.id = n.id AND i.w = n.window": "p,3 q,3 r,3",
	} {
		t.Run(sql, func(t *testing.T) {
			f := newFixture(t, watermarked(0, asking(sql)), leftColumns)
			var got []string
			for i, x := range []string{"p", "q", "r", "s"} {
				f.run(fmt.Sprintf(`{"id":1,"t":%d,"x":%q}`, []int{100, 102, 104, 200}[i], x))
				got = append(got, f.worker.Written[0]...)
			}
			slices.Sort(got)
			if strings.Join(got, " ") != want {
				t.Errorf("got %v, want %s", got, want)
			}
		})
	}
}

func TestAWatermarkAfterAJoinThatForgetsNothingStillMoves(t *testing.T) {
	c := watermarked(0, asking("SELECT count(*) FROM input GROUP BY window(ts, '10 seconds')"))
	c.Steps = slices.Insert(c.Steps, 0, asking("SELECT a.t FROM a JOIN b ON a.id = b.id"))
	f := newFixture(t, c, leftColumns, rightColumns)
	f.run(`{"id":1,"t":100} {"id":1,"t":110}`, `{"id":1}`)
	f.want(0, "1")
}

func TestIdleTimeClosesTheWindowsOfOneAggregateOverAnother(t *testing.T) {
	c := watermarked(5, asking("SELECT sum(n) FROM (SELECT window, count(*) AS n FROM input GROUP BY window(ts, '10 seconds')) "+
		"GROUP BY window(window, '100 seconds')"))
	c.Steps[1].Watermark.IdleTimeout = time.Second
	f := newFixture(t, c, leftColumns)
	now := time.Unix(1012, 0)
	f.adjust = func(b *flow.Batch) { b.Time = now }
	f.run(`{"t":1001} {"t":1012}`)
	f.adjust = func(b *flow.Batch) { b.Time, b.Partitions, b.Surveyed = now, nil, true }
	for _, step := range []struct {
		wake int64
		rows string
	}{{1015, ""}, {1025, ""}, {1105, "2"}} {
		if now = f.plan.Wake(f.metadata); now.Unix() != step.wake {
			t.Fatalf("the job would wake at %d, want %d", now.Unix(), step.wake)
		}
		f.run()
		f.want(0, step.rows)
	}
	if wake := f.plan.Wake(f.metadata); !wake.IsZero() {
		t.Errorf("the job would wake again at %v", wake)
	}
}

func TestARowThatAStrayTimeHasReleasedDoesNotLeaveAgain(t *testing.T) {
	f := newFixture(t, watermarked(5, asking(strings.Replace(leftJoinInRange, "BETWEEN a.ts", "BETWEEN a.ts - INTERVAL 1 HOUR", 1))),
		leftColumns, rightColumns)
	others := func(seconds int) string { return strings.Repeat(fmt.Sprintf(`{"id":9,"t":%d}`, seconds), 32) }
	f.run(`{"id":1,"t":100}`, others(100))
	f.run(`{"id":8,"t":900}`, `{"id":8,"t":900,"y":"q"}`)
	f.want(0, "1,null 8,q")
	f.run("", others(101))
	f.wantWatermark(96)
	f.run(`{"id":1,"t":102}`, `{"id":1,"t":102,"y":"p"}`)
	f.want(0, "1,p")
	if f.result.Waiting != 0 || f.result.Late != 0 {
		t.Errorf("got %+v", f.result)
	}
}
