// Package admin holds what an operator does to a job other than run it: showing
// how far it has come, verifying its sinks, resetting it and adopting sinks.
// It owns the reports of those commands.
package admin

import (
	"context"

	"github.com/weir/weir/engine/internal/commit"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/opstate"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// A Job is one whose history has been read.
type Job struct {
	History   *history.History
	Proposer  *history.Proposer
	State     *opstate.State
	Committer *commit.Committer
}

// recentBatches is how many of the checkpoint's entries a status lists.
const recentBatches = 10

// Inspect returns the job's positions, lag and recent batches. It writes nothing.
func (j Job) Inspect(ctx context.Context) (s Status, err error) {
	h := j.History
	s.Job = h.Identity()
	stateErr := j.State.Diagnose(ctx, h)
	if stamp := j.State.Peek(ctx); stamp != nil {
		s.Watermark, s.Waits, s.Groups = stamp.Watermark, stamp.Waits, stamp.Groups
		s.StateBytes = j.State.PeekSize(ctx)
	}
	for _, t := range h.Targets() {
		status := SinkStatus{Description: t.String(), DeadLetter: t.ForLetters(), Mode: j.Committer.Pipeline.AggregatedMode(t.Index())}
		if t.Keeps() && plan.Started(t.Held()) && !t.Unwritten() {
			status.Receipt = t.Held()
		}
		s.Sinks = append(s.Sinks, status)
	}
	if s.Batches, err = batchStatuses(ctx, h.Log()); err != nil {
		return Status{}, err
	}
	replaysErr := addReplays(ctx, h, &s)
	var problem error
	s.Partitions, problem = j.partitionStatuses(ctx)
	for _, err := range []error{h.Diagnose(), stateErr, replaysErr, problem} {
		if err != nil {
			s.Problems = append(s.Problems, err)
		}
	}
	return s, nil
}

// partitionStatuses lists the positions even if it fails to learn the lag.
func (j Job) partitionStatuses(ctx context.Context) ([]PartitionStatus, error) {
	h := j.History
	var views []plan.View
	err := h.Look(ctx)
	if err == nil {
		views, err = j.Proposer.FirstViews(ctx)
	}
	located := plan.Locate(h.At(), views)
	if err == nil {
		err = j.Proposer.CheckLossesAhead(located)
	}
	var statuses []PartitionStatus
	for _, k := range plan.SortedKeys(located) {
		at, known := h.At().Positions[k]
		if !h.Sources().Reads(k) || (at.Deleted && located.Positions[k].Deleted) {
			continue
		}
		s := PartitionStatus{Key: k, Started: known, Position: at.Offset}
		if !known {
			s.Position = located.Origins[k]
		}
		if views != nil {
			measureLag(&s, views[h.Sources().Index(k.Source)], located.Positions[k])
		}
		statuses = append(statuses, s)
	}
	return statuses, err
}

func measureLag(s *PartitionStatus, v plan.View, next sink.Position) {
	if span, exists := v.Bounds[s.Partition]; exists {
		end, _ := v.End(s.Partition)
		s.Reachable, s.Earliest, s.Latest, s.Lag = true, span.Earliest, span.Latest, max(0, end-next.Offset)
	}
}

func batchStatuses(ctx context.Context, log *history.Log) ([]BatchStatus, error) {
	if log.Checkpoint() == nil {
		return nil, nil
	}
	ids, err := log.Checkpoint().Batches(ctx)
	if err != nil {
		return nil, err
	}
	var batches []BatchStatus
	previous := plan.Unstarted()
	for _, id := range ids[max(0, len(ids)-recentBatches-1):] {
		end, committed, err := log.Entry(ctx, id)
		if err != nil {
			return nil, err
		}
		if end == nil {
			continue
		}
		b := BatchStatus{BatchID: id, Planned: end.Time, Committed: committed}
		if previous.BatchID == id-1 && plan.EpochOf(previous) == plan.EpochOf(end) {
			b.Offsets = plan.Between(previous, end).Size()
		}
		batches = append(batches, b)
		previous = end
	}
	return batches[max(0, len(batches)-recentBatches):], nil
}
