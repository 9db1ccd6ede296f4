package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// opinionTimeout limits the wait for a broker whose answer is a second opinion.
const opinionTimeout = 3 * time.Second

// Layout returns the last layout that the client loaded, which may be stale.
func (c *Client) Layout() Layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.layout
}

// Refresh makes one attempt to load the topics' layout from any broker.
func (c *Client) Refresh(ctx context.Context, topics []string) (Layout, error) {
	return c.refresh(ctx, topics, false)
}

func (c *Client) refresh(ctx context.Context, topics []string, everyBroker bool) (Layout, error) {
	answers, err := c.metadata(ctx, topics, everyBroker)
	if err != nil {
		return nil, err
	}
	layout := make(Layout, len(topics))
	for _, resp := range answers {
		if err := layout.absorb(resp); err != nil {
			return nil, err
		}
	}
	if !layout.Knows(topics) {
		return nil, Unsettledf("the metadata leaves out a topic that was asked for")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layout = layout
	return layout, nil
}

// Topics gives the number of partitions of every topic that is not internal.
// With everyBroker, a topic is listed if any broker knows it.
func (c *Client) Topics(ctx context.Context, everyBroker bool) (map[string]int, error) {
	topics := map[string]int{}
	err := c.Do(ctx, "list topics", func() error {
		answers, err := c.metadata(ctx, nil, everyBroker)
		for _, resp := range answers {
			for _, t := range resp.Topics {
				if t.Topic != nil && !t.IsInternal {
					topics[*t.Topic] = len(t.Partitions)
				}
			}
		}
		return err
	})
	return topics, err
}

// metadata asks one broker about the topics, or about all if there are none.
// With everyBroker it adds the answers of all brokers that it can reach.
func (c *Client) metadata(ctx context.Context, topics []string, everyBroker bool) ([]*kmsg.MetadataResponse, error) {
	first, err := c.anyMetadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	answers := []*kmsg.MetadataResponse{first}
	if !everyBroker || len(first.Brokers) == 1 {
		return answers, nil
	}
	patience, cancel := context.WithTimeout(ctx, opinionTimeout)
	defer cancel()
	opinions := make([]kmsg.Response, len(first.Brokers))
	Each(len(opinions), func(i int) {
		// A broker that is down has no opinion.
		opinions[i], _ = c.Ask(patience, first.Brokers[i].NodeID, metadataRequest(topics))
	})
	for _, opinion := range opinions {
		if resp, ok := opinion.(*kmsg.MetadataResponse); ok {
			answers = append(answers, resp)
		}
	}
	return answers, ctx.Err()
}

// anyMetadata fails only once it has tried every address, which franz-go
// takes in turn.
func (c *Client) anyMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	kc, err := c.open()
	if err != nil {
		return nil, err
	}
	var failure error
	for range len(c.dialer.Brokers) + len(kc.DiscoveredBrokers()) {
		resp, err := c.tryMetadata(ctx, topics)
		if err == nil {
			c.dialer.answered.Store(true)
			return resp, nil
		}
		if failure = Worse(failure, err); ctx.Err() != nil || Final(failure) != nil {
			break
		}
	}
	return nil, failure
}

func (c *Client) tryMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	if c.dialer.Retries == nil && !c.dialer.answered.Load() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startPatience)
		defer cancel()
	}
	answer, err := c.Request(ctx, metadataRequest(topics))
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer within %s", startPatience)
		}
		return nil, err
	}
	resp := answer.(*kmsg.MetadataResponse)
	if len(resp.Brokers) == 0 {
		return nil, Unsettledf("the broker knows of no cluster yet")
	}
	return resp, nil
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}
