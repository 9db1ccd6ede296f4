package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka/internal/cluster"
)

const (
	defaultHeartbeat = 3 * time.Second
	// franz-go takes no shorter session.
	minSessionTimeout = 100 * time.Millisecond
)

func (c *checker) member(d *cluster.Dialer, group string) *cluster.Member {
	session := cmp.Or(c.cfg.SessionTimeout, c.props.SessionTimeout, defaultSessionTimeout)
	m := &cluster.Member{
		Dialer: d, Group: group, Job: c.cfg.JobName, Session: session,
		Heartbeat: cmp.Or(c.cfg.HeartbeatInterval, c.props.HeartbeatInterval, min(defaultHeartbeat, session/3)),
	}
	switch key := c.keyOr(c.cfg.SessionTimeout, "sessionTimeout", "session.timeout.ms"); {
	case len(c.cfg.Assign) > 0:
		c.fail("groupMode", "balance lets the group choose each worker's partitions; use subscribe or subscribePattern in place of assign")
	case group == "":
		c.fail("groupMode", "balance needs a groupId")
	case session < minSessionTimeout:
		c.fail(key, "%s is less than %s; a number without a unit counts milliseconds", session, minSessionTimeout)
	case len(c.mistakes) == 0 && d.Validate() == nil:
		if err := m.Validate(); err != nil {
			c.fail(key, "%w", err)
		}
	}
	return m
}

// Balanced reports whether groupMode is balance.
func (s *Source) Balanced() bool { return s.member != nil }

// Claim returns the partitions that the consumer group gives this worker. The
// first call joins the group and waits for its answer, and Close leaves it.
func (s *Source) Claim(ctx context.Context, b source.Bounds) (own []source.Partition, release func(), err error) {
	if s.member == nil {
		return nil, nil, errors.New("only a source with groupMode balance claims partitions")
	}
	return s.member.Claim(ctx, b)
}

var _ source.Balancer = (*Source)(nil)
