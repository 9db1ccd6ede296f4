package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/jobtest"
	"github.com/weir/weir/internal/cli/sample"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/source/decode/registry"
)

// A TestInput is a file of records, and the id of their source if it was named.
type TestInput struct {
	Source string
	File   *sample.File
	// Table is set in place of File if Source names a lookup table. It is the path of its stand-in.
	Table string
}

// An InputError says that a test's inputs do not fit the job's sources.
type InputError struct{ error }

func inputErrorf(format string, args ...any) error {
	return InputError{fmt.Errorf("--input: "+format, args...)}
}

// A testFeed is what a test gives one source. It has no file if it is given nothing.
type testFeed struct {
	file *sample.File
	// part is that of a saved sample.
	part sample.Part
}

// isText reports whether the records are lines, which are neither framed nor compressed.
func (f testFeed) isText() bool {
	return f.file == nil || f.file.Form == sample.Bytes || f.file.Form == sample.Unicode
}

// HasTable reports whether the file has a lookup table of that name, in any letter case.
func (f *File) HasTable(name string) bool {
	return slices.ContainsFunc(member(f.root, "tables").Pairs, func(p document.Pair) bool { return strings.EqualFold(p.Key, name) })
}

// Test runs the job's decoding and transforms on the inputs. It makes no
// connection, reads no secret and writes nothing that lasts.
func (f *File) Test(ctx context.Context, o Options, inputs []TestInput, now time.Time) (_ jobtest.Result, err error) {
	editor := newTestEditor(f, o)
	ids := editor.sourceIDs()
	feeds, err := assignInputs(ids, inputs)
	if err != nil {
		return jobtest.Result{}, err
	}
	o.Connections, o.testing = "", true
	o.RegistryTransport = func(id string, _ http.RoundTripper) http.RoundTripper { return feeds[id].part.Schemas.Replay() }
	edited, err := editor.withTables(editor.edit(feeds), inputs)
	if err != nil {
		return jobtest.Result{}, err
	}
	l, err := edited.load(o)
	if err != nil {
		return jobtest.Result{}, hideStandIns(err)
	}
	j := l.job
	defer func() { err = errors.Join(err, j.Close()) }()

	t := jobtest.Test{Descriptions: editor.descriptions, DeleteField: DeleteColumn, Zone: j.TimeZone, Now: now}
	for i := range j.Query.Inputs {
		in := &j.Query.Inputs[i]
		records, err := feeds[in.ID].source(j.formats[i], j.definitions)
		if err != nil {
			return jobtest.Result{}, err
		}
		if records.IsEmpty() {
			l.Logger.Warn("this source has no --input, or one without records", "source", in.ID)
		}
		in.Source = records
		t.Files = append(t.Files, records)
	}
	if err := j.FetchSchemas(ctx); errors.Is(err, registry.ErrNotFound) {
		return jobtest.Result{}, inputErrorf("%w; a test has only the schemas that weir detect --save has kept, so save a sample with this job", err)
	} else if err != nil {
		return jobtest.Result{}, err
	}
	t.Query = j.Query
	return t.Run(ctx)
}

// assignInputs gives the feed of each source that has one, by its id.
func assignInputs(ids []string, inputs []TestInput) (map[string]testFeed, error) {
	feeds := map[string]testFeed{}
	if len(ids) == 0 {
		return feeds, nil // loading says what is wrong with the job
	}
	for _, in := range inputs {
		if in.Table != "" {
			continue
		}
		found, err := in.feeds(ids)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			feed, given := found[id]
			if first, taken := feeds[id]; given && taken {
				return nil, inputErrorf("both %s and %s are for source %s; give it one file", first.file.Path, in.File.Path, id)
			}
			if given {
				feeds[id] = feed
			}
		}
	}
	return feeds, nil
}

func (in TestInput) feeds(ids []string) (map[string]testFeed, error) {
	id, parts := in.Source, in.File.Parts
	if id == "" && len(ids) == 1 {
		id = ids[0]
	}
	switch {
	case id != "" && !slices.Contains(ids, id):
		return nil, inputErrorf("the job has no source %q, only %s", id, strings.Join(ids, ", "))
	case id != "" && in.File.Form != sample.Saved:
		return map[string]testFeed{id: {file: in.File}}, nil
	case id != "" && len(parts) == 1:
		return map[string]testFeed{id: {in.File, parts[0]}}, nil
	}
	found := map[string]testFeed{}
	for _, part := range parts {
		if part.ID == id || id == "" && slices.Contains(ids, part.ID) {
			found[part.ID] = testFeed{in.File, part}
		}
	}
	switch {
	case len(found) > 0:
		return found, nil
	case id != "":
		return nil, inputErrorf("the sample %s has nothing of source %s; save it again with this job", in.File.Path, id)
	}
	return nil, inputErrorf("the job has the sources %s; say whose records these are, as in --input %s=%s", strings.Join(ids, ", "), ids[0], in.File.Path)
}

// source serves the feed's records. Those of a text are in the source's first topic.
func (f testFeed) source(plan *formatPlan, definitions []sourceDefinition) (*sample.Source, error) {
	s, id := plan.spec, sourceID(plan.spec)
	switch {
	case f.file == nil:
		return sample.NewSource("no file", nil), nil
	case f.file.Form == sample.Saved:
		return sample.NewSource(f.file.Path, f.part.Records), nil
	case f.isText() && (s.Format == "avro" || s.Format == "protobuf" || !plan.isComplete() && s.SchemaRegistry != nil || plan.value != nil && s.SchemaRegistry != nil):
		return nil, inputErrorf("source %s reads binary records, which the lines of %s cannot hold; keep some real ones with weir detect --save FILE, and give that file",
			id, f.file.Path)
	}
	read := definitions[slices.IndexFunc(definitions, func(d sourceDefinition) bool { return d.ID == id })]
	topic := testTopic
	if names := slices.Concat(read.Subscribe, read.Assign); len(names) > 0 {
		topic, _, _ = strings.Cut(names[0], "/")
	}
	return f.file.Source(topic, plan.syntax()), nil
}

// syntax says where the source's records end in a text file.
func (p *formatPlan) syntax() sample.Syntax {
	switch p.spec.Format {
	case "json":
		return sample.JSON{}
	case "csv":
		return sample.Pieces(p.value.splitCSV)
	}
	return sample.Lines{}
}

func sourceID(s *sourceSpec) string { return cmp.Or(s.ID, engine.DefaultInputID) }
