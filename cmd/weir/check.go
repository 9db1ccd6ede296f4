package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "check JOB...",
		Short:      "Validate jobs, or a folder of them, and try their connections; writes nothing",
		SuggestFor: []string{"validate", "lint"},
	}
	offline := cmd.Flags().Bool("offline", false, "check only the files, with no connection and no need for secret files")
	look := func(ctx context.Context, j *job.Job) (report, error) {
		if !*offline {
			if err := j.FetchSchemas(ctx); err != nil {
				return nil, err
			}
			if err := engine.Check(ctx, j.Query); err != nil {
				return nil, err
			}
		} else if err := j.OpenLocalTables(ctx); err != nil {
			return nil, err
		}
		q, partial := j.Outline()
		outputs, err := q.Outputs()
		if err != nil {
			return nil, err
		}
		r := checkReport{Job: q.Name, Trigger: q.Trigger.String(), Connected: !*offline}
		for i, in := range q.Inputs {
			checked := checkedSource{ID: in.ID, Description: in.Source.String()}
			if !*offline {
				if checked.Notes, err = j.Advice(ctx, i); err != nil {
					return nil, err
				}
			}
			r.Sources = append(r.Sources, checked)
		}
		unknown := "those in the Schema Registry; "
		for _, t := range j.Tables() {
			checked := checkedTable{Name: t.Name, Description: t.Description}
			if t.Schema != nil {
				checked.Columns = ddl.Format(t.Schema)
			} else {
				unknown = "not known until table " + t.Name + " is read; "
			}
			r.Tables = append(r.Tables, checked)
		}
		for i, s := range q.Sinks {
			columns := knownColumns(outputs[i].Schema)
			if partial {
				columns = strings.TrimSuffix(unknown+columns, "; ")
			}
			r.Sinks = append(r.Sinks, s.String())
			r.SinkColumns = append(r.SinkColumns, columns)
			r.OutputModes = append(r.OutputModes, outputs[i].Mode)
		}
		if shared := slices.Compact(slices.Clone(r.SinkColumns)); len(shared) == 1 {
			r.Columns = shared[0]
		}
		if q.DeadLetter != nil {
			r.DeadLetter = q.DeadLetter.String()
		}
		return r, nil
	}
	return a.surveyCommand(cmd, survey{prepare: func(o *job.Options) { o.Offline = *offline }, look: look, summarize: summarizeChecks})
}

func summarizeChecks(reports []fileReport) string {
	var b strings.Builder
	passed := 0
	for _, r := range reports {
		if r.err == nil {
			passed++
			fmt.Fprintf(&b, "%s: %s\n", r.file, r.report.text())
		}
	}
	return b.String() + fmt.Sprintf("%d of %s passed.\n", passed, units.Plural(int64(len(reports)), "job", "jobs"))
}

// knownColumns leaves out a key whose fields are still in the Schema Registry.
// No other column is a struct without fields. It also leaves out the value of deleteWhen.
func knownColumns(s *arrow.Schema) string {
	known := slices.DeleteFunc(s.Fields(), func(f arrow.Field) bool {
		return arrow.TypeEqual(f.Type, arrow.StructOf()) || f.Name == job.DeleteColumn
	})
	return ddl.Format(arrow.NewSchema(known, nil))
}

type checkReport struct {
	Job        string          `json:"job"`
	Trigger    string          `json:"trigger"`
	Sources    []checkedSource `json:"sources"`
	Tables     []checkedTable  `json:"tables,omitempty"`
	Sinks      []string        `json:"sinks"`
	DeadLetter string          `json:"deadLetter,omitempty"`
	Connected  bool            `json:"connected"`
	// SinkColumns has those of each sink, and Columns is set if all have the same.
	SinkColumns []string `json:"sinkColumns"`
	Columns     string   `json:"columns,omitempty"`
	// OutputModes has that of each sink, or "" where the rows are not aggregated.
	OutputModes []sink.OutputMode `json:"outputModes"`
}

type checkedTable struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Columns is absent while they are not known.
	Columns string `json:"columns,omitempty"`
}

type checkedSource struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	// Notes says what a connector's settings may lose before Kafka has it.
	Notes []string `json:"notes,omitempty"`
}

func (r checkReport) text() string {
	var b strings.Builder
	if r.Connected {
		fmt.Fprintf(&b, "Job %s is valid, and its connections work.\n", r.Job)
	} else {
		fmt.Fprintf(&b, "Job %s is valid. Its connections were not tried.\n", r.Job)
	}
	fmt.Fprintf(&b, "  trigger  %s\n", r.Trigger)
	for _, s := range r.Sources {
		fmt.Fprintf(&b, "  source   %s: %s\n", s.ID, s.Description)
		for _, note := range s.Notes {
			fmt.Fprintf(&b, "  note     %s\n", note)
		}
	}
	for _, t := range r.Tables {
		fmt.Fprintf(&b, "  table    %s: %s\n", t.Name, t.Description)
		if t.Columns != "" {
			fmt.Fprintf(&b, "           with the columns %s\n", t.Columns)
		}
	}
	if r.Columns != "" {
		fmt.Fprintf(&b, "  columns  %s\n", r.Columns)
	}
	for i, s := range r.Sinks {
		fmt.Fprintf(&b, "  sink     %s%s\n", s, describeMode(r.OutputModes[i]))
		if r.Columns == "" {
			fmt.Fprintf(&b, "           with the columns %s\n", r.SinkColumns[i])
		}
	}
	if r.DeadLetter != "" {
		fmt.Fprintf(&b, "  rejects  %s\n", r.DeadLetter)
	}
	return b.String()
}
