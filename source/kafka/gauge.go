package kafka

import (
	"github.com/weir/weir/internal/lag"
	"github.com/weir/weir/source/kafka/internal/cluster"
)

// NewGauge is how the weir command measures lag beside a running job.
// Programs have no use for it.
func (s *Source) NewGauge() lag.Gauge {
	return &cluster.Gauge{Client: s.dialer.NewClient(), Isolation: s.fetch.Isolation}
}
