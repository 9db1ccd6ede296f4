// Package job turns a job file into a query.
//
// Loading reads the files that the job names, and does nothing else: it makes
// no connection and creates nothing. An input whose columns are a Schema
// Registry's therefore has no format until [Job.FetchSchemas].
package job

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/job/params"
)

// Options is what the command line adds to a job file.
type Options struct {
	Params params.Set
	// Connections is the path of a file of shared connections, if there is one.
	Connections string
	// Line is the text of the current --each line, if there is one.
	Line string
	// Console receives the output of console sinks.
	Console io.Writer
	Logger  *slog.Logger
	// Impatient takes the default in place of connectionRetries: -1, for a
	// command whose answer somebody waits for.
	Impatient bool
}

// A Job is a loaded job file. The caller closes it.
type Job struct {
	Query    engine.Query
	Notes    string
	TimeZone *time.Location
	// NeedsLine says that a column holds the --each line.
	NeedsLine bool
	// Endless says that only a signal ends a run.
	Endless bool
	// Unused lists the --param names that nothing refers to.
	Unused []string

	// formats has an entry for each input.
	formats []*formatPlan
	closers []func() error
	// checkpointAt is empty unless the file names a checkpoint. It may hold S3's keys.
	checkpointAt string
	// checkColumns is nil in a probe.
	checkColumns func() error
	// definitions has those of the sources, and folders the locations of the file sinks.
	definitions []sourceDefinition
	folders     []string
}

// A File is the text of a job file. It can be loaded with one set of parameters
// after another, even if it came from a pipe or has since been edited.
type File struct {
	path string
	root *document.Node
	// read gives the text of the files that the job names.
	read func(path string) (string, error)
}

// Read reads a job file. Its error is a [document.Problems].
func Read(path string) (*File, error) {
	text, err := document.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is [Read] for text that [document.Text] has prepared.
func Parse(path, text string) (*File, error) {
	root, err := document.Parse(path, text)
	if err != nil {
		return nil, err
	}
	if root.Kind != document.Mapping {
		return nil, document.Errorf(root.Position, "a job is a mapping with the keys sources and sinks, and this file has %s", root.Kind)
	}
	return &File{path: path, root: root, read: document.ReadFile}, nil
}

// Load builds the job. Its error is a [document.Problems] with every mistake.
func (f *File) Load(o Options) (*Job, error) {
	l, err := f.decode(o)
	if err != nil {
		return nil, err
	}
	l.build()
	if err := l.Err(); err != nil {
		// Nothing has been connected or created, so closing has nothing to report.
		_ = l.job.Close()
		return nil, err
	}
	return l.job, nil
}

// Close releases the sources, sinks and databases, last made first.
func (j *Job) Close() error {
	var errs []error
	for _, closer := range slices.Backward(j.closers) {
		errs = append(errs, closer())
	}
	j.closers = nil
	return errors.Join(errs...)
}

// A loader builds one job. Each step reports its mistakes and goes on, but does
// nothing with a field that has one already.
type loader struct {
	keys.Decoder
	Options
	file *File
	spec jobSpec
	job  *Job

	connections map[string]*connection
	// arguments holds actions' arguments under names of the loader's making.
	arguments params.Values
	// assigned counts the partitions that assign keys have named.
	assigned int
}

func (f *File) decode(o Options) (*loader, error) {
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	if o.Console == nil {
		o.Console = os.Stdout
	}
	l := &loader{Options: o, file: f, job: &Job{}, arguments: params.Values{}}
	l.Expander = &params.Expander{Set: o.Params, ReadFile: f.read}
	l.Decode(f.root, "the job", &l.spec)
	return l, l.listConnections()
}

func (l *loader) closeLater(c io.Closer) { l.job.closers = append(l.job.closers, c.Close) }

// given returns those of the fields whose keys are in the file.
func (l *loader) given(fields ...any) []any {
	return slices.DeleteFunc(slices.Clone(fields), func(field any) bool { return !l.Given(field) })
}

// exclusive reports keys that exclude each other, and returns whether at most one is given.
func (l *loader) exclusive(fields ...any) bool {
	given := l.given(fields...)
	for _, field := range given[min(1, len(given)):] {
		first := l.Origin(given[0])
		l.Errorf(field, "cannot go with %s of line %d; keep one", first.Key, first.Line)
	}
	return len(given) <= 1
}

// exactlyOne reports a section that has none or several of the fields' keys.
func (l *loader) exactlyOne(section any, choices string, fields ...any) bool {
	if !l.exclusive(fields...) || !l.Sound(fields...) {
		return false
	}
	if len(l.given(fields...)) == 0 {
		l.Errorf(section, "this entry needs %s", choices)
		return false
	}
	return true
}

// onlyWith reports a key that would have no effect without something else.
func (l *loader) onlyWith(field any, holds bool, condition string) {
	if l.Given(field) && !holds {
		l.Errorf(field, "has a meaning only with %s; add that, or remove this key", condition)
	}
}

// causes splits an error that joins several.
func causes(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, causes(part)...)
	}
	return all
}

// reportAll reports each of a constructor's errors at the section that it was made from.
func (l *loader) reportAll(section any, err error) {
	at := l.Origin(section)
	for _, cause := range causes(err) {
		l.Report(at.Position, "%s: %v", at.Key, cause)
	}
}

// HasCheckpointOutside reports whether the file names a checkpoint that is not
// in the folder, whose path is absolute.
func (j *Job) HasCheckpointOutside(folder string) bool {
	inside, err := filepath.Rel(folder, j.checkpointAt)
	return j.checkpointAt != "" && (err != nil || !filepath.IsLocal(inside))
}
