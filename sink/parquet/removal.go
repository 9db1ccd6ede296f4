package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/fileaudit"
	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/rows/gather"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// A reset removes rows by a manifest in the job's own chain, which removes the
// files that hold any and adds copies of what else they hold.
//
// Invariants:
//  1. The manifest names a marker, an empty staged file that is durable before it
//     and deleted after its work. So any sweep finishes that, even with no copies.
//  2. Before it comes a barrier: a manifest in the rewrites chain that names the
//     job's slot. It takes the number that was next when the reset listed the
//     files, so no rewrite has taken any of them since.
//  3. A rewrite follows a barrier only once that slot is decided and swept, so it
//     takes no file that the reset removes.
//  4. If the job has rejected records, the chain of its replays gets such a barrier too.
//     A replay that began before it loses its slot. One that follows waits likewise,
//     and then finds the reset in the job's receipt.

var _ audit.Remover = (*folderSink)(nil)

// Inventory implements [audit.Remover]. It passes over the job's files that have been deleted.
func (s *folderSink) Inventory(ctx context.Context, r audit.Request, use func(audit.Inventory) error) error {
	v, err := s.survey(ctx, r)
	if err != nil {
		return err
	}
	in := audit.Inventory{Content: audit.Content{Receipt: v.head, Exclusive: true, Stored: r.Columns}, Unlisted: int64(len(v.unclaimed))}
	if v.replays != nil {
		in.Others = append(in.Others, v.replays)
	}
	there, err := v.present(ctx)
	if err != nil {
		return err
	}
	switch missing := int64(len(v.own) - len(there)); {
	case s.keepsSparkLog():
		in.Fixed = errSparkLog.Error()
	case v.holes:
		in.Fixed = "not all of the job's manifests can be read; restore those that weir verify names"
	case missing > 0 && in.Unlisted > 0:
		in.Fixed = fmt.Sprintf("the folder lacks %s of the job's and has others that no job lists, as if another tool had compacted it; "+
			"put right what weir verify names", units.Plural(missing, "file", "files"))
	}
	for _, f := range there {
		in.Rows += f.Rows
	}
	in.Scan = fileaudit.Scanner(s.store, there, r.Columns)
	return use(in)
}

var errSparkLog = fmt.Errorf("the folder has Spark's %s log, which cannot take a file back; write to a delta sink, which can", sparklog.Dir)

// present gives those of the job's files that have either of their names.
func (v *survey) present(ctx context.Context) (there []fileaudit.File, _ error) {
	for _, f := range v.own {
		found := v.listed(f.Name)
		for _, name := range []string{f.Staged, f.Name} {
			var err error
			if !found {
				found, err = v.sink.store.Exists(ctx, name)
			}
			if err != nil {
				return nil, err
			}
		}
		if found {
			there = append(there, f)
		}
	}
	return there, nil
}

// removesRows reports whether the batch is a reset's that may take files away.
func (t *txn) removesRows() bool {
	r := t.batch.Replace.Removal
	return r != nil && (r.Rows > 0 || r.Whole || r.RacesReplays(t.before))
}

// stageRemoval completes a reset's manifest, and leaves only its creation to do.
func (t *txn) stageRemoval(ctx context.Context, m *manifest) error {
	s, r := t.sink, t.batch.Replace.Removal
	if s.keepsSparkLog() {
		return errSparkLog
	}
	rewrites, replays := s.chainNamed(rewritesName(t.batch.Job)), s.chain(sink.ReplayJob(t.batch.Job))
	if err := cmp.Or(rewrites.refresh(ctx), replays.refresh(ctx)); err != nil {
		return err
	}
	if err := s.sweep(ctx, rewrites); err != nil {
		return err
	}
	barrier, replayBarrier := t.newBarrier(rewrites, t.batch.Job), t.newBarrier(replays, sink.ReplayJob(t.batch.Job))

	live, missing, err := s.liveFiles(ctx, t.batch.Job)
	if err != nil {
		return err
	}
	var rows int64
	for _, f := range live {
		n, err := t.removeFrom(ctx, f, m)
		if err != nil {
			return rewrittenOr(ctx, rewrites, err)
		}
		rows += n
	}
	if err := r.Confirm(rows); err != nil {
		return rewrittenOr(ctx, rewrites, err)
	}
	if r.Whole {
		m.Removes = append(m.Removes, missing...)
	}
	if err := barrier.Commit(ctx, sink.Outcome{}, nil); errors.Is(err, sink.ErrFenced) {
		return errRewritten
	} else if err != nil {
		return err
	}
	if r.RacesReplays(t.before) {
		if err := replayBarrier.barReplays(ctx); err != nil {
			return err
		}
	}
	t.marker = t.slot.stagedName(t.id + "-removal")
	m.Marker = t.marker
	if err := s.store.Put(ctx, stagingDir+"/"+t.marker, nil); err != nil {
		return err
	}
	return s.store.Settle(ctx, stagingDir)
}

