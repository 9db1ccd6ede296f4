package transform

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

// WithSinks implements flow.Transforms.
func (t transforms) WithSinks(sinks []flow.Sink) flow.Transforms {
	t.Routes = append(slices.Clone(t.Routes), make([]Route, max(0, len(sinks)-len(t.Routes)))...)
	for i, s := range sinks {
		t.Routes[i].sinkName, t.Routes[i].sinkKey = s.Name, s.Key
	}
	return t
}

// upsertKey names the columns that the route's sink upserts by. It is empty if the sink only appends.
func (r Route) upsertKey() []string {
	if r.Upsert != nil {
		return r.Upsert.Key
	}
	return r.sinkKey
}

// upsertOrKey is the route's Upsert, or else as much of one as its sink has told.
func (r Route) upsertOrKey() *Upsert {
	if r.Upsert != nil {
		return r.Upsert
	}
	return &Upsert{Key: r.upsertKey()}
}

// mode gives the route's output mode, or its default.
func (r Route) mode() sink.OutputMode {
	switch {
	case r.OutputMode != "":
		return r.OutputMode
	case len(r.upsertKey()) > 0:
		return sink.Update
	}
	return sink.Append
}
