package transform

import (
	"fmt"
	"slices"

	"github.com/weir/weir/engine/flow"
)

// CheckDeletes implements flow.Transforms. With an [Upsert] on the sink's route
// the steps pass its deletes on, and Compile refuses those that cannot.
func (t transforms) CheckDeletes(sink int) error {
	var route Route
	if sink < len(t.Routes) {
		route = t.Routes[sink]
	}
	if route.Upsert != nil && route.Upsert.DeleteField != "" {
		return nil
	}
	for i, s := range slices.Concat(t.Steps, route.Steps) {
		kind := s.droppingKind()
		if kind == "" || !s.leadsTo(route) {
			continue
		}
		m := &flow.Mistake{Sink: flow.Shared, Step: i, Key: kind, Item: noItem}
		if i >= len(t.Steps) {
			m.Sink, m.Step = sink, i-len(t.Steps)
		}
		m.Err = fmt.Errorf("sink %d deletes rows, and would keep those whose changes this step drops; "+
			"give its transform.Route an Upsert with the sink's Key and DeleteField, and describe change data in transform.Config.Sources", sink+1)
		return m
	}
	return nil
}

// droppingKind gives the step's kind if it may pass on no row for a sound one.
func (s *Step) droppingKind() string {
	switch {
	case s.Filter != "":
		return "filter"
	case s.Explode != nil:
		return "explode"
	case s.Dedup != nil:
		return "dedup"
	case s.Join != nil:
		return "join"
	case s.Query != "":
		return queryKey
	}
	return ""
}

// leadsTo reports whether the step and the route take rows of the same input.
func (s *Step) leadsTo(r Route) bool {
	from := s.From
	if s.Join != nil {
		from = []string{s.Join.Left, s.Join.Right}
	}
	return len(from) == 0 || len(r.From) == 0 || slices.ContainsFunc(from, func(id string) bool { return slices.Contains(r.From, id) })
}
