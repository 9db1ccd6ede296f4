package engine

import (
	"time"

	"github.com/weir/weir/internal/flow"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// An outlook is logged with each batch of a job that has state. It holds what
// decides the batch's rows and is not in the records, so that a replay gives
// the same. The checkpoint versions this JSON.
type outlook struct {
	// Watermark is the one that the batch starts with.
	Watermark time.Time `json:"watermark,omitzero"`
	// Backlog lists, by source and topic, the partitions with more to read.
	Backlog map[string]map[string][]int32 `json:"backlog,omitempty"`
	Final   bool                          `json:"final,omitempty"`
}

// lookAhead describes what is left to read after a state. It gives nil for a
// job without a memory.
func (j *job) lookAhead(views []view, to *state) *outlook {
	if j.memory == nil {
		return nil
	}
	o := &outlook{Watermark: j.memory.stamp.Watermark, Backlog: map[string]map[string][]int32{}}
	if views == nil {
		return o
	}
	for _, k := range sortedKeys(to) {
		i, in := j.input(k.Source)
		if in == nil || !j.pipeline.Stateful(i) {
			continue
		}
		_, exists := views[i].bounds[k.Partition]
		if end, wanted := views[i].end(k.Partition); exists && wanted && to.Positions[k].Offset < end {
			if o.Backlog[k.Source] == nil {
				o.Backlog[k.Source] = map[string][]int32{}
			}
			topics := o.Backlog[k.Source]
			topics[k.Partition.Topic] = append(topics[k.Partition.Topic], k.Partition.Index)
		}
	}
	o.Final = j.Trigger.kind == batchTrigger && len(o.Backlog) == 0
	return o
}

// unpack takes nil for a batch that was planned without state.
func (o *outlook) unpack() (out flow.Outlook) {
	if o == nil {
		return out
	}
	for id, topics := range o.Backlog {
		for topic, indexes := range topics {
			for _, index := range indexes {
				out.Backlog = append(out.Backlog, sink.Key{Source: id, Partition: source.Partition{Topic: topic, Index: index}})
			}
		}
	}
	out.Final = o.Final
	return out
}
