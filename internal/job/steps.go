package job

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/sink"
)

// stepKinds lists the kinds of step, in the order of the reference.
var stepKinds = []stepKind{
	&filterStep{}, &deriveStep{}, &selectStep{}, &dropStep{}, &explodeStep{}, &watermarkStep{}, &dedupStep{}, &joinStep{},
	&queryStep{}, &queryFileStep{},
}

// A stepKind is a struct with one key, which names the kind in an entry of
// transforms. Its methods are called only if that key is given.
type stepKind interface {
	// traits says what the step needs, from its keys alone. They may have mistakes.
	traits() stepTraits
	// build checks the keys, and gives the step without its From.
	build(c *stepContext) transform.Step
}

// stepTraits is what the rest of a job must know of a step. The zero value is a
// step that looks at one row at a time.
type stepTraits struct {
	// stateful says that the step keeps state under the checkpoint, on one machine.
	stateful bool
	// deadLetters says that the step may need the dead-letter sink.
	deadLetters bool
	// joins is set if the rows of one source become part of another's.
	joins *joinedSources
	// aggregates says that its rows may be those of groups, and not of records.
	aggregates bool
	// reads, unless nil, has the ids of the only sources that it reads, in lower case.
	reads []string
}

type joinedSources struct{ left, right string }

type stepSpec struct {
	Kind keys.OneOf[stepKind, stepList]
	From []string `key:"from" like:"source" doc:"The ids of the sources whose rows the step takes; by default all."`
}

type stepList struct{}

func (stepList) Kinds() []stepKind { return stepKinds }

// traits is zero for an entry that names no kind.
func (s *stepSpec) traits(r *reader) stepTraits {
	if kind, ok := s.Kind.Chosen(&r.Decoder); ok {
		return kind.traits()
	}
	return stepTraits{}
}

// A stepBuilder owns the job's steps, and those of each sink.
type stepBuilder struct {
	*env
	routes routes
	shared *[]stepSpec
	sinks  *[]sinkSpec
	tables lookupTables
}

// build gives the transforms and their part of the job's definition. There are
// none after a mistake, or if the rows go to the sinks as they are.
func (b *stepBuilder) build() (_ flow.Transforms, definition string) {
	if !b.routes.hasSteps() {
		return nil, ""
	}
	c := &stepContext{env: b.env, lacksDeadLetter: b.routes.lacksDeadLetter(), params: map[string]string{}}
	config := transform.Config{Steps: c.steps(*b.shared), Sources: b.routes.changeSources(), TimeZone: b.zone, Params: c.params}
	config.Tables = b.tables.config()
	config.Dir = b.Origin(b.sinks).Resolve(".")
	for i := range *b.sinks {
		s := &(*b.sinks)[i]
		route := transform.Route{From: s.From, Steps: c.steps(s.Transforms), Upsert: b.routes.upsert(s)}
		route.OutputMode = sink.OutputMode(s.OutputMode)
		if b.routes.deletes(s) {
			route.Steps = append(route.Steps, c.deleteStep(s.traits(b.reader).upsert))
		}
		config.Routes = append(config.Routes, route)
	}
	built, err := transform.New(config)
	b.report(err)
	if err != nil || c.faults > 0 {
		return nil, ""
	}
	if b.Params.Line == nil {
		return built, built.String()
	}
	// Under --each any line may supply a parameter, and all lines are one job.
	config.Params = nil
	unbound, _ := transform.New(config)
	return built, unbound.String()
}

// stateful lists the steps that keep state, be they the job's or a sink's own.
func (b *stepBuilder) stateful() []*stepSpec {
	return slices.DeleteFunc(b.routes.steps(), func(s *stepSpec) bool { return !s.traits(b.reader).stateful })
}

// report reports each of the transforms' mistakes at its key.
func (b *stepBuilder) report(err error) {
	if err == nil {
		return
	}
	for _, cause := range causes(err) {
		if m, ok := errors.AsType[*flow.Mistake](cause); ok && m.Sink != flow.Shared && m.Step == len((*b.sinks)[m.Sink].Transforms) {
			b.reportDeleteWhen((*b.sinks)[m.Sink].traits(b.reader).upsert, m.Err)
		} else if ok {
			b.reportAtStep(m)
		} else {
			b.Errorf(b.sinks, "%v", cause)
		}
	}
}

func (b *stepBuilder) reportAtStep(m *flow.Mistake) {
	hint := b.routes.metadataHint(m.Err)
	if step, isStep := b.fieldOf(&flow.Mistake{Sink: m.Sink, Step: m.Step}).(*stepSpec); isStep && m.Key != "from" {
		if k, isQuery := step.query(b.reader); isQuery {
			k.report(b.reader, m.Err, hint)
			return
		}
	}
	b.Errorf(b.fieldOf(m), "%v%s", m.Err, hint)
}

func (b *stepBuilder) fieldOf(m *flow.Mistake) (field any) {
	steps := *b.shared
	if m.Sink != flow.Shared {
		field, steps = &(*b.sinks)[m.Sink], (*b.sinks)[m.Sink].Transforms
	}
	if m.Step >= 0 {
		field = &steps[m.Step]
	}
	for name := range strings.SplitSeq(m.Key, ".") {
		if section := keys.Section(field); section != nil {
			field = section
		}
		if name != "" {
			field = keys.Field(field, name)
		}
	}
	switch list := field.(type) {
	case *[]string:
		return b.entry(list, m.Item)
	case *keys.Map[string]:
		return &(*list)[max(0, m.Item)].Value
	}
	return field
}
