// Command benchmarks runs Weir and its peers on the same Kafka topics, checks
// that their outputs agree, and prints the figures as Markdown. Run it with
// `make bench`; docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/weir/weir/benchmarks/internal/floor"
	"github.com/weir/weir/benchmarks/internal/measure"
)

type options struct {
	rows    []row
	systems []system
	scale   float64
	runs    int
	weir    string
	// baseline is empty unless another build is to be compared.
	baseline string
	brokers  string
	page     string
	serve    bool
	// sparkState is a key of stateStores.
	sparkState string
}

func main() {
	measure.Init()
	floor.Init()
	log.SetFlags(log.Ltime)
	opts, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(2)
	}
	// Ctrl-C needs no handler: servers and folders end with this process.
	if err := run(context.Background(), opts, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("benchmarks", flag.ContinueOnError)
	rowNames := flags.String("rows", names(rows), "the rows to run")
	systemNames := flags.String("systems", names(systems), "the systems to run")
	flags.Float64Var(&opts.scale, "scale", 1, "the share of each row's records to use, such as 0.1")
	flags.IntVar(&opts.runs, "runs", 3, "the runs of each system but Spark, of which the median counts")
	flags.StringVar(&opts.weir, "weir", "bin/weir", "the binary to measure")
	flags.StringVar(&opts.baseline, "baseline", "", "another build of Weir to take turns with, such as the last release")
	flags.StringVar(&opts.brokers, "brokers", "", "use the broker at this `host:port`, as -serve prints it, and the topics that it holds")
	flags.StringVar(&opts.sparkState, "spark-state", "heap", "the state store of Spark's rows with state: heap or rocksdb")
	flags.StringVar(&opts.page, "page", "", "also write the results between the markers in this Markdown `file`, and their chart beside it")
	flags.BoolVar(&opts.serve, "serve", false, "measure nothing: load the topics, write Weir's job files and wait")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	var badRows, badSystems error
	opts.rows, badRows = choose("-rows", *rowNames, rows)
	opts.systems, badSystems = choose("-systems", *systemNames, systems)
	switch _, known := stateStores[opts.sparkState]; {
	case !known:
		return opts, fmt.Errorf("-spark-state is %q; give heap or rocksdb", opts.sparkState)
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q; lists take commas, as in -rows events,nested", flags.Arg(0))
	case !(opts.scale >= 0.001 && opts.scale <= 100):
		return opts, fmt.Errorf("-scale is %g; give a number from 0.001 to 100", opts.scale)
	case opts.runs < 1:
		return opts, fmt.Errorf("-runs is %d; give 1 or more", opts.runs)
	case opts.page != "" && opts.serve:
		return opts, errors.New("-serve measures nothing for -page to write; leave one out")
	case opts.page != "":
		if _, _, err := readPage(opts.page); err != nil {
			return opts, err
		}
	}
	return opts, errors.Join(badRows, badSystems)
}

// names lists the names of all, once each, with commas between.
func names[T fmt.Stringer](all []T) string {
	var list []string
	for _, item := range all {
		list = append(list, item.String())
	}
	return strings.Join(slices.Compact(list), ",")
}

// choose returns those of all that the comma-separated list names.
func choose[T fmt.Stringer](flagName, list string, all []T) ([]T, error) {
	wanted := strings.Split(strings.ToLower(strings.ReplaceAll(list, " ", "")), ",")
	for _, name := range wanted {
		if !slices.ContainsFunc(all, func(item T) bool { return item.String() == name }) {
			return nil, fmt.Errorf("%s: unknown name %q; choose from %s", flagName, name, names(all))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, item.String()) }), nil
}

func run(ctx context.Context, opts options, out io.Writer) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the peers are measured through /proc, which needs Linux")
	}
	if opts.weir, err = filepath.Abs(opts.weir); err != nil {
		return err
	}
	if !opts.serve && slices.Contains(opts.systems, weir) {
		if _, err := exec.LookPath(opts.weir); err != nil {
			return fmt.Errorf("%w; run make build, or name the binary with -weir", err)
		}
	}
	if opts.baseline != "" {
		if _, err := exec.LookPath(opts.baseline); err != nil {
			return fmt.Errorf("-baseline: %w", err)
		}
	}
	b, err := newBench(opts)
	if err != nil {
		return err
	}
	defer b.close()
	if opts.serve {
		return b.serve(ctx)
	}
	outcomes, err := b.runRows(ctx)
	if len(outcomes) == 0 {
		return err
	}
	results := describeRun(ctx, opts) + "\n" + report(outcomes)
	fmt.Fprint(out, results)
	switch {
	case opts.page == "":
		return err
	case err != nil:
		return fmt.Errorf("%w\n%s is unchanged, since a row failed", err, opts.page)
	}
	return writePage(opts.page, results, chart(outcomes))
}
