package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink/audit"
)

func (a *app) verifyCommand() *cobra.Command {
	var r verifyReport
	cmd := &cobra.Command{
		Use: "verify JOB", Short: "Account for every offset, and check what the sinks contain; writes nothing", SuggestFor: []string{"audit"},
		// The report is printed first, whatever it says.
		PostRunE: func(*cobra.Command, []string) error {
			if r.Problems > 0 {
				return fmt.Errorf("verify found %s; docs/verify.md says what to do", problems(r.Problems))
			}
			return nil
		},
	}
	return a.reportCommand(cmd, func(ctx context.Context, j *job.Job) (_ report, err error) {
		if err := j.FetchSchemas(ctx); err != nil {
			return nil, err
		}
		r.Report, err = engine.Verify(ctx, j.Query)
		for _, s := range r.Sinks {
			r.Problems, r.NotChecked = r.Problems+s.Faults(), r.NotChecked+s.Counts[audit.NotChecked]
		}
		return r, err
	})
}

type verifyReport struct {
	Problems   int `json:"problems"`
	NotChecked int `json:"notChecked"`
	audit.Report
}

func problems(n int) string { return units.Plural(int64(n), "problem", "problems") }

func (r verifyReport) text() string {
	var b strings.Builder
	switch {
	case r.Problems > 0:
		fmt.Fprintf(&b, "Job %s has %s.\n", r.Job, problems(r.Problems))
	case r.NotChecked > 0:
		fmt.Fprintf(&b, "Job %s: no problem found, but not everything could be checked.\n", r.Job)
	default:
		fmt.Fprintf(&b, "Job %s: no problem found.\n", r.Job)
	}
	for _, s := range r.Sinks {
		b.WriteString("\n" + s.Description)
		if s.DeadLetter {
			b.WriteString(" (dead letters)")
		}
		b.WriteString(describeMode(s.Mode))
		b.WriteString("\n")
		if s.Account != nil {
			describeAccount(&b, s)
		}
		describeFindings(&b, s.Findings)
	}
	return b.String()
}

func describeAccount(b *strings.Builder, s audit.SinkReport) {
	a := s.Account
	fmt.Fprintf(b, "  %s up to batch %d: %s written, %s filtered, %s rejected, %s lost, %s with no record", offsets(a.Passed), a.BatchID,
		units.Count(a.Written), units.Count(a.Filtered), units.Count(a.Rejected), units.Count(a.Lost), units.Count(a.Empty))
	if a.Late > 0 {
		fmt.Fprintf(b, ", %s late", units.Count(a.Late))
	}
	if a.Skipped > 0 {
		fmt.Fprintf(b, ", %s skipped by a reset or an adoption", units.Count(a.Skipped))
	}
	b.WriteString(".\n")
	if a.Rewound > 0 {
		fmt.Fprintf(b, "  A reset or a shorter log took the job back over %s of them.\n", units.Count(a.Rewound))
	}
	if a.Replaced > 0 {
		fmt.Fprintf(b, "  Topics that were since recreated held %s of them.\n", units.Count(a.Replaced))
	}
	if s.Depth == audit.Keys {
		fmt.Fprintf(b, "  Checked that no key has two rows, in %s.\n", units.Plural(s.Files, "sound file", "sound files"))
	}
	how := map[audit.Depth]string{audit.Counts: "by their number", audit.Offsets: "offset by offset"}[s.Depth]
	if how == "" {
		return
	}
	fmt.Fprintf(b, "  Checked the receipt's %s %s", units.Plural(a.Rows, "row", "rows"), how)
	if s.Files > 0 {
		fmt.Fprintf(b, ", in %s", units.Plural(s.Files, "sound file", "sound files"))
	}
	b.WriteString(".\n")
}

func describeFindings(b *strings.Builder, f audit.Findings) {
	const shown = 20
	seen := map[audit.Kind]int{}
	for _, found := range f.List {
		label := map[audit.Kind]string{audit.NotChecked: "Not checked", audit.Note: "Note"}[found.Kind]
		if label == "" {
			label = "PROBLEM"
		}
		switch seen[found.Kind]++; {
		case seen[found.Kind] <= shown:
			fmt.Fprintf(b, "  %s: %s\n", label, found.Message)
		case seen[found.Kind] == shown+1:
			fmt.Fprintf(b, "  %s: and %d more like that; --json lists more\n", label, f.Counts[found.Kind]-shown)
		}
	}
}
