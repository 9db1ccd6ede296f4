package transform

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

// WithKeys implements flow.Transforms.
func (t transforms) WithKeys(keys [][]string) flow.Transforms {
	t.Routes = append(slices.Clone(t.Routes), make([]Route, max(0, len(keys)-len(t.Routes)))...)
	for i, key := range keys {
		t.Routes[i].sinkKey = key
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
