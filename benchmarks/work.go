package main

import (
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
	// The window is longer than the topic, so no key leaves the state.
	remembering = &work{
		steps: `
  - dedup: {key: event_id, within: 365d, eventTime: ts}`,
		stateful: true, rows: func(n int) int { return n },
	}
)

// workloads lists the row's sources, which share its records and its batches evenly.
func (r row) workloads() []workload.Workload {
	if r.work != nil && r.work.right != nil {
		return []workload.Workload{r.workload, *r.work.right}
	}
	return []workload.Workload{r.workload}
}
