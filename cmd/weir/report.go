package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the answer as JSON")
}

func (a *app) print(r report, asJSON bool) error {
	if asJSON {
		return a.printJSON(r)
	}
	_, err := fmt.Fprint(a.stdout, escapeLines(r.text()))
	return err
}

func (a *app) printJSON(v any) error {
	out := json.NewEncoder(a.stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

// A failure is what --json prints in place of a report.
type failure struct {
	ExitCode int            `json:"exitCode"`
	Errors   []failureEntry `json:"errors"`
}

type failureEntry struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func failureOf(err error) failure {
	f := failure{ExitCode: exitCode(err)}
	problems, ok := errors.AsType[document.Problems](err)
	if !ok {
		problems = document.Problems{{Message: err.Error()}}
	}
	for _, p := range problems {
		f.Errors = append(f.Errors, failureEntry{p.File, p.Line, p.Message})
	}
	return f
}

// A place is a partition within a job, as reports name it.
type place struct {
	Source    string `json:"source"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func placeOf(k sink.Key) place { return place{k.Source, k.Partition.Topic, k.Partition.Index} }

// row starts a table's row with the place.
func (p place) row(cells ...string) []string {
	return append([]string{p.Source, p.Topic, fmt.Sprint(p.Partition)}, cells...)
}

// placeTable lays out rows that start with a place, under the names of their other columns.
func placeTable(rows [][]string, columns ...string) string {
	header := append([]string{"SOURCE", "TOPIC", "PARTITION"}, columns...)
	return table.Plain(append([][]string{header}, rows...))
}

func offsets(n int64) string { return units.Plural(n, "offset", "offsets") }
