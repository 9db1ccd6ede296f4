package kafka

import (
	"github.com/weir/weir/internal/lag"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka/internal/cluster"
)

func init() { lag.NewGauge = newGauge }

func newGauge(of source.Source) lag.Gauge {
	s, ok := of.(*Source)
	if !ok {
		return nil
	}
	return &cluster.Gauge{Client: s.dialer.NewClient(), Isolation: s.fetch.Isolation}
}
