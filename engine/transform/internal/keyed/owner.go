package keyed

import (
	"cmp"
	"slices"
)

// An Owner tells apart equal steps of different sinks, whatever their order.
// It is zero for one of the job's own steps. The metadata stores this JSON.
type Owner struct {
	// Sink is the sink's name, and Steps a hash of its steps.
	Sink  string `json:"sink"`
	Steps string `json:"steps"`
}

// name is the step's in messages.
func (s *stepMetadata) name() string { return s.Owner.qualify(s.ID) }

func (s *Spec) name() string { return s.Owner.qualify(cmp.Or(s.Title, s.ID)) }

func (o Owner) qualify(step string) string {
	if o.Sink == "" {
		return step
	}
	return step + " for " + o.Sink
}

// assign gives each step's stored state, or nil. Among those with its id, that is
// the one with its owner. Failing that it is one whose sink has had its steps
// edited, or else one whose sink has moved.
func (m *metadata) assign(specs []*Spec) []*stepMetadata {
	stored := make([]*stepMetadata, len(specs))
	for _, same := range []func(a, b Owner) bool{
		func(a, b Owner) bool { return a == b },
		func(a, b Owner) bool { return a.Sink == b.Sink && a.Steps != "" && b.Steps != "" },
		func(a, b Owner) bool { return a.Steps == b.Steps },
	} {
		for i, spec := range specs {
			for _, old := range m.Steps {
				if stored[i] == nil && old.ID == spec.ID && same(old.Owner, spec.Owner) && !slices.Contains(stored, old) {
					stored[i] = old
				}
			}
		}
	}
	return stored
}
