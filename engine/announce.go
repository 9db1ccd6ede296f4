package engine

// announce tells [Query.OnPlan] of a step.
func (j *job) announce(s step, due bool) {
	if j.OnPlan != nil {
		j.OnPlan(Plan{BatchID: s.to.BatchID, Due: due, Ranges: j.describeRanges(s), Gaps: s.gaps})
	}
}
