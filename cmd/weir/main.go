// Command weir moves records from Kafka into Parquet files, Delta tables and SQL
// tables, exactly once. docs/commands.md describes it.
package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/progress"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/sink"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitDataLoss
	exitFenced
)

func main() { os.Exit(execute(os.Args[1:])) }

// An app is what every command shares.
type app struct {
	display *progress.Display
	// stdout and stderr write above any progress bar.
	stdout, stderr io.Writer

	logLevel, logFormat choice
	// log is nil until the command line has been accepted.
	log *slog.Logger
}

func execute(args []string) int {
	display := progress.NewDisplay(os.Stderr)
	a := &app{
		display: display, stdout: display.Above(os.Stdout), stderr: display.Above(os.Stderr),
		logLevel:  choice{"info", []string{"debug", "info", "warn", "error"}},
		logFormat: choice{"text", []string{"text", "json"}},
	}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitDone
	}
	if a.log == nil {
		err = usageError{err}
	}
	code := exitCode(err)
	a.printError(cmd, err, code)
	return code
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Move records from Kafka into Parquet, Delta Lake and SQL tables, exactly once",
		Long: `Weir moves records from Kafka into Parquet, Delta Lake and SQL tables, exactly once.
Start with "weir demo", which needs no broker.

Exit codes: 0 done, 1 failed, 2 bad job file or usage, 3 data loss,
4 another writer owns the job.`,
		Version:           versionOf(buildInfo()).String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.startLog() },
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().Var(&a.logLevel, "log-level", "the least `level` to log: debug, info, warn or error")
	root.PersistentFlags().Var(&a.logFormat, "log-format", "the `format` of the log on standard error: text or json")
	cobra.EnableCommandSorting = false
	root.AddCommand(a.demoCommand(), a.runCommand(), a.checkCommand(), a.detectCommand(), a.planCommand(),
		a.statusCommand(), a.stopCommand(), a.verifyCommand(), a.resetCommand(), a.adoptCommand(), a.backfillCommand(),
		a.importCommand(), a.versionCommand())
	addCompletions(root)
	return root
}

func (a *app) startLog() error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(a.logLevel.value)); err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: level}
	a.log = slog.New(slog.NewTextHandler(a.stderr, options))
	if a.logFormat.value == "json" {
		a.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	slog.SetDefault(a.log)
	return nil
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func exitCode(err error) int {
	switch {
	case is[usageError](err), is[document.Problems](err), errors.Is(err, engine.ErrInvalidQuery):
		return exitUsage
	case is[*engine.DataLossError](err):
		return exitDataLoss
	case errors.Is(err, sink.ErrFenced):
		return exitFenced
	}
	return exitFailed
}

func (a *app) printError(cmd *cobra.Command, err error, code int) {
	if a.log != nil && a.logFormat.value == "json" {
		a.log.Error(err.Error(), "exitCode", code)
		return
	}
	text := strings.TrimSpace(strings.ReplaceAll(err.Error(), "\t", "  "))
	if !is[document.Problems](err) {
		text = "weir: " + text
	}
	if is[usageError](err) {
		text += fmt.Sprintf("\nRun %q for usage.", cmd.CommandPath()+" --help")
	}
	fmt.Fprintln(a.stderr, escapeLines(text))
}

// escapeLines makes text that may quote a record safe for a terminal.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = table.Escape(line)
	}
	return strings.Join(lines, "\n")
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, keys.DidYouMean(unknown.GetSpecifiedName(), names))
}

// A choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.words, strings.ToLower(text)) {
		return fmt.Errorf("choose among %s", strings.Join(c.words, ", "))
	}
	c.value = strings.ToLower(text)
	return nil
}
