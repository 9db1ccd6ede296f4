package parquet

import (
	"context"
	"fmt"
	"strings"
)

// A file that is deleted between its commit and its publication looks, at the
// next start, like one that has been published and compacted. So the process
// that sees the loss leaves a note, which stops the job until it is deleted.
func lossNoteName(chain string) string { return "_weir/lost/" + chain + ".txt" }

// noteLoss lists those of the attempt's files that have neither of their names.
func (t *txn) noteLoss(ctx context.Context) error {
	store := t.sink.store
	// The engine tells of a folder that is gone as a whole.
	if committed, err := t.chain.has(ctx, t.chain.length-1); !committed {
		return err
	}
	// Another process may have published the files, and then compacted or removed them.
	compacted := map[string]bool{}
	note := readable(func(m *manifest) error {
		for _, f := range m.Removes {
			compacted[f.Path] = true
		}
		return nil
	})
	for _, chain := range []string{rewritesName(t.batch.Job), chainName(t.batch.Job)} {
		if _, err := walkChain(ctx, store, chain, 0, note); err != nil {
			return err
		}
	}
	var lost strings.Builder
	for _, m := range t.moves {
		there, err := store.Exists(ctx, m.From)
		if err == nil && !there {
			there, err = store.Exists(ctx, m.To)
		}
		if err != nil {
			return err
		}
		if !there && !compacted[m.To] {
			fmt.Fprintln(&lost, m.To)
		}
	}
	if lost.Len() == 0 {
		return nil
	}
	return store.Put(ctx, lossNoteName(chainName(t.batch.Job)), []byte(lost.String()))
}

func (s *folderSink) checkLoss(ctx context.Context, c *chain) error {
	noted, err := s.store.Exists(ctx, lossNoteName(c.name))
	if !noted {
		return err
	}
	return fmt.Errorf("staged files were deleted after their commit, so their rows are missing; %s lists them; "+
		"delete that list to accept the loss, and use weir reset --to if the records are to be written again", s.store.Path(lossNoteName(c.name)))
}
