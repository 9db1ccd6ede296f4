package engine

import (
	"context"
	"errors"
	"slices"
	"unique"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// verdicts holds, by partition and offset, the provisional rejects that some
// sink has committed a batch without.
//
// The dead letters of a batch come from its last attempt, in which such a record
// may decode. It would then be neither a row in that sink nor a letter. So each
// sink's journal lists these rejects, and every later attempt repeats them.
type verdicts map[sink.Key]map[int64]unique.Handle[source.Reject]

// noteProvisional lists a provisional reject in the journal of every sink, since
// any of them may be the only one to commit.
func (s *shift) noteProvisional(l letter) error {
	if s.current.input.OnBadRecord != DeadLetterBadRecord {
		return nil
	}
	s.tally.provisional = true
	if s.tally.fingerprint(l); s.postbox == nil {
		return nil
	}
	l.record = source.Record{Offset: l.record.Offset}
	for i, o := range s.open {
		if o.journal == nil {
			continue
		}
		if err := o.journal.add(s.ctx, &s.parts[i], &l); err != nil {
			return err
		}
	}
	return nil
}

// readVerdicts passes over a lost journal, which [job.postJournals] reports.
func (j *job) readVerdicts(ctx context.Context, d *delivery) (verdicts, error) {
	if j.Checkpoint == nil {
		return nil, nil
	}
	found := verdicts{}
	for _, t := range j.keepers() {
		for _, r := range d.journalsOf(t) {
			if r.Due != d.to.BatchID {
				continue
			}
			err := j.readJournal(ctx, r, func(letters []letter) error {
				found.add(letters)
				return nil
			})
			if err != nil && !errors.Is(err, errJournalLost) {
				return nil, err
			}
		}
	}
	return found, nil
}

func (v verdicts) add(letters []letter) {
	for _, l := range letters {
		if !isVerdict(l) {
			continue
		}
		if v[l.key] == nil {
			v[l.key] = map[int64]unique.Handle[source.Reject]{}
		}
		v[l.key][l.record.Offset] = unique.Make(source.Reject{Field: l.field, Reason: l.reason})
	}
}

// isVerdict tells a journal's provisional rejects from its refused rows.
func isVerdict(l letter) bool { return l.stage == decodeStage }

// repeatVerdicts rejects the records that an earlier attempt did, and takes
// them out of the chunk.
func (s *shift) repeatVerdicts(c *source.Chunk) error {
	in := s.current.input
	earlier := s.verdicts[sink.Key{Source: in.ID, Partition: c.Partition}]
	if len(earlier) == 0 || in.OnBadRecord != DeadLetterBadRecord {
		return nil
	}
	kept := c.Records[:0]
	for _, r := range c.Records {
		if verdict, bad := earlier[r.Offset]; !bad {
			kept = append(kept, r)
		} else if err := s.rejectUndecoded(c.Partition, r, verdict.Value()); err != nil {
			return err
		}
	}
	c.Records = kept
	return nil
}

// commitOrder puts the dead-letter sink first, with the sinks that commit in its
// transaction, if a balanced attempt has provisional rejects. Such a job has no
// journals, so a replay may add the row to the letter, but cannot miss both.
func (j *job) commitOrder(d *delivery, open []*staging) []*staging {
	if !j.balanced() || !d.read.provisional {
		return open
	}
	early := func(s *staging) bool { return s.target.forLetters || j.commitsWithLetters(s.target) }
	late := func(s *staging) bool { return !early(s) }
	return append(slices.DeleteFunc(slices.Clone(open), late), slices.DeleteFunc(open, early)...)
}
