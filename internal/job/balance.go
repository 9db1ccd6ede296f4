package job

import (
	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/keys"
)

const balanceMode = "balance"

// checkBalance puts what the engine would refuse on the line of its key.
func (l *loader) checkBalance() {
	spec, q := &l.spec, &l.job.Query
	if l.Given(&spec.Checkpoint) {
		l.Errorf(&spec.Checkpoint, "with groupMode: balance the sinks hold the only positions; remove this key")
	}
	if q.Trigger.Bounded() {
		l.Errorf(&spec.Trigger, "groupMode: balance is for streams; give an interval, and stopWhen if the workers are to end")
	}
	if l.Given(&spec.StopWhen.Records) {
		l.Errorf(&spec.StopWhen.Records, "with groupMode: balance no worker knows the job's count; use idle, lagBelow or after")
	}
	if len(spec.Sinks) > 0 && l.routes.lastingSinks() == 0 {
		l.Errorf(&spec.Sinks, "groupMode: balance keeps the positions in the sinks; add a %s sink", keys.Either(lastingKinds()))
	}
	for _, step := range l.steps.stateful() {
		l.Errorf(step, "this step keeps state on one machine, which groupMode: balance cannot share; use groupMode: mirror")
	}
	for i := range spec.Sinks {
		if refusal := spec.Sinks[i].traits(l.reader).unbalanced; refusal != nil {
			l.Errorf(refusal.field, "%s", refusal.reason)
		}
	}
	if h, ok := q.Hook.(engine.BalancedHook); ok {
		if err := h.CheckBalance(); err != nil {
			l.reportAll(l.given(&spec.PreActions, &spec.PostActions)[0], err)
		}
	}
	l.sources.checkGroups()
}

// checkGroups keeps two sources from dividing one topic between them.
func (b *sourceBuilder) checkGroups() {
	lines := map[string]int{}
	for i, group := range b.groups {
		s := &(*b.specs)[i]
		switch {
		case group == nil || !b.Sound(&s.GroupMode):
		case s.GroupMode != balanceMode:
			b.Errorf(s, "another source has groupMode: balance, so this one needs it too")
		case lines[*group] != 0:
			b.Errorf(s, "the source of line %d has the group %s too; with groupMode: balance each needs its own groupId", lines[*group], *group)
		default:
			lines[*group] = b.Origin(s).Line
		}
	}
}
