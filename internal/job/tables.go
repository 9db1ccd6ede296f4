package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/backoff"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/spark/query"
	"github.com/weir/weir/internal/spark/schemaconv"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/parquet"
	"github.com/weir/weir/sink"
)

// tableKinds lists the kinds of lookup table, in the order of the reference.
var tableKinds = []tableKind{&sqlTable{}, &csvTable{}, &jsonTable{}, &parquetTable{}, &deltaTable{}}

// A tableKind is a struct with one key, which names the kind in an entry of
// tables and holds its section.
type tableKind interface {
	// build checks the keys, without I/O, and gives the function that opens the
	// table. That is called only if the keys have no mistake.
	build(c *tableContext) openTable
}

type openTable func(context.Context) (lookup.Table, error)

type tableSpec struct {
	Kind    keys.OneOf[tableKind, tableList]
	Refresh time.Duration `key:"refresh,unit" like:"ttl,refreshInterval,cacheTtl,reload" doc:"How old the table may get before a batch reads it again; 0s is for every batch. By default it is read once a run."`
}

type tableList struct{}

func (tableList) Kinds() []tableKind { return tableKinds }

// A tableContext is what a kind builds one table with.
type tableContext struct {
	*env
	connections *connections
	table       *lookupTable
}

// files gives the place of a table in files, and describes the table by it.
func (c *tableContext) files(kind string, p place) parquet.Place {
	at := (&locator{reader: c.reader, connections: c.connections}).locate(p)
	if _, err := at.open(); err != nil && c.Sound(p.connection) {
		c.Errorf(p.path, "%v", err)
	}
	c.table.description, c.table.local = kind+" "+at.path, !storage.IsS3(at.path)
	return parquet.Place{Path: at.path, Storage: &at.config, Finished: c.testing}
}

// schema gives the text of a table's schema key, whose columns the job then knows without I/O.
func (c *tableContext) schema(field *keys.JSON) string {
	if !c.Given(field) || !c.Sound(field) {
		return ""
	}
	columns, err := schemaconv.Parse(string(*field), nil)
	if err != nil {
		c.Errorf(field, "%v", err)
	}
	c.table.declared = columns.Schema
	return string(*field)
}

// A lookupTable is a table of a job. It implements lookup.Table, though without
// a schema until it is opened, unless the job file declares one.
type lookupTable struct {
	name, description string
	refresh           time.Duration
	// local says that opening it makes no connection.
	local    bool
	declared *arrow.Schema
	open     openTable
	opened   lookup.Table
}

func (t *lookupTable) String() string { return t.description }

func (t *lookupTable) Schema() *arrow.Schema {
	if t.opened == nil {
		return t.declared
	}
	return t.opened.Schema()
}

func (t *lookupTable) Read(ctx context.Context, columns []int, visit func(arrow.Record) error) error {
	if err := t.openOnce(ctx); err != nil {
		return err
	}
	return t.opened.Read(ctx, columns, visit)
}

func (t *lookupTable) openOnce(ctx context.Context) (err error) {
	if t.opened == nil {
		t.opened, err = t.open(ctx)
	}
	return err
}

// lookupTables owns the job's tables.
type lookupTables struct {
	all []*lookupTable
	// options says how long to wait for one, and where to say so.
	options Options
}

func (l *loader) buildTables() {
	l.job.tables.options = l.Options
	l.onlyWith(&l.spec.Tables, len(l.spec.Tables) == 0 || l.routes.hasSteps() || !l.Sound(&l.spec.Transforms, &l.spec.Sinks), "a query that joins them")
	taken := []string{query.Input}
	for _, s := range l.spec.Sources {
		taken = append(taken, s.ID)
	}
	for i := range l.spec.Tables {
		name, s := l.spec.Tables[i].Name, &l.spec.Tables[i].Value
		t := &lookupTable{name: name, refresh: s.Refresh}
		if slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }) {
			l.Errorf(s, "a query could not tell this table from the input, a source or a table of the same name; rename it")
			continue
		}
		if s.Refresh < 0 {
			l.Errorf(&s.Refresh, "must not be negative")
		}
		if l.Given(&s.Refresh) {
			t.refresh = max(s.Refresh, time.Nanosecond)
		}
		if l.exactlyOne(s, keys.Either(s.Kind.Names()), s.Kind.Fields()...) {
			if kind, found := s.Kind.Chosen(&l.Decoder); found {
				t.open = kind.build(&tableContext{l.env, l.connections, t})
			}
		}
		taken, l.job.tables.all = append(taken, name), append(l.job.tables.all, t)
	}
}

func (ts lookupTables) config() map[string]transform.Table {
	config := map[string]transform.Table{}
	for _, t := range ts.all {
		config[t.name] = transform.Table{Table: t, Refresh: t.refresh}
	}
	return config
}

// known reports whether all the tables' columns are.
func (ts lookupTables) known() bool {
	return !slices.ContainsFunc(ts.all, func(t *lookupTable) bool { return t.Schema() == nil })
}

// tablePatience is how long a run waits for a table's columns, as a batch does for its rows.
const tablePatience = 5 * time.Minute

var tableBackoff = backoff.Policy{First: 100 * time.Millisecond, Factor: 2, Max: 10 * time.Second}

// openAll outwaits the faults that may pass, unless somebody waits for the command's answer.
func (ts lookupTables) openAll(ctx context.Context) error {
	patient := !ts.options.Impatient && !ts.options.testing
	for _, t := range ts.all {
		began := time.Now()
		err := t.openOnce(ctx)
		for retry := 0; patient && errors.Is(err, sink.ErrTransient) && time.Since(began) < tablePatience; retry++ {
			ts.options.Logger.Warn("trying again", "table", t.name, "error", err.Error())
			if err = tableBackoff.Wait(ctx, retry); err == nil {
				err = t.openOnce(ctx)
			}
		}
		if err != nil {
			return fmt.Errorf("table %s (%s): %w", t.name, t, err)
		}
	}
	return nil
}

// OpenLocalTables is for a check that makes no connection. It learns the columns
// of the tables in files on this machine, and holds the steps against them.
func (j *Job) OpenLocalTables(ctx context.Context) error {
	for _, t := range j.tables.all {
		if !t.local || t.declared != nil {
			continue
		}
		if err := t.openOnce(ctx); err != nil {
			j.tables.options.Logger.Warn("this table cannot be read here, so the queries are not checked", "table", t.name, "error", err.Error())
		}
	}
	return j.checkColumns()
}

// A TableReport describes one of a job's lookup tables.
type TableReport struct {
	Name, Description string
	// Schema is nil while it is not known.
	Schema *arrow.Schema
}

// Tables lists the job's lookup tables.
func (j *Job) Tables() (reports []TableReport) {
	for _, t := range j.tables.all {
		reports = append(reports, TableReport{t.name, t.description, t.Schema()})
	}
	return reports
}
