package fetch

import (
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka/internal/records"
)

const (
	// A round's responses take a quarter of the memory, within these limits:
	// two rounds are alive, and the window and the garbage need the rest.
	// Larger rounds are no faster.
	minRound, maxRound = 64 << 10, 2 << 20
	// firstGuess is what a range of unknown density is given for each offset.
	firstGuess = 256
	// minFetch is the least that a partition is asked for.
	minFetch = 4 << 10
	// maxDensities bounds the memory of a reader whose topics come and go.
	maxDensities = 100_000
)

// A density says how many bytes a log's offsets have lately taken.
type density struct {
	perOffset float64
	batch     int
}

// sizes decides how much to ask for. A broker knows nothing of a range's end
// and fills any limit, so a request should cover its range and little more.
type sizes struct {
	round, partition int
	seen             map[source.Partition]density
	// last stands in for partitions that have not been seen.
	last density
	// largest is the largest recent batch. A broker sends a response's first
	// batch whole, whatever the limits.
	largest int
}

func newSizes(o Options) sizes {
	s := sizes{
		round: int(min(max(o.Memory/4, minRound), maxRound)),
		seen:  map[source.Partition]density{},
		last:  density{perOffset: firstGuess, batch: 32 << 10},
	}
	if o.MaxBytes > 0 {
		s.round = min(s.round, o.MaxBytes)
	}
	if s.partition = s.round; o.MaxPartitionBytes > 0 {
		s.partition = min(s.round, o.MaxPartitionBytes)
	}
	return s
}

// brokers is how many responses a round has room for.
func (s *sizes) brokers() int { return max(1, s.round/max(s.largest, maxRound/4)) }

// limit allows for a batch that straddles each end of the range.
func (s *sizes) limit(c *cursor) int {
	d, ok := s.seen[c.Partition]
	if !ok {
		d = s.last
	}
	need := float64(c.Until-c.From)*d.perOffset*1.05 + 2*float64(d.batch)
	return int(min(max(need, float64(c.atLeast), minFetch), float64(s.partition)))
}

func (s *sizes) learn(p source.Partition, e records.Extent) {
	d := density{perOffset: float64(e.Bytes) / float64(e.Offsets), batch: e.Largest}
	// Estimates rise at once and fall slowly, since asking for too little
	// costs a round trip.
	if old, ok := s.seen[p]; ok {
		d = density{max(d.perOffset, (d.perOffset+old.perOffset)/2), max(d.batch, (d.batch+old.batch)/2)}
	} else if len(s.seen) >= maxDensities {
		clear(s.seen)
	}
	s.seen[p], s.last = d, d
	s.largest = max(e.Largest, s.largest-s.largest/64)
}
