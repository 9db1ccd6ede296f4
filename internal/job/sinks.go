package job

import (
	"slices"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// sinkKinds lists the kinds of sink, in the order of the reference.
var sinkKinds = []sinkKind{&parquetSink{}, &deltaSink{}, &sqlSink{}, &consoleSink{}}

// A sinkKind is a struct with one key, which names the kind in an entry of
// sinks and holds its section. Its methods are called only if that key is given.
type sinkKind interface {
	// traits says what the sink can do, from its keys alone. They may have mistakes.
	traits() sinkTraits
	// build checks the keys and makes the sink, without I/O. It returns nil after a mistake.
	// If the sink is a [sink.FieldChecker], it is shown its rows' columns.
	build(c *sinkContext) sink.Sink
}

// sinkTraits is what the rest of a job must know of a sink. The zero value is a
// sink that keeps its rows, appends, has no folder, and can be balanced.
type sinkTraits struct {
	// ephemeral says that the sink keeps neither rows nor positions.
	ephemeral bool
	// folder is where the sink keeps files, which must not mix with any others.
	folder *place
	// partitionBy is the key that names Hive-style partition columns.
	partitionBy *[]string
	// upsert is nil for a kind that only appends.
	upsert *upsertKeys
	// addsColumns says that the sink takes the columns that its sources gain.
	addsColumns bool
	// unbalanced says why the sink cannot have several writers, and is nil if it can.
	unbalanced *refusal
}

// A refusal is a reason, and the key that it is reported at.
type refusal struct {
	field  any
	reason string
}

type sinkSpec struct {
	Kind keys.OneOf[sinkKind, sinkList]

	From       []string   `key:"from" like:"source" doc:"The ids of the sources whose rows the sink gets; by default all. Not for deadLetter."`
	Transforms []stepSpec `key:"transforms" doc:"Steps for this sink alone, after the job's. Not for deadLetter."`
	OutputMode string     `key:"outputMode" enum:"append,update,complete" like:"output" doc:"Which of an aggregate's rows the sink gets with each batch: see [Output modes](output-modes.md). By default update for an upsert, else append. Not for deadLetter."`
}

type sinkList struct{}

func (sinkList) Kinds() []sinkKind { return sinkKinds }

// traits is zero for an entry that names no kind.
func (s *sinkSpec) traits(r *reader) sinkTraits {
	if kind, ok := s.Kind.Chosen(&r.Decoder); ok {
		return kind.traits()
	}
	return sinkTraits{}
}

// lastingKinds names the kinds of sink that keep positions.
func lastingKinds() (names []string) {
	for name, kind := range keys.Blanks(sinkKinds) {
		if !kind.traits().ephemeral {
			names = append(names, name)
		}
	}
	return names
}

var schemaChanges = map[string]sink.SchemaChange{
	"fail": sink.FailOnSchemaChange, "addColumns": sink.AddColumns, "ignore": sink.IgnoreSchemaChange,
}

// A sinkContext is what a kind builds one sink with.
type sinkContext struct {
	*env
	connections *connections
	changes     changeFeed
	// locate gives a place's location, and counts it among the job's folders.
	locate func(place) location
	// section is the kind's key.
	section any
}

// openFolder returns nil after a mistake.
func (c *sinkContext) openFolder(p place) storage.Store {
	store, err := c.locate(p).open()
	if err != nil {
		c.reportAll(c.section, err)
	}
	return store
}

// checked takes a constructor's results, and returns nil after reporting its error.
func (c *sinkContext) checked(built sink.Sink, err error) sink.Sink {
	if err != nil {
		c.reportAll(c.section, err)
		return nil
	}
	return built
}

// A sinkBuilder owns the sinks and the dead-letter sink.
type sinkBuilder struct {
	*env
	connections *connections
	locator     *locator
	routes      routes
	specs       *[]sinkSpec
	letters     **sinkSpec

	// folders has the locations that the sinks have opened.
	folders []location
}

func (b *sinkBuilder) build() (sinks []sink.Sink) {
	if len(*b.specs) == 0 {
		b.Errorf(b.specs, "the list is empty; a job needs a sink")
	}
	lines := map[string]int{}
	for i := range *b.specs {
		s := &(*b.specs)[i]
		built := b.sink(s)
		if built == nil {
			continue
		}
		b.closeLater(built)
		if line, taken := lines[built.String()]; taken {
			b.Errorf(s, "the sink of line %d writes to %s too; keep one", line, built)
		}
		lines[built.String()] = b.Origin(s).Line
		sinks = append(sinks, built)
	}
	return sinks
}

// buildDeadLetter returns nil if the job has none, or after a mistake.
func (b *sinkBuilder) buildDeadLetter(others []sink.Sink) sink.Sink {
	s := *b.letters
	if s == nil {
		return nil
	}
	for _, field := range b.given(&s.From, &s.Transforms, &s.OutputMode) {
		b.Errorf(field, "the dead-letter sink takes every dead letter as it is; remove this key")
	}
	b.onlyWith(b.letters, b.routes.makesDeadLetters(), "onBadRecord: deadLetter in a source, or a step with late rows to set aside")
	traits := s.traits(b.reader)
	if traits.upsert.isOn() {
		b.Errorf(traits.upsert.mode, "an upsert could replace one dead letter by another; remove this key")
	}
	built := b.sink(s)
	if built == nil {
		return nil
	}
	b.closeLater(built)
	if !traits.ephemeral && slices.ContainsFunc(others, func(o sink.Sink) bool { return o.String() == built.String() }) {
		b.Errorf(s, "a sink writes its rows to %s too; give the dead letters a place of their own", built)
	}
	return built
}

// sink returns nil after a mistake.
func (b *sinkBuilder) sink(s *sinkSpec) sink.Sink {
	if !b.exactlyOne(s, keys.Either(s.Kind.Names()), s.Kind.Fields()...) {
		return nil
	}
	kind, _ := s.Kind.Chosen(&b.Decoder)
	if u := kind.traits().upsert; u != nil {
		b.onlyWith(u.deleteWhen, b.routes.deletes(s), "mode: upsert, in one of the job's sinks")
	}
	return kind.build(b.context(s, kind))
}

func (b *sinkBuilder) context(s *sinkSpec, kind sinkKind) *sinkContext {
	locate := func(p place) location {
		at := b.locator.locate(p)
		b.folders = append(b.folders, at)
		return at
	}
	return &sinkContext{env: b.env, connections: b.connections, changes: b.routes.changeFeed(s), locate: locate, section: keys.Fields(kind)[0]}
}

// places lists the folders of the sinks that write files, but for faulty entries.
func (b *sinkBuilder) places() (places []ownedPlace) {
	add := func(s *sinkSpec, owner string) {
		if p := s.traits(b.reader).folder; p != nil && b.Sound(s) && b.Sound(s.Kind.Fields()...) {
			places = append(places, ownedPlace{*p, owner})
		}
	}
	for i := range *b.specs {
		add(&(*b.specs)[i], "the sink")
	}
	if s := *b.letters; s != nil {
		add(s, "the dead letters")
	}
	return places
}
