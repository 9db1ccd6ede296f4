package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/units"
)

// queryToChange asks a Schema Registry only if the change is applied: that is a
// commit, which may create a table, and so needs the columns.
func queryToChange(ctx context.Context, j *job.Job, apply bool) (engine.Query, error) {
	if !apply {
		q, _ := j.Outline()
		return q, nil
	}
	err := j.FetchSchemas(ctx)
	return j.Query, err
}

type changeReport struct {
	Job     string `json:"job"`
	Applied bool   `json:"applied"`
	Epoch   int64  `json:"epoch"`
	effect
	Moves []move `json:"moves"`
	// ClearsState and Waiting are absent for a job without state.
	ClearsState bool  `json:"clearsState,omitempty"`
	Waiting     int64 `json:"waiting,omitempty"`
}

type effect struct {
	Repeated int64 `json:"repeated"`
	Skipped  int64 `json:"skipped"`
	Lost     int64 `json:"lost"`
	CaughtUp int64 `json:"caughtUp"`
	Present  int64 `json:"present,omitempty"`
}

type move struct {
	// Sink is absent if the move applies to every sink.
	Sink string `json:"sink,omitempty"`
	place
	From int64 `json:"from"`
	To   int64 `json:"to"`
	effect
}

func changeReportOf(name string, c engine.Change, applied bool) changeReport {
	r := changeReport{Job: name, Applied: applied, Epoch: c.Epoch, Moves: []move{}, ClearsState: c.ClearsState, Waiting: c.Waiting}
	for _, m := range c.Moves {
		r.Moves = append(r.Moves, move{m.Sink, placeOf(m.Key), m.From, m.To, effect{m.Repeated, m.Skipped, m.Lost, m.CaughtUp, m.Present}})
		r.effect = effect{r.Repeated + m.Repeated, r.Skipped + m.Skipped, r.Lost + m.Lost, r.CaughtUp + m.CaughtUp, r.Present + m.Present}
	}
	return r
}

func (e effect) words() string {
	var parts []string
	for i, n := range []int64{e.Repeated, e.Skipped, e.Lost, e.CaughtUp, e.Present} {
		if n != 0 {
			parts = append(parts, units.Count(n)+" "+[]string{"repeated", "skipped", "lost", "caught up", "in the sink already"}[i])
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none repeated or skipped")
}

func (r changeReport) text() string {
	var rows [][]string
	for _, m := range r.Moves {
		rows = append(rows, m.row(fmt.Sprint(m.From), fmt.Sprint(m.To), m.words(), cmp.Or(m.Sink, "all")))
	}
	text := fmt.Sprintf("Job %s: no position changes.\n", r.Job)
	if len(rows) > 0 {
		text = placeTable(rows, "FROM", "TO", "OFFSETS", "SINK") + fmt.Sprintf("\nOffsets in all: %s.\n", r.words())
	} else if !r.ClearsState {
		return text
	}
	if r.ClearsState {
		text += "A reset clears the state of dedup and join, so later rows meet none of the earlier ones.\n"
	}
	if r.Waiting > 0 {
		text += fmt.Sprintf("That gives up %s in a join.\n", units.Plural(r.Waiting, "left row that waits", "left rows that wait"))
	}
	if r.Repeated > 0 {
		text += "Rows that are already in the sinks stay there, so repeated offsets are written again, which only an upsert takes without duplicates.\n"
	}
	if r.Applied {
		return text + fmt.Sprintf("Job %s has been changed.\n", r.Job)
	}
	return text + "Nothing has been changed. Run this again with --yes to do it.\n"
}
