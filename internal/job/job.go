// Package job turns a job file into a query.
//
// Loading reads the files that the job names, and does nothing else: it makes
// no connection and creates nothing. An input whose columns are a Schema
// Registry's therefore has no format until [Job.FetchSchemas], and a lookup
// table without a schema has no columns until then.
//
// Each kind of source, sink, step, table and connection has one file, named like
// sink_delta.go, with its keys, its checks and its constructor. The interfaces
// that they implement, and the lists of kinds, are in sources.go, sinks.go,
// steps.go, tables.go and connections.go.
package job

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/document"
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
	// Offline lets the job load without its secret files, for a command that makes no connection.
	Offline bool
	// RegistryTransport, if set, is put around the requests of each source's Schema Registry.
	RegistryTransport func(sourceID string, next http.RoundTripper) http.RoundTripper

	// testing says that the job is loaded for [File.Test].
	testing bool
}

// A Job is a loaded job file. The caller closes it.
type Job struct {
	Query    engine.Query
	Notes    string
	TimeZone *time.Location
	// NeedsLine says that a column holds the --each line.
	NeedsLine bool
	// MayAggregate says that a query keeps state in the checkpoint. Its columns decide whether as an aggregate.
	MayAggregate bool
	// Endless says that only a signal ends a run.
	Endless bool
	// Unused lists the --param names that nothing refers to.
	Unused []string

	// formats has an entry for each input.
	formats []*formatPlan
	tables  lookupTables
	closers closers
	// checkpoint is nil unless the file names one.
	checkpoint *location
	// checkColumns is nil in a probe.
	checkColumns func() error
	// definitions has those of the sources, and folders the locations of the file sinks.
	definitions []sourceDefinition
	folders     []location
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

// LooksLikeJob tells a job from the files that may share its folder, such as
// schemas, connections and a test's results. YAML that cannot be read counts as one.
func LooksLikeJob(path string) bool {
	text, err := document.ReadFile(path)
	var root *document.Node
	if err == nil {
		root, err = document.Parse(path, text)
	}
	isJSON := strings.EqualFold(filepath.Ext(path), ".json")
	if err != nil {
		return !isJSON || strings.Contains(text, `"sources"`) && !strings.Contains(text, `"weirSample"`)
	}
	return hasKey(root, "sources") && !hasKey(root, "weirSample") || hasKey(root, "sinks") && !isJSON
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
	l, err := f.load(o)
	if err != nil {
		return nil, err
	}
	return l.job, nil
}

func (f *File) load(o Options) (*loader, error) {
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
	return l, nil
}

func (f *File) decode(o Options) (*loader, error) {
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	if o.Console == nil {
		o.Console = os.Stdout
	}
	r := &reader{read: f.read}
	r.Expander = &params.Expander{Set: o.Params, ReadFile: f.read}
	root := f.root
	if o.testing {
		r.Expander.ReadFile = unreadSecret
	} else if o.Offline {
		editor := offlineEditor{o.Params, o.Logger, f.read}
		root, r.Expander.ReadFile = editor.job(root), editor.readSecret
	}
	l := &loader{file: f, job: &Job{}}
	r.Decode(root, "the job", &l.spec)
	l.job.TimeZone = l.spec.TimeZone.location
	l.env = &env{reader: r, Options: o, zone: l.job.TimeZone, closers: &l.job.closers}
	l.routes = routes{reader: r, spec: &l.spec}
	l.routes.loadQueries()
	l.connections = &connections{env: l.env, own: &l.spec.Connections}
	return l, l.connections.list()
}

// Close releases the sources, sinks and databases, last made first.
func (j *Job) Close() error {
	return j.closers.close()
}

// HasCheckpointOutside reports whether the file names a checkpoint that is not
// in the folder, whose path is absolute.
func (j *Job) HasCheckpointOutside(folder string) bool {
	if j.checkpoint == nil {
		return false
	}
	inside, err := filepath.Rel(folder, j.checkpoint.path)
	return err != nil || !filepath.IsLocal(inside)
}

// closers release what a job has opened.
type closers []func() error

func (c *closers) add(closer func() error) { *c = append(*c, closer) }

func (c *closers) close() error {
	var errs []error
	for _, closer := range slices.Backward(*c) {
		errs = append(errs, closer())
	}
	*c = nil
	return errors.Join(errs...)
}
