package cluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/source"
)

// cutAtRewrites ends each span where its log stops being the one that was seen.
//
// An unclean election cuts a log and lets other records take the same offsets,
// so the log may be as long as before. Its new leader still knows where the old
// epoch ended. Only a partition whose epoch has changed costs a request.
func (c *Client) cutAtRewrites(ctx context.Context, was, now View) error {
	var elected []source.Partition
	for p, span := range was.Bounds {
		old, known := was.Layout.Leader(p)
		leader, _ := now.Layout.Leader(p)
		if found, ok := now.Bounds[p]; ok && known && found.TopicID == span.TopicID && 0 <= old.Epoch && old.Epoch < leader.Epoch {
			elected = append(elected, p)
		}
	}
	shares, err := now.Layout.shares(elected)
	if err != nil {
		return err
	}
	for _, s := range shares {
		resp, err := c.Ask(ctx, s.broker, epochRequest(was.Layout, now.Layout, s))
		if err != nil {
			return err
		}
		if err := cutSpans(resp.(*kmsg.OffsetForLeaderEpochResponse), was.Bounds, now.Bounds); err != nil {
			return err
		}
	}
	return nil
}

func epochRequest(was, now Layout, s share) *kmsg.OffsetForLeaderEpochRequest {
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	for topic, partitions := range byTopic(s.partitions) {
		rt := kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic}
		for _, i := range partitions {
			rt.Partitions = append(rt.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: i, LeaderEpoch: was[topic].Leaders[i].Epoch, CurrentLeaderEpoch: now[topic].Leaders[i].Epoch,
			})
		}
		req.Topics = append(req.Topics, rt)
	}
	return req
}

func cutSpans(resp *kmsg.OffsetForLeaderEpochResponse, was, now source.Bounds) error {
	for _, t := range resp.Topics {
		for _, rp := range t.Partitions {
			p := source.Partition{Topic: t.Topic, Index: rp.Partition}
			// A broker that will not say leaves the span as it is.
			if err := kerr.ErrorForCode(rp.ErrorCode); kerr.IsRetriable(err) {
				return fmt.Errorf("%s: %w", p, err)
			} else if span, ok := now[p]; ok && err == nil && 0 <= rp.EndOffset && rp.EndOffset < was[p].Latest {
				span.Latest = max(span.Earliest, min(span.Latest, rp.EndOffset))
				now[p] = span
			}
		}
	}
	return nil
}
