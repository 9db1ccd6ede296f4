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

// queryToChange asks a Schema Registry only if the columns are needed: by a commit,
// which may create a table, or to tell what a reset does with the state.
func queryToChange(ctx context.Context, j *job.Job, needsColumns bool) (engine.Query, error) {
	if !needsColumns {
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
	// State is keep or rebuild, unless the state is cleared.
	State         engine.StateChoice `json:"state,omitempty"`
	KeepsUnedited bool               `json:"keepsUnedited,omitempty"`
	Reread        int64              `json:"reread,omitempty"`
	RereadLost    int64              `json:"rereadLost,omitempty"`
	// Removed is absent without --replace.
	Removed []removedRows `json:"removed,omitempty"`
}

type removedRows struct {
	Sink       string `json:"sink"`
	DeadLetter bool   `json:"deadLetter,omitempty"`
	Rows       int64  `json:"rows"`
	Kept       string `json:"kept,omitempty"`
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
	r.State, r.KeepsUnedited, r.Reread, r.RereadLost = c.State, c.KeepsUnedited, c.Reread, c.RereadLost
	for _, rows := range c.Removed {
		r.Removed = append(r.Removed, removedRows(rows))
	}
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

func (r changeReport) stateText() (text string) {
	switch {
	case r.ClearsState:
		text = "This reset clears the state, so later rows meet none of the earlier ones, and any totals start again from nothing.\n"
	case r.KeepsUnedited:
		text = "The state of new and edited steps is rebuilt, and the rest is kept.\n"
	case r.State == engine.RebuildState:
		text = "The state is rebuilt.\n"
	case r.State == engine.KeepState:
		text = "The state is kept.\n"
	}
	if r.Reread > 0 {
		text += fmt.Sprintf("The reset reads %s again, from where the job began.\n", units.Plural(r.Reread, "offset", "offsets"))
	}
	if r.RereadLost > 0 {
		text += fmt.Sprintf("Kafka has lost %s of them, so those totals will be partial.\n", units.Count(r.RereadLost))
	}
	return text
}

func (r changeReport) removedText() (text string) {
	verb := "Would remove"
	if r.Applied {
		verb = "Removed"
	}
	for _, s := range r.Removed {
		switch {
		case s.Kept != "":
			text += fmt.Sprintf("Nothing is removed from %s: %s.\n", s.Sink, s.Kept)
		case s.DeadLetter:
			text += fmt.Sprintf("%s %s from %s.\n", verb, units.Plural(s.Rows, "dead letter", "dead letters"), s.Sink)
		default:
			text += fmt.Sprintf("%s %s from %s.\n", verb, units.Plural(s.Rows, "row", "rows"), s.Sink)
		}
	}
	return text
}

func (r changeReport) text() string {
	var rows [][]string
	for _, m := range r.Moves {
		rows = append(rows, m.row(fmt.Sprint(m.From), fmt.Sprint(m.To), m.words(), cmp.Or(m.Sink, "all")))
	}
	text := fmt.Sprintf("Job %s: no position changes.\n", r.Job)
	if len(rows) > 0 {
		text = placeTable(rows, "FROM", "TO", "OFFSETS", "SINK") + fmt.Sprintf("\nOffsets in all: %s.\n", r.words())
	} else if !r.ClearsState && r.State == "" && r.Removed == nil {
		return text
	}
	text += r.stateText()
	if r.Waiting > 0 {
		text += fmt.Sprintf("That gives up %s in a join.\n", units.Plural(r.Waiting, "left row that waits", "left rows that wait"))
	}
	text += r.removedText()
	if r.Repeated > 0 && r.Removed == nil {
		text += "Rows that are already in the sinks stay there, so repeated offsets are written again, which only an upsert takes without duplicates. " +
			"--replace removes them.\n"
	}
	if r.Applied {
		return text + fmt.Sprintf("Job %s has been changed.\n", r.Job)
	}
	return text + "Nothing has been changed. Run this again with --yes to do it.\n"
}
