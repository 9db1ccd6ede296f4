package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "status JOB...",
		Short:      "Show whether jobs run, and their positions, lag and recent batches; writes nothing",
		SuggestFor: []string{"lag"},
	}
	return a.surveyCommand(cmd, survey{look: lookAtStatus, summarize: summarizeStatuses})
}

func lookAtStatus(ctx context.Context, j *job.Job) (report, error) {
	box, err := j.StopBox()
	if err != nil {
		return nil, err
	}
	q, _ := j.Outline()
	status, err := engine.Inspect(ctx, q)
	r := statusReportOf(status, j.Notes)
	if running, known := box.Running(); known {
		r.Running = &running
	}
	if err == nil && r.knowsLag() {
		r.UnknownKeys = sampleUnknownKeys(ctx, j)
	}
	return r, err
}

// sampleUnknownKeys passes over a source that is slow or fails, since the status is whole without it.
func sampleUnknownKeys(ctx context.Context, j *job.Job) (found []unknownKeys) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for i, in := range j.Query.Inputs {
		if names, _ := j.UnknownKeys(ctx, i); len(names) > 0 {
			found = append(found, unknownKeys{in.ID, names})
		}
	}
	return found
}

// unknownKeys names keys of a source's oldest and newest records that its schema lacks.
type unknownKeys struct {
	Source string   `json:"source"`
	Names  []string `json:"names"`
}

// summarizeStatuses gives a line to each job, and then lists their problems.
func summarizeStatuses(reports []fileReport) string {
	rows := [][]string{{"JOB", "STATE", "LAG", "LAST BATCH", "FILE"}}
	var problems string
	for _, entry := range reports {
		if entry.err != nil {
			rows = append(rows, []string{"-", "error", "-", "-", entry.file})
			continue
		}
		r := entry.report.(statusReport)
		lag := "-"
		if r.knowsLag() {
			lag = units.Count(r.Lag)
		}
		var last time.Time
		for _, b := range r.Batches {
			if b.Committed && b.Planned.After(last) {
				last = b.Planned
			}
		}
		state, _ := r.state()
		rows = append(rows, []string{r.Job, state, lag, timeOrDash(last.Truncate(time.Second)), entry.file})
		for _, problem := range r.Problems {
			problems += fmt.Sprintf("\nProblem in %s: %s\n", r.Job, problem)
		}
	}
	return table.Plain(rows) + problems
}

type statusReport struct {
	Job   string `json:"job"`
	Notes string `json:"notes,omitempty"`
	// Lag adds up the partitions that could be reached.
	Lag int64 `json:"lag"`
	// Waiting adds up the left rows in Joins. Watermark is the lowest of any step.
	Waiting     int64             `json:"waiting"`
	Watermark   time.Time         `json:"watermark,omitzero"`
	Groups      int64             `json:"groups,omitempty"`
	StateBytes  int64             `json:"stateBytes,omitempty"`
	Joins       []joinStatus      `json:"joins,omitempty"`
	Partitions  []partitionStatus `json:"partitions"`
	Sinks       []sinkStatus      `json:"sinks"`
	Batches     []batchStatus     `json:"batches"`
	Problems    []string          `json:"problems"`
	UnknownKeys []unknownKeys     `json:"unknownKeys,omitempty"`
	// OpenLetters is absent for a job without a dead-letter sink that keeps them.
	OpenLetters *int64 `json:"openLetters,omitempty"`
	// Running is null if no run was seen here, and one may be elsewhere.
	Running *bool `json:"running"`
}

type partitionStatus struct {
	place
	Started  bool  `json:"started"`
	Position int64 `json:"position"`
	// These are null for a partition that could not be reached.
	Earliest *int64 `json:"earliest"`
	Latest   *int64 `json:"latest"`
	Lag      *int64 `json:"lag"`
}

// A joinStatus is a join in which left rows wait until its watermark passes WaitsFor.
type joinStatus struct {
	Join      string    `json:"join,omitempty"`
	Waiting   int64     `json:"waiting"`
	Watermark time.Time `json:"watermark,omitzero"`
	WaitsFor  time.Time `json:"waitsFor,omitzero"`
}

