package transform

import (
	"slices"

	"github.com/weir/weir/engine/transform/internal/temporal"
)

// Joins tells an audit that rows and records need not correspond.
func (p *plan) Joins() bool {
	return slices.ContainsFunc(p.specs, func(s *temporal.Spec) bool { return s.Join != nil })
}
