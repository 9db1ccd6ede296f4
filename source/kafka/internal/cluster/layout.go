package cluster

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/source"
)

// A Layout holds the topics that were asked about; one that does not exist
// has no leaders. A Layout never changes once it is returned.
type Layout map[string]Topic

// A Topic is one topic's metadata.
type Topic struct {
	// UUID is zero, and ID empty, on brokers that have no topic ids.
	UUID [16]byte
	// ID is the UUID as Kafka's own tools print it.
	ID string
	// Leaders is indexed by partition.
	Leaders []Leader
}

// A Leader is the broker that serves a partition; Broker is -1 if none does.
type Leader struct{ Broker, Epoch int32 }

// Leader finds p's leader; ok is false if p does not exist.
func (l Layout) Leader(p source.Partition) (leader Leader, ok bool) {
	leaders := l[p.Topic].Leaders
	if p.Index < 0 || int(p.Index) >= len(leaders) {
		return Leader{}, false
	}
	return leaders[p.Index], true
}

// Knows reports whether every one of the topics was asked about.
func (l Layout) Knows(topics []string) bool {
	for _, name := range topics {
		if _, ok := l[name]; !ok {
			return false
		}
	}
	return true
}

// changed names one of the topics that m shows with another id or size.
func (l Layout) changed(m Layout, topics []string) (string, bool) {
	for _, name := range topics {
		if l[name].UUID != m[name].UUID || len(l[name].Leaders) != len(m[name].Leaders) {
			return name, true
		}
	}
	return "", false
}

// absorb adds what one broker says. Where brokers differ, the newer state is
// the one with the topic, with more partitions or with the higher epoch. Two
// ids cannot be ordered, so they are an error.
func (l Layout) absorb(resp *kmsg.MetadataResponse) error {
	for i := range resp.Topics {
		t := &resp.Topics[i]
		if t.Topic == nil {
			continue
		}
		name := *t.Topic
		topic := l[name]
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			l[name] = topic
			continue
		case err != nil:
			return fmt.Errorf("topic %s: %w", name, err)
		case len(t.Partitions) == 0:
			return Unsettledf("topic %s has no partitions yet", name)
		case topic.Leaders != nil && topic.UUID != t.TopicID:
			return Unsettledf("the brokers disagree about the id of topic %s", name)
		}
		if err := topic.absorb(t); err != nil {
			return err
		}
		l[name] = topic
	}
	return nil
}

func (t *Topic) absorb(from *kmsg.MetadataResponseTopic) error {
	if t.UUID = from.TopicID; t.UUID != [16]byte{} {
		t.ID = base64.RawURLEncoding.EncodeToString(t.UUID[:])
	}
	for len(t.Leaders) < len(from.Partitions) {
		t.Leaders = append(t.Leaders, Leader{Broker: -1, Epoch: -1})
	}
	for _, p := range from.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(from.Partitions) {
			return Unsettledf("the metadata of topic %s lacks some partitions", *from.Topic)
		}
		if p.LeaderEpoch >= t.Leaders[p.Partition].Epoch {
			t.Leaders[p.Partition] = Leader{Broker: p.Leader, Epoch: p.LeaderEpoch}
		}
	}
	return nil
}
