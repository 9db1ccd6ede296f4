package job

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/detect"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
)

// Probe builds only what it takes to look at a job's records, so the file needs
// no format, schema or sink yet. The caller closes the job, which cannot run.
// The error is a [document.Problems].
func (f *File) Probe(o Options) (*Job, []detect.Input, error) {
	l, err := f.sourcesOnly().decode(o)
	if err != nil {
		return nil, nil, err
	}
	l.job.Query = engine.Query{Name: l.name(), Trigger: l.spec.Trigger.Trigger, Workers: 1, MemoryLimit: int64(l.spec.MemoryLimit)}
	if len(l.spec.Sources) == 0 {
		l.Errorf(&l.spec.Sources, "the list is empty; a job needs a source")
	}
	var inputs []detect.Input
	c := l.sourceContext()
	for i := range l.spec.Sources {
		in := probe(c, &l.spec.Sources[i])
		in.Open = f.trials(i, o)
		inputs = append(inputs, in)
	}
	if err := l.Err(); err != nil {
		// Nothing has been connected, so closing has nothing to report.
		_ = l.job.Close()
		return nil, nil, err
	}
	return l.job, inputs, nil
}

func probe(c *sourceContext, s *sourceSpec) detect.Input {
	in := detect.Input{
		ID: cmp.Or(s.ID, engine.DefaultInputID), Pattern: s.SubscribePattern != "", Subject: s.Subject, MessageType: s.MessageType,
		JSON:      withSpellings(s, json.Config{TimeZone: c.zone, Logger: c.Logger}, false),
		Encodings: s.encodings(), Encoding: s.Encoding,
	}
	in.Registry, _ = formatBuilder{c.env}.registry(s)
	in.Source = c.kindOf(s).probe(s)
	return in
}

// sourcesOnly is the file without the keys that are still to be written, or that
// say what becomes of rows. Their mistakes and parameters then do not matter.
func (f *File) sourcesOnly() *File {
	root := without(f.root, "sinks", "deadLetter", "transforms", "tables", "preActions", "postActions", "checkpoint", "stopWhen")
	for i, p := range root.Pairs {
		if keys.Fold(p.Key) == "sources" {
			list := *p.Value
			list.Items = nil
			for _, s := range p.Value.Items {
				list.Items = append(list.Items, without(s, "format", "schema", "schemaFile", "schemaFields", "keySchema", "keySchemaFile", "constants"))
			}
			root.Pairs[i].Value = &list
		}
	}
	root.Pairs = append(root.Pairs, document.Pair{Position: root.Position, Key: "sinks", Value: &document.Node{Kind: document.List}})
	return &File{path: f.path, root: root, read: f.read}
}

func without(n *document.Node, names ...string) *document.Node {
	rest := *n
	rest.Pairs = slices.DeleteFunc(slices.Clone(n.Pairs), func(p document.Pair) bool {
		return slices.ContainsFunc(names, func(name string) bool { return keys.Fold(name) == keys.Fold(p.Key) })
	})
	return &rest
}

// trials gives the [detect.Input.Open] of the source at that index. It builds
// a format as Load would, so that detect decodes with just what it prints.
func (f *File) trials(index int, o Options) func(context.Context, detect.Trial) (source.Format, error) {
	return func(ctx context.Context, t detect.Trial) (source.Format, error) {
		file, err := f.withTrial(index, t)
		if err != nil {
			return nil, err
		}
		l, err := file.decode(o)
		if err != nil {
			return nil, err
		}
		plan := formatBuilder{l.env}.format(&l.spec.Sources[0], openedSource{topics: topics{named: t.Topics}}, false)
		if err := l.Err(); err != nil {
			return nil, err
		}
		return plan.open(ctx)
	}
}

// withTrial is the file with one source, which has only the trial's keys.
func (f *File) withTrial(index int, t detect.Trial) (*File, error) {
	entry, err := document.Parse("the detected keys", t.Settings)
	if err != nil {
		return nil, err
	}
	file := f.sourcesOnly()
	for _, p := range file.root.Pairs {
		if keys.Fold(p.Key) != "sources" {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(p.Value.Items[index].Pairs), func(p document.Pair) bool {
			return !slices.ContainsFunc(t.Own, func(name string) bool { return keys.Fold(name) == keys.Fold(p.Key) })
		})
		entry.Pairs = append(entry.Pairs, own...)
		p.Value.Items = []*document.Node{entry}
	}
	return file, nil
}
