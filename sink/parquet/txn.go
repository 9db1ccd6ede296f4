package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
)

// A txn is one attempt to fill a chain's next slot.
type txn struct {
	sink   *folderSink
	chain  *chain
	layout *layout
	format datafile.Format
	batch  sink.Batch
	slot   slot
	before *sink.Receipt
	// id keeps the attempt's files apart from any other's.
	id string
	// offered says that the manifest may exist, or may yet come to.
	offered bool
	// claim is nil unless the batch is balanced. Its slot then moves on.
	claim *claim
	// moves publish the files, and reservations is the staged name of theirs, if any.
	moves        []storage.Move
	reservations string
	// removes lists the files that the commit takes away.
	removes []dataFile
	// marker and awaits are its manifest's.
	marker string
	awaits *int64

	mu      sync.Mutex
	writers []*writer
}

func newTxn(s *folderSink, c *chain, l *layout, b sink.Batch) *txn {
	return &txn{sink: s, chain: c, layout: l, format: s.format, batch: b, slot: slot{c.name, c.length}, before: c.receipt(), id: uuid.NewString()}
}

func (t *txn) NewWriter(_ context.Context, worker int) (sink.Writer, error) {
	w := newWriter(t, worker)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writers = append(t.writers, w)
	return w, nil
}

func (t *txn) Commit(ctx context.Context, o sink.Outcome, staged []sink.Staged) error {
	receipt, err := t.batch.Next(t.before, o)
	if err != nil {
		return err
	}
	m := &manifest{Version: manifestVersion, Receipt: receipt, Removes: t.removes, Awaits: t.awaits}
	if m.Files, err = parseStaged(staged); err != nil {
		return err
	}
	if t.claim != nil {
		return t.commitBalanced(ctx, o, m)
	}
	if t.removesRows() {
		if err := t.stageRemoval(ctx, m); err != nil {
			return t.fencedOr(ctx, err)
		}
	}
	if err := t.sink.admit(ctx, t.batch, m.Files); err != nil {
		return t.fencedOr(ctx, err)
	}
	if err := t.prepare(ctx, m); err != nil {
		return t.fencedOr(ctx, err)
	}
	t.offered = true
	if err := t.chain.extend(ctx, t.slot.number, m, t.before); err != nil {
		if errors.Is(err, fs.ErrExist) || errors.Is(err, errArchived) {
			return t.fenced()
		}
		return err
	}
	if err := t.publish(ctx, m); err != nil {
		return err
	}
	if err := t.sink.logForSpark(ctx, m); err != nil {
		return err
	}
	t.sink.pruneIfDue(ctx, t.chain)
	return nil
}

// prepare comes just before the manifest is created. In a folder that has been
// emptied, that would pass for the last of a whole chain.
func (t *txn) prepare(ctx context.Context, m *manifest) error {
	if err := t.secure(ctx, m); err != nil || t.slot.number == 0 {
		return err
	}
	if there, err := t.chain.has(ctx, t.slot.number-1); there || err != nil {
		return err
	}
	if gone, err := t.chain.isArchived(ctx, t.slot.number-1); gone || err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", t.sink.store.Path(manifestName(t.slot.chain, t.slot.number-1)), fs.ErrNotExist)
}

// secure makes sure that the files will be there once the manifest names them.
func (t *txn) secure(ctx context.Context, m *manifest) error {
	if len(m.Files) == 0 {
		return nil
	}
	store := t.sink.store
	for _, f := range m.Files {
		there, err := store.Exists(ctx, f.move().From)
		if err != nil {
			return err
		}
		if !there {
			return fmt.Errorf("the staged file %s has been deleted; leave _weir alone while a job runs", store.Path(f.move().From))
		}
	}
	if err := t.layout.save(ctx, store); err != nil {
		return err
	}
	if err := t.reserve(ctx, m); err != nil {
		return err
	}
	return store.Settle(ctx, stagingDir)
}

// fencedOr explains a failure that the winner of the slot may have caused by
// clearing this attempt's files away.
func (t *txn) fencedOr(ctx context.Context, err error) error {
	taken, _ := t.chain.has(ctx, t.slot.number)
	if gone, _ := t.chain.isArchived(ctx, t.slot.number); taken || gone {
		return t.fenced()
	}
	return err
}

func (t *txn) fenced() error {
	return fmt.Errorf("%w: it has committed to job %s while this process wrote batch %d; run one copy of a job at a time",
		sink.ErrFenced, t.batch.Job, t.batch.BatchID)
}

func (t *txn) publish(ctx context.Context, m *manifest) error {
	err := t.sink.publish(ctx, m, t.moves, t.reservations)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, t.noteLoss(ctx))
	}
	if err != nil {
		return err
	}
	t.chain.published = t.chain.length
	if t.chain.litter {
		return t.sink.sweep(ctx, t.chain)
	}
	return nil
}

func (t *txn) Abort(ctx context.Context) error {
	var staged []string
	for _, w := range t.writers {
		staged = append(staged, w.abandon()...)
	}
	if t.reservations != "" {
		staged = append(staged, t.reservations)
	}
	if t.marker != "" {
		staged = append(staged, t.marker)
	}
	if t.offered && t.claim != nil {
		return t.sink.Recover(ctx, t.batch.Job)
	}
	if t.offered {
		// Only the manifest in the slot can say that these files are unwanted.
		decided, err := t.sink.settle(ctx, t.slot, staged, t.chain)
		t.chain.litter = t.chain.litter || !decided
		return err
	}
	var errs []error
	for _, name := range staged {
		errs = append(errs, t.sink.discard(ctx, name))
	}
	return errors.Join(errs...)
}
