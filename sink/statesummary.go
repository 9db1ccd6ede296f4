package sink

// A StateSummary describes the state of a job with an aggregate or a left join
// after a batch. A sink only stores it. With it the engine can rebuild lost state,
// and tell whether the result is whole. It is never changed once shared.
type StateSummary struct {
	// Records counts, by source, those that the state has taken. Only totals need it.
	Records map[string]int64 `json:"records,omitempty"`
	// Watermarks has each step's in microseconds, by a hash of the step.
	Watermarks map[string]int64 `json:"watermarks,omitempty"`
}
