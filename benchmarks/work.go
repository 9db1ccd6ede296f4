package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/benchmarks/internal/workload"
)

// A work is what a row does between reading and writing. scripts/spark.py has
// the same under the row's name.
type work struct {
	// steps is the job file's list of transforms.
	steps string
	// right, if set, is a second source, which has half of the row's records.
	right    *workload.Workload
	stateful bool
	// rows counts the output for that many records in each topic, without any engine.
	rows func(n int) int
	// compared, if set, gives the DuckDB query that makes of the table "rows" what all systems must agree on.
	compared func(n int) string
	// least is the fewest records that give an output.
	least int
	// updates says that the output mode is update. The timed runs then store no rows,
	// since a database would set the pace, and an untimed one writes those that are compared.
	updates bool
}

var (
	deriving = &work{
		steps: `
  - filter: price >= 50
  - derive:
      day: CAST(ts AS DATE)
      total: price * quantity
      channel: CASE WHEN is_mobile THEN 'mobile' ELSE 'desktop' END`,
		rows: func(n int) int { return workload.PricedFrom(n, 50) },
	}
	deduplicating = &work{
		steps: `
  - dedup: {key: event_id, within: 1h, eventTime: ts}`,
		stateful: true, rows: workload.Distinct,
	}
	joining = &work{
		steps: `
  - join: {left: main, right: other, on: [user_id], within: 1h, eventTime: [ts, login_ts]}
  - select: [user_id, event_id, event_type, ts, country, url, user_agent, price, quantity, is_mobile, device, login_ts]`,
		right: &workload.Logins, stateful: true, rows: func(n int) int { return workload.Pairs(n, time.Hour) },
	}
	// Systems differ in which of the last windows they have closed when they stop.
	windowing = &work{
		steps: `
  - watermark: {column: ts, delay: 10m}
  - query: |
      SELECT window.start AS minute, country, event_type, count(*) AS events, sum(CAST(price AS DECIMAL(12,2))) AS revenue
      FROM input GROUP BY window(ts, '1 minute'), country, event_type`,
		stateful: true, least: 80_000,
		rows: func(n int) int { return workload.Minutes(n, workload.ClosedBefore(n, 10*time.Minute)) },
		compared: func(n int) string {
			return fmt.Sprintf(`FROM rows WHERE epoch("minute") < %d`, workload.ClosedBefore(n, 10*time.Minute).Unix())
		},
	}
	// A user's last row has the highest count, wherever a system has cut its batches.
	totaling = &work{
		steps: `
  - query: SELECT user_id, count(*) AS events, sum(CAST(price AS DECIMAL(12,2))) AS revenue FROM input GROUP BY user_id`,
		stateful: true, updates: true, rows: workload.Users,
		compared: func(int) string {
			return "SELECT user_id, max(events) AS events, arg_max(revenue, events)::DECIMAL(22,2) AS revenue FROM rows GROUP BY user_id"
		},
	}
	lookingUp = &work{
		steps: `
  - query: SELECT e.*, name, plan, age, signed_up FROM input e JOIN users u ON e.user_id = u.user_id`,
		rows: func(n int) int { return n },
	}
	// It counts as having state, since the table's rows are that.
	upserting = &work{steps: " []", stateful: true, rows: workload.Users}
	// The window is longer than the topic, so no key leaves the state.
	remembering = &work{
		steps: `
  - dedup: {key: event_id, within: 365d, eventTime: ts}`,
		stateful: true, rows: func(n int) int { return n },
	}
)

func (r row) updates() bool { return r.work != nil && r.work.updates }

// workloads lists the row's sources, which share its records and its batches evenly.
func (r row) workloads() []workload.Workload {
	if r.work != nil && r.work.right != nil {
		return []workload.Workload{r.workload, *r.work.right}
	}
	return []workload.Workload{r.workload}
}