type sinkStatus struct {
	Description string `json:"description"`
	DeadLetter  bool   `json:"deadLetter,omitempty"`
	// Mode is set for aggregated rows, and RejectedRows counts those that were left out.
	Mode         sink.OutputMode `json:"outputMode,omitempty"`
	RejectedRows int64           `json:"rejectedRows,omitempty"`
	// BatchID is null for a sink without a receipt.
	BatchID *int64      `json:"batchId"`
	Rows    int64       `json:"rows"`
	Offsets sink.Counts `json:"offsets"`
}

type batchStatus struct {
	BatchID   int64     `json:"batchId"`
	Planned   time.Time `json:"planned"`
	Offsets   int64     `json:"offsets"`
	Committed bool      `json:"committed"`
}

func statusReportOf(s engine.Status, notes string) statusReport {
	r := statusReport{
		Job: s.Job, Notes: strings.TrimSpace(notes), Watermark: s.Watermark, Groups: s.Groups, StateBytes: s.StateBytes,
		Partitions: []partitionStatus{}, Batches: []batchStatus{}, Problems: []string{},
	}
	for _, p := range s.Partitions {
		entry := partitionStatus{place: placeOf(p.Key), Started: p.Started, Position: p.Position}
		if p.Reachable {
			entry.Earliest, entry.Latest, entry.Lag = &p.Earliest, &p.Latest, &p.Lag
		}
		r.Lag += p.Lag
		r.Partitions = append(r.Partitions, entry)
	}
	for _, w := range s.Waits {
		r.Waiting += w.Rows
		r.Joins = append(r.Joins, joinStatus{w.Join, w.Rows, w.Watermark, w.Until})
	}
	for _, target := range s.Sinks {
		entry := sinkStatus{Description: target.Description, DeadLetter: target.DeadLetter, Mode: target.Mode}
		if receipt := target.Receipt; receipt != nil {
			entry.BatchID, entry.Rows, entry.Offsets = &receipt.BatchID, receipt.Rows, receipt.Totals
			if !target.DeadLetter {
				entry.RejectedRows = receipt.RejectedRows
			}
		}
		if target.DeadLetter && target.Receipt != nil {
			r.OpenLetters = &s.OpenLetters
		}
		r.Sinks = append(r.Sinks, entry)
	}
	for _, b := range s.Batches {
		r.Batches = append(r.Batches, batchStatus{b.BatchID, b.Planned.UTC(), b.Offsets, b.Committed})
	}
	for _, err := range s.Problems {
		r.Problems = append(r.Problems, err.Error())
	}
	return r
}

func (r statusReport) text() string {
	_, state := r.state()
	sections := []string{r.headline(), r.Notes, state, r.partitionTable(), r.watermarks(), r.aggregates(), r.sinkTable(), r.letters(), r.batchTable()}
	for _, keys := range r.UnknownKeys {
		sections = append(sections, fmt.Sprintf("Source %s has keys that its schema lacks, and leaves them out: %q", keys.Source, keys.Names))
	}
	for _, problem := range r.Problems {
		sections = append(sections, "Problem: "+problem)
	}
	var kept []string
	for _, s := range sections {
		if s != "" {
			kept = append(kept, strings.TrimSuffix(s, "\n")+"\n")
		}
	}
	return strings.Join(kept, "\n")
}

// state says whether the job is running, for a table and as a sentence.
func (r statusReport) state() (cell, sentence string) {
	switch {
	case r.Running == nil:
		return "unknown", "No run of it is seen on this machine, and others cannot be seen from here."
	case *r.Running:
		return "running", "It is running."
	}
	return "not running", "It is not running."
}

func (r statusReport) knowsLag() bool {
	known := len(r.Partitions) > 0 || len(r.Problems) == 0
	for _, p := range r.Partitions {
		known = known && p.Lag != nil
	}
	return known
}

