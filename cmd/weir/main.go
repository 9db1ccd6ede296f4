// Command weir moves records from Kafka into Parquet files, Delta tables and SQL
// tables, exactly once. docs/commands.md describes it.
package main

import (
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/cli/progress"
	"github.com/weir/weir/internal/redact"
)

func main() { os.Exit(execute(os.Args[1:])) }

// An app is what every command shares.
type app struct {
	display *progress.Display
	// stdout and stderr write above any progress bar.
	stdout, stderr io.Writer
	// answers and messages are the same two, and hide the passwords of URLs.
	// Only a job's rows and job files go round them.
	answers, messages io.Writer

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
	a.answers, a.messages = redact.Messages(a.stdout), redact.Messages(a.stderr)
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
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.startLog() },
	}
	// Cobra's own --version needs a template for this wording, and a template
	// stops the linker from dropping unused methods.
	showVersion := root.Flags().BoolP("version", "v", false, "version for weir")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if *showVersion {
			return a.print(versionOf(buildInfo()), false)
		}
		return cmd.Help()
	}
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().Var(&a.logLevel, "log-level", "the least `level` to log: debug, info, warn or error")
	root.PersistentFlags().Var(&a.logFormat, "log-format", "the `format` of the log on standard error: text or json")
	cobra.EnableCommandSorting = false
	root.AddCommand(a.demoCommand(), a.runCommand(), a.checkCommand(), a.testCommand(), a.detectCommand(), a.planCommand(),
		a.statusCommand(), a.stopCommand(), a.verifyCommand(), a.resetCommand(), a.adoptCommand(), a.maintainCommand(),
		a.replayCommand(), a.backfillCommand(), a.importCommand(), a.versionCommand())
	addCompletions(root)
	return root
}

func (a *app) startLog() error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(a.logLevel.value)); err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: level}
	a.log = slog.New(slog.NewTextHandler(a.messages, options))
	if a.logFormat.value == "json" {
		a.log = slog.New(slog.NewJSONHandler(a.messages, options))
	}
	slog.SetDefault(a.log)
	return nil
}
