package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/sample"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/job/params"
)

// testTopic is the topic of a text's records, if their source names none.
const testTopic = "test"

// standInURL, with a number, takes the place of each database's URL.
const standInURL = "postgres://test/connection"

var inStandIn = regexp.MustCompile(" in " + standInURL + `\d+`)

// hideStandIns keeps a job's mistakes from naming a database that its file does not.
func hideStandIns(err error) error {
	problems, _ := errors.AsType[document.Problems](err)
	for i, p := range problems {
		problems[i].Message = inStandIn.ReplaceAllString(p.Message, "")
	}
	return err
}

// A testEditor rewrites a job file for a test. It removes the keys that only say
// where records come from and rows go, so that their parameters need no values.
// The addresses that it puts in their place are never connected to.
type testEditor struct {
	file     *File
	expander *params.Expander

	// descriptions names the sinks as the file spells them, which is the same on every machine.
	descriptions []string
	// databases lists the connections that the sinks name.
	databases []string
}

func newTestEditor(f *File, o Options) *testEditor {
	return &testEditor{file: f, expander: &params.Expander{Set: o.Params, ReadFile: unreadSecret}}
}

// expand gives a scalar's value, and whether its parameters all have one.
func (e *testEditor) expand(n *document.Node) (string, bool) {
	parts, err := e.expander.Expand(n.Position, n.Text)
	return parts.String(), err == nil
}

// resolves reports whether all the parameters under a node have values.
func (e *testEditor) resolves(n *document.Node) bool {
	_, ok := e.expand(n)
	lacks := func(n *document.Node) bool { return !e.resolves(n) }
	return ok && !slices.ContainsFunc(n.Items, lacks) && !slices.ContainsFunc(n.Pairs, func(p document.Pair) bool {
		return lacks(p.Value) || lacks(scalar(p.Position, p.Key))
	})
}

func (e *testEditor) sourceIDs() (ids []string) {
	for _, s := range member(e.file.root, "sources").Items {
		ids = append(ids, e.sourceID(s))
	}
	return ids
}

func (e *testEditor) sourceID(s *document.Node) string {
	id, _ := e.expand(member(s, "id"))
	return cmp.Or(id, engine.DefaultInputID)
}

func (e *testEditor) edit(feeds map[string]testFeed) *File {
	root := without(e.file.root, "connections", "preActions", "postActions", "checkpoint", "checkpointConnection", "stopWhen", "trigger", "workers")
	root = edited(root, "name", e.asWritten)
	root = edited(root, "notes", e.asWritten)
	root = edited(root, "deadLetter", func(n *document.Node) *document.Node { return scalar(n.Position, "console") })
	root = edited(root, "sources", eachItem(func(s *document.Node) *document.Node { return e.source(s, feeds[e.sourceID(s)]) }))
	root = edited(root, "sinks", eachItem(e.sink))
	connections := mapping(root.Position)
	for i, name := range e.databases {
		url := scalar(root.Position, fmt.Sprint(standInURL, i))
		connections = with(connections, name, with(mapping(root.Position), "url", url))
	}
	return &File{path: e.file.path, root: with(root, "connections", connections), read: e.file.read}
}

// asWritten keeps a value whose parameters are not all set, with its references as text.
func (e *testEditor) asWritten(n *document.Node) *document.Node {
	if n.Kind != document.Scalar || e.resolves(n) {
		return n
	}
	return scalar(n.Position, strings.ReplaceAll(n.Text, "${", "$${"))
}

func (e *testEditor) source(s *document.Node, feed testFeed) *document.Node {
	if s.Kind != document.Mapping {
		return s
	}
	// These of Kafka's keys show in the rows, or name the subject.
	shown := []string{"subscribe", "subscribePattern", "patternMatch", "assign", "groupId", "groupIdPrefix"}
	s = withoutPairs(s, func(p document.Pair) bool { return keys.Field(&kafkaSpec{}, p.Key) != nil && !isOneOf(p.Key, shown...) })
	s = with(s, "brokers", scalar(s.Position, "test:9092"))
	s = edited(s, "groupId", e.asWritten)
	s = edited(s, "groupIdPrefix", e.asWritten)
	if slices.ContainsFunc(shown[:4], func(name string) bool { return !e.resolves(member(s, name)) }) {
		topic := testTopic
		if len(feed.part.Records) > 0 {
			topic = feed.part.Records[0].Partition.Topic
		}
		s = with(without(s, shown[:4]...), "subscribe", scalar(s.Position, topic))
	}
	s = edited(s, "schemaRegistry", func(n *document.Node) *document.Node {
		return with(with(mapping(n.Position), "url", scalar(n.Position, sample.RegistryURL)), "retryDelay", scalar(n.Position, "1ms"))
	})
	if feed.isText() {
		s = e.unwrapped(s, feed)
	}
	return s
}

// unwrapped removes what a producer puts around a text, which a file's lines lack.
func (e *testEditor) unwrapped(s *document.Node, feed testFeed) *document.Node {
	s = without(s, "valueCompression")
	if feed.file != nil && feed.file.Form == sample.Unicode {
		s = without(s, "encoding")
	}
	format, _ := e.expand(member(s, "format"))
	if isOneOf(format, "json") && hasKey(s, "schema", "schemaFile", "schemaFields") && (!hasKey(s, "keyFormat") || hasKey(s, "keySchema", "keySchemaFile")) {
		s = without(s, "schemaRegistry", "subject", "keySubject", "keyFramed", "framing")
	}
	return s
}

func (e *testEditor) sink(entry *document.Node) *document.Node {
	description := entry.Text
	for _, p := range entry.Pairs {
		if isOneOf(p.Key, "from", "transforms", "outputMode") {
			continue
		}
		description = strings.TrimSpace(p.Key + " " + cmp.Or(member(p.Value, "path").Text, member(p.Value, "table").Text))
		entry = edited(entry, p.Key, func(section *document.Node) *document.Node {
			section = edited(edited(section, "path", e.asWritten), "table", e.asWritten)
			if isOneOf(p.Key, "sql") {
				return edited(section, "connection", e.database)
			}
			return without(section, "connection")
		})
	}
	e.descriptions = append(e.descriptions, description)
	return entry
}

// database notes a connection that a sink names, and gives the name of its stand-in.
func (e *testEditor) database(n *document.Node) *document.Node {
	name := strings.ReplaceAll(n.Text, "$", "")
	if n.Kind != document.Scalar || name == "" {
		return n
	}
	if !slices.Contains(e.databases, name) {
		e.databases = append(e.databases, name)
	}
	return scalar(n.Position, name)
}
