package keyed

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/ddl"
)

// Lacks returns an error for the first aggregate to which the metadata gives no
// totals of the rows that it takes now, or else for a join whose stored rows lack a column.
func Lacks(text json.RawMessage, specs []*Spec) error {
	m, err := parseMetadata(text)
	if err != nil {
		return err
	}
	stored := m.assign(specs)
	for i, old := range stored {
		spec := specs[i]
		if _, isAggregate := spec.Operator.(*Aggregate); !isAggregate {
			continue
		}
		if old == nil {
			return fmt.Errorf("the %s is new or has been edited", spec.name())
		}
		if err := spec.Operator.reads(spec, old); err != nil {
			return fmt.Errorf("in the %s, %w", spec.name(), err)
		}
		if old.Recipe != spec.Recipe {
			return fmt.Errorf("an edit may have changed the rows that reach the %s", spec.name())
		}
	}
	for i, old := range stored {
		if column := old.lackedColumn(specs[i]); column != "" {
			return fmt.Errorf("rows of the %s were %w %s, which the query now needs", old.name(), flow.ErrNotStored, column)
		}
	}
	return nil
}

// lackedColumn names one that an edit has added to a query's join, and that stored
// rows lack. One that comes without an edit is new in its source, and rightly null
// in older rows. s may be nil.
func (s *stepMetadata) lackedColumn(spec *Spec) string {
	if s == nil || s.Query == spec.Query {
		return ""
	}
	for side, taken := range s.Takes {
		for _, f := range s.Forms[side] {
			schema, err := ddl.Parse(f.Columns)
			if err != nil {
				continue // [Fits] reports it
			}
			known := slices.Concat(taken, ddl.Names(schema))
			for _, name := range ddl.Names(spec.Inputs[side].Schema) {
				if !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(name, other) }) {
					return name
				}
			}
		}
	}
	return ""
}

// drop has the commit free the spaces of steps that are given up.
func (a *Attempt) drop(steps ...*stepMetadata) {
	for _, gone := range steps {
		for kind := 0; kind < spaces && a.changes != nil; kind++ {
			a.changes.Drop(gone.space(kind))
		}
	}
}

// beginRebuild leaves in the metadata the steps that the attempt starts from.
// It returns those that a rebuild goes on beside.
func (a *Attempt) beginRebuild() (own []*stepMetadata) {
	m, aside := a.meta, a.meta.Aside
	m.Aside = nil
	if a.Rebuild != nil {
		own, m.Steps = m.Steps, nil
		if a.Rebuild.Resume {
			m.Steps, aside = aside, nil
		}
	}
	a.drop(aside...)
	return own
}

// endRebuild chooses between each step's own state and the rebuilt one.
func (a *Attempt) endRebuild() {
	m := a.meta
	if a.Rebuild == nil {
		return
	}
	if a.Rebuild.Keep == flow.KeepAll {
		m.Aside, m.Steps = m.Steps, a.own
		return
	}
	var specs []*Spec
	for _, e := range a.order {
		specs = append(specs, e.spec)
	}
	for i, old := range (&metadata{Steps: a.own}).assign(specs) {
		spec := specs[i]
		if old == nil || a.Rebuild.Keep == flow.KeepNone || spec.Operator.reads(spec, old) != nil {
			continue
		}
		// State that an earlier release stored has no recipe.
		unedited := (old.Recipe == spec.Recipe || old.Recipe == "") && old.lackedColumn(spec) == ""
		if a.Rebuild.Keep == flow.KeepUsable || unedited {
			a.drop(m.Steps[i])
			old.assignTo(spec)
			m.Steps[i] = old
		}
	}
	a.drop(slices.DeleteFunc(a.own, func(old *stepMetadata) bool { return slices.Contains(m.Steps, old) })...)
}

// watermarkKey is empty for a step whose watermark is not its own.
func (s *Spec) watermarkKey() string {
	if s.Timeless || len(s.Follows) > 0 {
		return ""
	}
	return fmt.Sprintf("%08x", uint32(xxh3.HashString(s.Owner.Sink+"\n"+s.ID)))
}

// watermarks gives [flow.Result.Watermarks].
func (a *Attempt) watermarks() map[string]int64 {
	all := map[string]int64{}
	for _, e := range a.order {
		if key := e.spec.watermarkKey(); key != "" {
			all[key] = e.meta.Time
		}
	}
	return all
}
