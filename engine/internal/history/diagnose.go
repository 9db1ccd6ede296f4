package history

import (
	"fmt"
	"maps"
	"strings"

	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// Diagnose returns what keeps the job from going on from its history.
func (h *History) Diagnose() error {
	if err := h.CheckSpark(); err != nil {
		return err
	}
	return h.form().diagnose()
}

// CheckLevel returns an error for a sink that no run would bring level with the others.
func (h *History) CheckLevel(t *Target) error { return h.form().checkLevel(t) }

const strandedRemedy = "run weir reset --to sinks to catch it up from Kafka, or weir adopt to go on without the records it lacks"

// CheckTarget returns an error for a sink that is stranded, or holds another job's receipt.
func (h *History) CheckTarget(t *Target) error {
	c := h.config.Checkpoint
	switch was := h.log.committed.Job; {
	case h.Stranded(t) && plan.Started(t.held):
		return fmt.Errorf("%s holds batch %d of job %s, but checkpoint %s has committed batch %d, "+
			"as if the sink had been restored; %s", t, t.held.BatchID, h.identity, c, h.log.committed.BatchID, strandedRemedy)
	case h.Stranded(t) && was != "" && was != h.identity:
		return fmt.Errorf("checkpoint %s belongs to job %s, and %s has no receipt of job %s; "+
			"restore the name, give the job its own checkpoint, or run weir adopt to go on under the new name",
			c, was, t, h.identity)
	case h.Stranded(t):
		return fmt.Errorf("%s has no receipt of job %s, which has committed batch %d, as if the sink were new or emptied; %s",
			t, h.identity, h.at.BatchID, strandedRemedy)
	case t.held.BatchID == h.at.BatchID && !maps.Equal(t.held.Positions, h.at.Positions):
		return fmt.Errorf("%s holds batch %d of job %s at other offsets than another sink does, so two jobs have "+
			"used that name; give them different names, or choose the offsets with weir reset --to", t, h.at.BatchID, h.identity)
	}
	return nil
}

// checkEpoch returns an error for a sink that a reset has not reached.
func (h *History) checkEpoch(t *Target) error {
	own, leading := plan.EpochOf(t.held), plan.EpochOf(h.at)
	if own == leading {
		return nil
	}
	return fmt.Errorf("%s is in epoch %d and another sink in epoch %d, so a reset did not finish; "+
		"run the same weir reset again", t, own, leading)
}

// checkInputIDs stops a source whose id was changed from reading all again.
func (h *History) checkInputIDs() error {
	for _, in := range h.sources.inputs {
		if plan.HasInput(h.at, in.ID) || h.config.Force {
			continue
		}
		for _, k := range plan.SortedKeys(h.at) {
			if h.sources.Index(k.Source) < 0 && in.Source.Covers(k.Partition) {
				return fmt.Errorf("source %s has no position, but the job has read %s under the source id %s; "+
					"set id: %s to go on from there, or pass --force to start the source afresh", in.ID, k.Partition, k.Source, k.Source)
			}
		}
	}
	return nil
}

// CheckOwedLetters stops a balanced job that has given up its checkpoint too soon.
func (h *History) CheckOwedLetters() error {
	if h.Balanced() && h.owesLetters() {
		return fmt.Errorf("some dead letters for %s still wait in the job's checkpoint; "+
			"run the job once more with that checkpoint and groupMode: mirror", h.deadLetter)
	}
	return nil
}

// CheckSpark stops a job that would go on from Spark without an adoption.
func (h *History) CheckSpark() error {
	if err := h.CheckAdoptable(); err != nil {
		return err
	}
	committed := h.log.committed
	renamed := committed.Job != "" && committed.Job != h.identity
	for _, t := range h.Keepers() {
		if t.SparkAhead() && !renamed {
			return fmt.Errorf("%s holds batches that Spark wrote, up to batch %d of checkpoint %s; stop Spark, and run weir adopt to go on from there",
				t, t.spark.BatchID, h.config.Checkpoint)
		}
	}
	if plan.Foreign(committed) && h.at == committed && len(h.Keepers()) > 0 {
		return fmt.Errorf("another program, such as Spark, has taken checkpoint %s to batch %d; stop it, and run weir adopt to go on from there",
			h.config.Checkpoint, committed.BatchID)
	}
	return nil
}

// CheckAdoptable returns what no adoption can mend.
func (h *History) CheckAdoptable() error {
	if h.log.sparkState {
		return fmt.Errorf("checkpoint %s holds the state of a Spark aggregation, join or deduplication, which Weir cannot read; "+
			"leave this query to Spark, or start a job with a new checkpoint and output at its offsets, "+
			"or for whole totals at those where it began", h.config.Checkpoint)
	}
	for _, t := range h.Keepers() {
		ahead := t.SparkAhead() && t.spark.BatchID > h.log.Last().BatchID
		behind := t.spark.Exclusive && t.SparkAhead() && !plan.Started(t.held) && t.spark.BatchID < h.log.committed.BatchID
		if ahead || behind {
			return fmt.Errorf("%s holds a Spark query's batches up to %d, and checkpoint %s does not end there; "+
				"give the job that query's checkpointLocation and run weir adopt, with a job for each checkpoint, or write to another place",
				t, t.spark.BatchID, h.config.Checkpoint)
		}
	}
	if plan.Foreign(h.log.committed) {
		return h.CheckOtherQueries()
	}
	return nil
}

// CheckOtherQueries keeps a sink from being started at the checkpoint if Spark
// has taken it somewhere else. Spark's record holds no offsets to go on from.
func (h *History) CheckOtherQueries() error {
	const remedy = "make a job for each checkpoint, with the outputs of its own query; " +
		"or pass --force to weir adopt to start the sink at this checkpoint whatever it lacks"
	c, committed := h.config.Checkpoint, h.log.committed
	for _, t := range h.Keepers() {
		switch {
		case h.config.Force || plan.Started(t.held) || !h.Stranded(t):
		case t.spark.BatchID == sink.NoBatch && len(t.spark.OtherQueries) > 0:
			return fmt.Errorf("%s was written by Spark query %s, and never by query %s of checkpoint %s, "+
				"so records between their offsets would be skipped or repeated; %s",
				t, strings.Join(t.spark.OtherQueries, " and "), h.log.queryID, c, remedy)
		case t.SparkAhead() && plan.Foreign(committed) && t.spark.BatchID < committed.BatchID:
			return fmt.Errorf("%s holds Spark's batches only up to %d, and checkpoint %s has committed batch %d, "+
				"so the records in between would be skipped; %s", t, t.spark.BatchID, c, committed.BatchID, remedy)
		}
	}
	return nil
}
