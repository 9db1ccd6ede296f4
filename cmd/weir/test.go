package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/cli/jobtest"
	"github.com/weir/weir/internal/cli/sample"
	"github.com/weir/weir/internal/job"
)

type testFlags struct {
	jobFlags
	inputs []string
	expect string
	now    time.Time
}

func (a *app) testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test JOB --input [SOURCE=]FILE",
		Short: "Run a job on a file of records, and show each sink's rows; needs no broker",
		Long: `Run a job's decoding and transforms on a file of records, and show each sink's
rows and the bad records. No broker, sink, checkpoint, action or secret is used.

The file has a record on each line, or is a sample from weir detect --save.
With --expect, the exit code is 1 if the result differs from the file's.`,
		SuggestFor: []string{"try", "dry-run"},
	}
	var flags testFlags
	flags.addTo(cmd)
	cmd.Flags().StringArrayVar(&flags.inputs, "input", nil, "read records from a `FILE`, or - for standard input; with several sources, SOURCE=FILE for each; TABLE=FILE stands in for a lookup table")
	cmd.Flags().StringVar(&flags.expect, "expect", "", "compare the result with a `FILE` that --json printed")
	cmd.Flags().TimeVar(&flags.now, "now", sample.TextTime(), []string{time.RFC3339Nano, time.DateOnly}, "the `TIME` that current_timestamp() gives")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, differences, err := a.test(cmd, args[0], flags)
		switch {
		case err != nil:
			return a.answer(nil, err, *asJSON)
		case *asJSON:
			out := json.NewEncoder(a.stdout)
			out.SetIndent("", "  ")
			out.SetEscapeHTML(false)
			err = out.Encode(result)
		case flags.expect == "":
			_, err = io.WriteString(a.stdout, result.String())
		case len(differences) == 0:
			_, err = fmt.Fprintf(a.answers, "The result is as %s expects.\n", flags.expect)
		}
		if err == nil && len(differences) > 0 {
			err = fmt.Errorf("the result differs from %s (- expected, + found):\n%s", flags.expect, strings.Join(differences, "\n"))
		}
		return err
	}
	return cmd
}

func (a *app) test(cmd *cobra.Command, path string, flags testFlags) (result jobtest.Result, differences []string, _ error) {
	file, o, err := a.read(path, flags.jobFlags)
	if err != nil {
		return result, nil, err
	}
	inputs, err := readInputs(file, flags.inputs)
	if err != nil {
		return result, nil, err
	}
	var expected jobtest.Expected
	if cmd.Flags().Changed("expect") {
		if expected, err = jobtest.ReadExpected(flags.expect); err != nil {
			return result, nil, usageErrorf("--expect: %w", err)
		}
	}
	result, err = file.Test(cmd.Context(), o, inputs, flags.now)
	if is[job.InputError](err) {
		err = usageError{err}
	}
	if err == nil && flags.expect != "" {
		differences = expected.Differences(result)
	}
	return result, differences, err
}

// readInputs takes an argument that names a file as that, even if it has a "=".
func readInputs(of *job.File, args []string) (inputs []job.TestInput, _ error) {
	if len(args) == 0 {
		return nil, usageErrorf("test needs records; pass --input FILE, with a record on each line or from weir detect --save")
	}
	for _, arg := range args {
		id, path, named := strings.Cut(arg, "=")
		if _, err := os.Stat(arg); err == nil || !named {
			id, path = "", arg
		}
		if of.HasTable(id) {
			inputs = append(inputs, job.TestInput{Source: id, Table: path})
			continue
		}
		file, err := sample.Read(path)
		if err != nil {
			return nil, usageErrorf("--input: %w", err)
		}
		inputs = append(inputs, job.TestInput{Source: id, File: file})
	}
	return inputs, nil
}