func (r statusReport) headline() string {
	var waiting string
	if r.Waiting > 0 {
		waiting = fmt.Sprintf(", and %s in a join for later records", units.Plural(r.Waiting, "left row waits", "left rows wait"))
	}
	if !r.knowsLag() {
		return fmt.Sprintf("Job %s: the lag is not known%s.", r.Job, waiting)
	}
	return fmt.Sprintf("Job %s is %s behind%s.", r.Job, offsets(r.Lag), waiting)
}

func (r statusReport) watermarks() string {
	if len(r.Joins) == 0 && r.Watermark.IsZero() {
		return ""
	}
	if len(r.Joins) == 0 {
		return fmt.Sprintf("The watermark is %s.", timeOrDash(r.Watermark))
	}
	rows := [][]string{{"JOIN", "WAITING ROWS", "WATERMARK", "WAITS FOR"}}
	for _, j := range r.Joins {
		rows = append(rows, []string{cmp.Or(j.Join, "-"), units.Count(j.Waiting), timeOrDash(j.Watermark), timeOrDash(j.WaitsFor)})
	}
	return table.Plain(rows)
}

func (r statusReport) aggregates() (text string) {
	if r.Groups > 0 {
		text = fmt.Sprintf("The state holds %s.\n", units.Plural(r.Groups, "group", "groups"))
	}
	if r.StateBytes > 0 {
		text += fmt.Sprintf("The state takes about %s.\n", units.Size(r.StateBytes))
	}
	for _, s := range r.Sinks {
		if s.RejectedRows > 0 {
			text += fmt.Sprintf("%s left out of %s as bad.\n", units.Plural(s.RejectedRows, "aggregated row was", "aggregated rows were"), s.Description)
		}
	}
	return text
}

func (r statusReport) letters() string {
	switch {
	case r.OpenLetters == nil:
		return ""
	case *r.OpenLetters == 0:
		return "No dead letter is open."
	}
	return units.Plural(*r.OpenLetters, "dead letter is", "dead letters are") + " open; weir replay says what they would become."
}

func timeOrDash(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339Nano)
}

func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

func (r statusReport) partitionTable() string {
	var rows [][]string
	for _, p := range r.Partitions {
		position := fmt.Sprint(p.Position)
		if !p.Started {
			position += " (not started)"
		}
		rows = append(rows, p.row(position, orDash(p.Earliest), orDash(p.Latest), orDash(p.Lag)))
	}
	if rows == nil {
		return ""
	}
	return placeTable(rows, "POSITION", "EARLIEST", "LATEST", "LAG")
}

func (r statusReport) sinkTable() string {
	rows := [][]string{{"SINK", "BATCH", "ROWS WRITTEN", "FILTERED", "LATE", "REJECTED", "LOST"}}
	for _, s := range r.Sinks {
		c := s.Offsets
		if s.DeadLetter {
			rows = append(rows, []string{s.Description + " (dead letters)", orDash(s.BatchID), units.Count(s.Rows), "-", "-", "-", "-"})
			continue
		}
		rows = append(rows, []string{s.Description + describeMode(s.Mode), orDash(s.BatchID), units.Count(s.Rows), units.Count(c.Filtered), units.Count(c.Late), units.Count(c.Rejected), units.Count(c.Lost)})
	}
	// Only a job with a join or an aggregate can have late offsets.
	if !slices.ContainsFunc(r.Sinks, func(s sinkStatus) bool { return s.Offsets.Late > 0 }) {
		late := slices.Index(rows[0], "LATE")
		for i, row := range rows {
			rows[i] = slices.Delete(row, late, late+1)
		}
	}
	return table.Plain(rows)
}

func (r statusReport) batchTable() string {
	if len(r.Batches) == 0 {
		return ""
	}
	rows := [][]string{{"BATCH", "PLANNED", "OFFSETS", "STATE"}}
	for _, b := range r.Batches {
		state := "planned"
		if b.Committed {
			state = "committed"
		}
		rows = append(rows, []string{fmt.Sprint(b.BatchID), b.Planned.Format(time.RFC3339), units.Count(b.Offsets), state})
	}
	return table.Plain(rows)
}
