// Command strain checks that Weir keeps to its memory under load that is meant
// to break it, or with -soak that nothing grows in a long stream, or with
// -groups that an aggregate's costs do not follow its state, or with -upserts
// that an upsert's do not follow its table. Run it with
// `make strain` or `make soak`; docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/benchmarks/internal/measure"
)

type options struct {
	weir   string
	trials []trial
	// limits are the values of memoryLimit, in MiB.
	limits  []int
	workers int
	// duration is that of a soak, or 0.
	duration time.Duration
	// groups is the size of an aggregate's state, and upserts that of an upsert's table, or 0.
	groups, upserts int
}

func main() {
	measure.Init()
	log.SetFlags(log.Ltime)
	opts, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "strain:", err)
		os.Exit(2)
	}
	// Ctrl-C needs no handler: servers and folders end with this process.
	if err := run(context.Background(), opts); err != nil {
		fmt.Fprintln(os.Stderr, "strain:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (opts options, err error) {
	flags := flag.NewFlagSet("strain", flag.ContinueOnError)
	flags.StringVar(&opts.weir, "weir", "bin/weir", "the binary to measure")
	pattern := flags.String("cases", "", "run only the cases whose names match this `regexp`")
	limits := flags.String("limits", "256,32", "the values of memoryLimit, in `MiB`")
	flags.IntVar(&opts.workers, "workers", 2, "the job's workers")
	flags.DurationVar(&opts.duration, "soak", 0, "in place of the cases, watch a stream for this long")
	flags.IntVar(&opts.groups, "groups", 0, "in place of the cases, time an aggregate that holds so many million groups")
	flags.IntVar(&opts.upserts, "upserts", 0, "in place of the cases, time upserts into a Delta table of so many million rows")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	for text := range strings.SplitSeq(*limits, ",") {
		limit, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return opts, fmt.Errorf("-limits has %q; give numbers of MiB, as in -limits 256,32", text)
		}
		opts.limits = append(opts.limits, limit)
	}
	wanted, err := regexp.Compile("(?i)" + *pattern)
	if err != nil {
		return opts, fmt.Errorf("-cases: %w", err)
	}
	opts.trials = slices.DeleteFunc(trials(), func(t trial) bool { return !wanted.MatchString(t.name) })
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(opts.trials) == 0:
		return opts, fmt.Errorf("-cases %q matches none of %v", *pattern, trials())
	case opts.groups < 0 || opts.groups > 1000 || opts.groups > 0 && opts.duration != 0:
		return opts, fmt.Errorf("-groups is %d; give 1 to 1000 million, and no -soak", opts.groups)
	case opts.upserts < 0 || opts.upserts > 1000 || opts.upserts > 0 && (opts.duration != 0 || opts.groups > 0):
		return opts, fmt.Errorf("-upserts is %d; give 1 to 1000 million, and no -soak or -groups", opts.upserts)
	case opts.duration != 0 && opts.duration < shortestSoak:
		return opts, fmt.Errorf("-soak is %s; give at least %s", opts.duration, shortestSoak)
	}
	opts.groups *= fillBatch
	opts.upserts *= fillBatch
	return opts, nil
}

func run(ctx context.Context, opts options) error {
	r, err := newRig(opts)
	if err != nil {
		return err
	}
	if opts.duration > 0 {
		return r.soak(ctx, os.Stdout)
	}
	if opts.groups > 0 {
		return r.manyGroups(ctx, os.Stdout)
	}
	if opts.upserts > 0 {
		return r.manyRows(ctx, os.Stdout)
	}
	return r.peaks(ctx, os.Stdout)
}
