package plan

import (
	"time"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// OutlookVersion names the present rules of time.
const OutlookVersion = 2

// An Outlook is logged with each batch of a job that has state. It holds what
// decides the batch's rows and is not in the records, so that a replay gives
// the same.
type Outlook struct {
	// Version names the rules of time that the batch follows. Version 1 left it out.
	Version int `json:"version,omitempty"`
	// Watermark is the one that the batch starts with.
	Watermark time.Time `json:"watermark,omitzero"`
	// Backlog lists, by source and topic, the partitions with more to read.
	Backlog map[string]map[string][]int32 `json:"backlog,omitempty"`
	// Surveyed says that any other partition has been read to its end, and so may be idle.
	Surveyed bool `json:"surveyed,omitempty"`
	// Final says that no record will follow.
	Final bool `json:"final,omitempty"`
	// HoldsRows says that rows may wait in a join or an aggregate after the batch.
	HoldsRows bool `json:"holdsRows,omitempty"`
}

// AddBacklog lists the partitions of an input that have more to read after the positions.
func (o *Outlook) AddBacklog(v View, after *Positions) {
	for _, k := range SortedKeys(after) {
		_, exists := v.Bounds[k.Partition]
		end, wanted := v.End(k.Partition)
		if k.Source != v.ID || !exists || !wanted || after.Positions[k].Offset >= end {
			continue
		}
		if o.Backlog == nil {
			o.Backlog = map[string]map[string][]int32{}
		}
		if o.Backlog[v.ID] == nil {
			o.Backlog[v.ID] = map[string][]int32{}
		}
		topics := o.Backlog[v.ID]
		topics[k.Partition.Topic] = append(topics[k.Partition.Topic], k.Partition.Index)
	}
}

// BacklogKeys lists the partitions in Backlog.
func (o *Outlook) BacklogKeys() (keys []sink.Key) {
	for id, topics := range o.Backlog {
		for topic, indexes := range topics {
			for _, index := range indexes {
				keys = append(keys, sink.Key{Source: id, Partition: source.Partition{Topic: topic, Index: index}})
			}
		}
	}
	return keys
}
