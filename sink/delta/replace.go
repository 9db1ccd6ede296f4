package delta

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.AggregateSink
	sink.ReplaceChecker
} = (*tableSink)(nil)

// CheckOutputMode implements [sink.AggregateSink].
func (s *tableSink) CheckOutputMode(m sink.OutputMode) error {
	return s.config.Upsert.CheckOutputMode(m)
}

// CheckReplace implements [sink.ReplaceChecker].
func (s *tableSink) CheckReplace(ctx context.Context) error {
	if err := s.refresh(ctx); err != nil {
		return err
	}
	return s.checkRemovable()
}

func (s *tableSink) checkRemovable() error {
	if s.log.Metadata.Enabled("delta.appendOnly") {
		return errors.New("the table sets delta.appendOnly, so outputMode: complete cannot replace its rows; " +
			"unset that property, or use append")
	}
	return nil
}

// A replacement is what the table held after this sink last replaced its rows.
// While that is the newest version, the next replacement need not read the log.
type replacement struct {
	// digest is that of the version's entry.
	digest string
	files  []deltalog.Add
}

func (t *txn) noteReplacement(files []stagedFile) {
	// The staged files lack the row ids that the commit gave them, which a removal repeats.
	if !t.batch.Replace.All || t.sink.log.RowTracking != "" {
		return
	}
	last := replacement{digest: t.sink.log.Digest}
	for _, f := range files {
		last.files = append(last.files, f.Add)
	}
	t.sink.replaced = last
}

// removals returns the actions that take the replaced files out of the table's
// newest version. A commit that loses that version asks again, and so also removes
// whatever the winner has added or compacted.
func (t *txn) removals(ctx context.Context, now int64) (actions []deltalog.Action, err error) {
	s := t.sink
	if !t.batch.Replace.All || s.log.Metadata == nil {
		return nil, nil
	}
	if err := s.checkRemovable(); err != nil {
		return nil, err
	}
	if s.replaced.digest == "" || s.replaced.digest != s.log.Digest {
		err := s.log.Snapshot().Files(ctx, func(f *deltalog.Add) error {
			actions = append(actions, deltalog.Action{Remove: f.Removal(now, true)})
			return nil
		})
		return actions, err
	}
	for _, f := range s.replaced.files {
		actions = append(actions, deltalog.Action{Remove: f.Removal(now, true)})
	}
	return actions, nil
}
