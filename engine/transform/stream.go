package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/rows/reshape"
)

// A stream is the rows of one input, or of joined or merged ones, while the steps
// are compiled. Streams stay apart until a step merges them, so each keeps its own columns.
type stream struct {
	// inputs are those that it is made from, and leads those whose records its rows belong to.
	inputs, leads []int
	schema        *arrow.Schema
	// tail is where the next step goes.
	tail *chain
	// joins are the earlier steps that may pass a row on in a later batch than its own.
	joins []*keyed.Spec
	// times has an entry for each column, up to the last that carries event time.
	// watermarked says that one has done so, even if it is gone.
	times       []*eventTime
	watermarked bool
	// aggregated says that the rows come from an aggregate, and so from no record.
	aggregated bool
	// lineage is nil in a job without change data.
	lineage *lineage
}

// add appends an op, after which the stream has that schema.
func (s *stream) add(o op, schema *arrow.Schema) {
	s.times = s.timesAfter(o, schema)
	if s.lineage != nil {
		o = s.lineage.adapt(o, s.schema, schema)
	}
	s.tail.ops, s.schema = append(s.tail.ops, o), schema
}

// at returns a copy of the stream that goes on in another chain.
func (s *stream) at(tail *chain) *stream {
	own := *s
	own.tail, own.times = tail, slices.Clone(s.times)
	return &own
}

// fork returns a second stream with the same rows. Later steps of either leave
// the other as it is, and one that leads nowhere drops its rows.
func (s *stream) fork() *stream {
	first, second := &chain{sink: s.tail.sink}, &chain{sink: s.tail.sink}
	s.tail.next, s.tail = []*chain{first, second}, first
	other := s.at(second)
	other.lineage = s.lineage.clone()
	return other
}

// A wiring lays the streams into the plan's chains: it merges them, and leads them
// into and out of any step with state.
type wiring struct {
	binder
	*plan
	inputs []flow.Input
	params map[string]string
	// recipe is that of the steps so far on the way to the sink in hand.
	recipe recipe
	// timed has the streams of the watermark steps so far.
	timed []*timedStream
}

func (c *wiring) name(s *stream) string { return c.inputs[s.inputs[0]].ID }

// pick returns the streams that hold the inputs with the ids, or nil after a mistake.
func (c *wiring) pick(key string, ids []string, streams []*stream) (picked []*stream) {
	if len(ids) == 0 {
		return streams
	}
	var known []string
	for _, s := range streams {
		for _, i := range s.inputs {
			known = union(known, []string{c.inputs[i].ID})
		}
	}
	for i, id := range ids {
		if !slices.Contains(known, id) {
			c.report(key, i, fmt.Errorf("there is no source %q here; choose from %s", id, strings.Join(known, ", ")))
			return nil
		}
	}
	for _, s := range streams {
		if slices.ContainsFunc(s.inputs, func(i int) bool { return slices.Contains(ids, c.inputs[i].ID) }) {
			picked = append(picked, s)
		}
	}
	return picked
}

// unite gives the streams the columns of them all, matched by name. It reports
// whether they fit each other.
func (c *wiring) unite(key string, streams []*stream) bool {
	schema := streams[0].schema
	for _, s := range streams[1:] {
		var err error
		if schema, err = reshape.Union(schema, s.schema); err != nil {
			owner := map[bool]string{true: "sink", false: "step"}[c.step < 0]
			c.refuse(true, key, "source %s does not fit the sources before it: %w; give them the same type and spelling, "+
				"or give the %s a from", c.name(s), err, owner)
			return false
		}
	}
	for _, s := range streams {
		if !s.schema.Equal(schema) {
			s.add(fit{schema}, schema)
		}
	}
	return true
}

// merge returns one stream with the rows of several, which end there. Columns
// match by name. It is nil after a mistake, which is reported at the key.
func (c *wiring) merge(key string, streams []*stream) *stream {
	if len(streams) == 1 {
		return streams[0]
	}
	if slices.ContainsFunc(streams, func(s *stream) bool { return s.aggregated != streams[0].aggregated }) {
		c.refuse(true, key, "an aggregate's rows cannot be combined with rows that are not aggregated; give each its own sink")
		return nil
	}
	if !c.unite(key, streams) {
		return nil
	}
	merged := &stream{schema: streams[0].schema, tail: &chain{sink: c.sink}, aggregated: streams[0].aggregated, times: mergeTimes(streams)}
	for _, s := range streams {
		merged.inputs, merged.leads, merged.joins = union(merged.inputs, s.inputs), union(merged.leads, s.leads), union(merged.joins, s.joins)
		merged.watermarked = merged.watermarked || s.watermarked
		s.tail.next = []*chain{merged.tail}
	}
	c.mergeLineages(streams, merged)
	return merged
}

// union returns a new list with the entries of both, each once.
func union[T comparable](first, second []T) []T {
	all := slices.Clone(first)
	for _, entry := range second {
		if !slices.Contains(all, entry) {
			all = append(all, entry)
		}
	}
	return all
}
