package job

import (
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine"
)

const (
	minMemoryLimit = 16 << 20
	maxWorkers     = 1024
	maxNameLength  = 128
)

// An env is what every part of a job is built with.
type env struct {
	*reader
	Options
	zone    *time.Location
	closers *closers
}

func (e *env) closeLater(c io.Closer) { e.closers.add(c.Close) }

// A loader builds one job. It reads the top-level keys itself, and gives each
// list of the file to the builder that owns it.
type loader struct {
	*env
	file *File
	spec jobSpec
	job  *Job

	routes      routes
	connections *connections
	locator     *locator
	sources     *sourceBuilder
	steps       *stepBuilder
	sinks       *sinkBuilder
	actions     *actionBuilder
}

func (l *loader) build() {
	spec, q := &l.spec, &l.job.Query
	*q = engine.Query{
		Name:        l.name(),
		Trigger:     spec.Trigger.Trigger,
		StopWhen:    l.stopWhen(),
		Workers:     l.workers(),
		MemoryLimit: int64(spec.MemoryLimit),
		Logger:      l.Logger,
	}
	if spec.MemoryLimit < minMemoryLimit {
		l.Errorf(&spec.MemoryLimit, "must be at least 16MiB; a number without a unit counts bytes")
	}
	l.job.Notes = spec.Notes
	l.job.Endless = !q.Trigger.Bounded() && q.StopWhen == engine.StopWhen{}

	l.buildSources()
	l.buildTables()
	l.buildSteps()
	l.buildSinks()
	l.actions = &actionBuilder{env: l.env, connections: l.connections, pre: &spec.PreActions, post: &spec.PostActions}
	q.Hook = l.actions.build()
	l.buildCheckpoint() // it knows what joins call their columns
	l.job.checkColumns = l.checkColumns
	_ = l.checkColumns() // a mistake is reported with the others
	l.checkFolders()
	l.hideSecrets()
	l.connections.checkUnused()
	l.job.Unused = slices.DeleteFunc(slices.Sorted(maps.Keys(l.Params.Flags)), l.Expander.Used)
}

func (l *loader) sourceContext() *sourceContext {
	q := &l.job.Query
	return &sourceContext{
		env: l.env, connections: l.connections, jobName: q.Name, trigger: &l.spec.Trigger,
		memory: q.MemoryLimit / 4 / int64(q.Workers), glance: l.routes.isGlance(), several: len(l.spec.Sources) > 1,
	}
}

func (l *loader) buildSources() {
	l.sources = &sourceBuilder{sourceContext: l.sourceContext(), routes: l.routes, specs: &l.spec.Sources}
	j := l.job
	j.Query.Inputs = l.sources.build()
	j.formats, j.definitions, j.NeedsLine = l.sources.formats, l.sources.definitions, l.sources.needsLine()
	j.Query.Definition = definitionText(j.definitions)
}

func (l *loader) buildSteps() {
	l.steps = &stepBuilder{env: l.env, routes: l.routes, shared: &l.spec.Transforms, sinks: &l.spec.Sinks, tables: l.job.tables}
	transforms, definition := l.steps.build()
	l.job.Query.Transforms = transforms
	l.job.Query.Definition += definition
}

func (l *loader) buildSinks() {
	q := &l.job.Query
	l.sinks = &sinkBuilder{env: l.env, connections: l.connections, routes: l.routes, specs: &l.spec.Sinks, letters: &l.spec.DeadLetter}
	// Uploads wait in an eighth of the budget, beside the writers' half and the readers' quarter.
	uploadBuffer := q.MemoryLimit / 8 / int64(max(1, len(l.sinks.places())))
	l.locator = &locator{reader: l.reader, connections: l.connections, uploadBuffer: uploadBuffer}
	l.sinks.locator = l.locator
	q.Sinks = l.sinks.build()
	q.DeadLetter = l.sinks.buildDeadLetter(q.Sinks)
	l.job.folders = l.sinks.folders
}

// hideSecrets keeps secrets out of the messages that may repeat a value: the
// errors of databases, and the reasons for which transforms fail on a row.
func (l *loader) hideSecrets() {
	inRows := l.sources.secrets()
	inCalls, arguments := l.actions.secrets()
	for _, database := range allOpened[*databaseConnection](l.connections) {
		database.hide(slices.Concat(inRows, inCalls), arguments)
	}
	if q := &l.job.Query; q.Transforms != nil && len(inRows) > 0 {
		q.Transforms = discreetSteps{q.Transforms, inRows}
	}
}

func (l *loader) name() string {
	base := filepath.Base(l.file.path)
	name := cmp.Or(l.spec.Name, strings.TrimSuffix(base, filepath.Ext(base)), base)
	l.checkName(&l.spec.Name, name)
	return name
}

func (l *loader) workers() int {
	if l.spec.Workers > maxWorkers {
		l.Errorf(&l.spec.Workers, "is above the limit of %d", maxWorkers)
	}
	if l.spec.Workers > 0 {
		return l.spec.Workers
	}
	return runtime.GOMAXPROCS(0)
}

func (l *loader) stopWhen() engine.StopWhen {
	s := &l.spec.StopWhen
	return engine.StopWhen{
		Records: max(s.Records, 0), Drained: l.Given(&s.Records) && s.Records == 0,
		Idle: s.Idle, LagBelow: s.LagBelow, ThroughputBelow: s.ThroughputBelow, After: s.After,
	}
}
