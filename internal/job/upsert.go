package job

import (
	"errors"
	"strings"

	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/internal/spark/expr/syntax"
)

// upsertKeys are those of a kind of sink that can keep one row for each key.
type upsertKeys struct {
	mode, deleteWhen *string
	key              []string
	sequenceBy       string
	// mapping gives the column of each field, if the sink renames them.
	mapping keys.Map[string]
}

// isOn reports whether the kind has such keys, and they ask for an upsert.
func (k *upsertKeys) isOn() bool { return k != nil && *k.mode == "upsert" }

// A changeFeed tells a sink what change data among its rows asks of it.
type changeFeed struct {
	// deleteField names the column that is true for a delete, if there is one.
	deleteField string
	// enveloped says that some rows come from change events.
	enveloped bool
	// omit lists the columns that only steer an upsert, and stay out of its table.
	omit []string
}

func (r routes) changeFeed(s *sinkSpec) changeFeed {
	feed := changeFeed{enveloped: r.feeds(s, func(s *sourceSpec) bool { return s.Envelope != "" })}
	if !s.traits(r.reader).upsert.isOn() {
		return feed
	}
	if r.deletes(s) {
		feed.deleteField = DeleteColumn
	}
	if r.feeds(s, (*sourceSpec).hasDeletes) {
		feed.omit = []string{opColumn}
	}
	if r.feeds(s, func(s *sourceSpec) bool { return s.OnTombstone == "delete" }) {
		feed.omit = append(feed.omit, "kafka_key")
	}
	return feed
}

// upsert tells the transforms of a sink's upsert, and is nil for any other sink.
func (r routes) upsert(entry *sinkSpec) *transform.Upsert {
	s := entry.traits(r.reader).upsert
	if !s.isOn() {
		return nil
	}
	// The sink's keys name columns, or else fields.
	fieldOf := func(name string) string {
		for _, m := range s.mapping {
			if strings.EqualFold(m.Value, name) {
				return m.Name
			}
		}
		return name
	}
	u := &transform.Upsert{SequenceBy: fieldOf(s.sequenceBy)}
	for _, name := range s.key {
		u.Key = append(u.Key, fieldOf(name))
	}
	for _, m := range s.mapping {
		u.Fields = append(u.Fields, m.Name)
	}
	if r.deletes(entry) {
		u.DeleteField = DeleteColumn
	}
	return u
}

// deleteStep gives the step that computes a sink's deleteWhen.
func (c *stepContext) deleteStep(s *upsertKeys) transform.Step {
	text := defaultDeleteWhen
	if *s.deleteWhen != "" {
		text = c.expression(s.deleteWhen)
	}
	// The AND refuses any type but BOOLEAN. Ending in it keeps a mistake's position.
	if _, err := syntax.Parse(text); err == nil {
		text += "\nAND true"
	}
	return transform.Step{Derive: []transform.Column{{Name: DeleteColumn, Expr: text}}}
}

// reportDeleteWhen reports a mistake in the step of [stepContext.deleteStep].
func (b *stepBuilder) reportDeleteWhen(s *upsertKeys, err error) {
	mistake, _ := errors.AsType[*expr.Error](err)
	switch {
	case *s.deleteWhen != "" && mistake != nil && mistake.Line > strings.Count(*s.deleteWhen, "\n")+1:
		// The line and its AND are the step's own, and mean nothing to the user.
		b.Errorf(s.deleteWhen, "%s; write a comparison, such as op = 'd'", strings.TrimPrefix(mistake.Reason, "AND "))
	case *s.deleteWhen != "":
		b.Errorf(s.deleteWhen, "%v", err)
	default:
		b.Errorf(s.mode, "an upsert of change data deletes where %s; leave %s as it is, or set deleteWhen: %v", defaultDeleteWhen, opColumn, err)
	}
}