// newBarrier is for the slot that is now next in a chain, whose receipts are that job's.
func (t *txn) newBarrier(c *chain, job string) *txn {
	stamp := sink.Stamp{Job: job, Writer: uuid.NewString(), BatchID: c.length, Time: time.Now().Truncate(time.Millisecond)}
	barrier := newTxn(t.sink, c, &layout{}, sink.Batch{Stamp: stamp, After: c.length - 1})
	barrier.awaits = &t.slot.number
	return barrier
}

// barReplays commits a barrier among the replays, which hands on their list of settled letters.
func (t *txn) barReplays(ctx context.Context) error {
	o := sink.Outcome{Replayed: &sink.Replayed{}}
	if t.before != nil {
		o.Replayed = t.before.Replayed
	}
	err := t.Commit(ctx, o, nil)
	if errors.Is(err, sink.ErrFenced) {
		return fmt.Errorf("%w: weir replay has added rows while the reset read the folder", sink.ErrTransient)
	}
	return err
}

var errRewritten = fmt.Errorf("%w: another process has compacted the folder while the reset read it", sink.ErrTransient)

// rewrittenOr explains a failure that a rewrite may have caused.
func rewrittenOr(ctx context.Context, rewrites *chain, err error) error {
	if known := rewrites.length; rewrites.refresh(ctx) == nil && rewrites.length > known {
		return errRewritten
	}
	return err
}

// removeFrom adds to the manifest what takes the reset's rows out of a file, and counts those.
func (t *txn) removeFrom(ctx context.Context, f dataFile, m *manifest) (removed int64, _ error) {
	r := t.batch.Replace.Removal
	described := []fileaudit.File{describeForAudit(f, "a manifest")}
	var kept []bool
	if removed = f.Rows; !r.Whole {
		columns, takes := audit.Selector(r, t.batch.Job)
		removed = 0
		err := fileaudit.Scanner(t.sink.store, described, columns)(ctx, func(row *audit.Row) {
			taken := takes(row)
			if kept = append(kept, !taken); taken {
				removed++
			}
		})
		if err != nil || removed == 0 {
			return 0, err
		}
	}
	m.Removes = append(m.Removes, f)
	if !slices.Contains(kept, true) {
		return removed, nil
	}
	// A new file would give the damage a good checksum.
	var findings audit.Findings
	if _, _, err := fileaudit.Check(ctx, t.sink.store, described, audit.Request{Findings: &findings}); err != nil {
		return 0, err
	}
	if findings.Faults() > 0 {
		return 0, fmt.Errorf("%s; restore it, or go back far enough to replace all of its rows", findings.List[0].Message)
	}
	copies, err := t.copyKept(ctx, f, kept)
	m.Files = append(m.Files, copies...)
	return removed, err
}

// copyKept stages some rows of a file, with its columns and for its folder.
func (t *txn) copyKept(ctx context.Context, f dataFile, kept []bool) ([]dataFile, error) {
	var w *writer
	err := parquetscan.Read(ctx, t.sink.store, f.Path, func(opened *parquetscan.File) error {
		schema, err := opened.Schema()
		if err != nil {
			return err
		}
		l, err := datafile.NewLayout(schema, nil, schema)
		if err != nil {
			return err
		}
		// The batch's own writers have the numbers from 0.
		w = newWriterOf(t, t.batch.Writers+len(t.writers), l, datafile.Format{Codec: t.format.Codec, TargetSize: math.MaxInt64})
		w.folder, t.writers = path.Dir(f.Path), append(t.writers, w)
		return opened.Records(ctx, parquetscan.Options{}, func(rec arrow.Record, first int64) error {
			var picks []int32
			for row, keep := range kept[first : first+rec.NumRows()] {
				if keep {
					picks = append(picks, int32(row))
				}
			}
			if len(picks) == 0 {
				return nil
			}
			_, err := w.files.Write(ctx, gather.Rows(rec, picks)) // only a partition column can make it refuse a row
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.sink.store.Path(f.Path), err)
	}
	staged, err := w.Close(ctx)
	if err != nil {
		return nil, err
	}
	return parseStaged([]sink.Staged{staged})
}

// checkBarrier comes between a rewrite's look at its chain and its sweep, and
// before a replay's look at the job's receipt.
func (s *folderSink) checkBarrier(ctx context.Context, job string, barred *chain) error {
	if barred.head == nil || barred.head.Awaits == nil {
		return nil
	}
	c := s.chain(job)
	if err := c.refresh(ctx); err != nil || c.length > *barred.head.Awaits {
		return err
	}
	return errors.New("weir reset --replace is at work in the folder, or was interrupted; let it finish, repeat it, or let the job commit a batch")
}
