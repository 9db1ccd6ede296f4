package source

import "context"

// A Balancer is a [Source] that can share its partitions among the workers of a
// job. Exactly once never depends on it: the sinks refuse a second writer of a
// partition, so a claim that is wrong or stale only wastes work.
type Balancer interface {
	// Balanced reports whether the source is set to share its partitions.
	Balanced() bool

	// Claim returns this worker's partitions, and first makes it one of the
	// job's workers. b is the last answer of Bounds. The source gives none of
	// them to another worker until release is called, if that is soon enough.
	// A worker holds one claim at a time.
	Claim(ctx context.Context, b Bounds) (own []Partition, release func(), err error)
}
