package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/sink"
)

// Layout gives the table's spelling of the columns, its partition columns and
// what it demands of each row.
func (s *tableSink) Layout(ctx context.Context, schema *arrow.Schema) (string, error) {
	l, err := s.layoutFor(ctx, schema)
	if err != nil {
		return "", err
	}
	return l.signature, nil
}

// Keep makes the names of staged files durable.
func (s *tableSink) Keep(ctx context.Context, staged []sink.Staged) error {
	files, err := parseStaged(staged)
	if err != nil {
		return err
	}
	return s.secure(ctx, files, func(name string) error { return fmt.Errorf("%s: %w", name, fs.ErrNotExist) })
}

// Clear deletes the files that have the batch's tag in their names, and of
// which the log knows nothing. It lists the whole table to find them.
func (s *tableSink) Clear(ctx context.Context, b sink.Batch) error {
	if b.Tag == "" {
		return nil
	}
	orphans, err := s.orphans(ctx)
	for _, name := range orphans {
		if err == nil && strings.Contains(path.Base(name), "-"+attemptID(b.Tag, "")) {
			err = s.store.Delete(ctx, name)
		}
	}
	return err
}

// attemptID goes into the names of an attempt's files.
func attemptID(tag, unique string) string {
	if tag == "" {
		return unique
	}
	return tag + "-" + unique
}

func parseStaged(staged []sink.Staged) (files []stagedFile, _ error) {
	for _, s := range staged {
		if len(s) == 0 { // an upsert's
			continue
		}
		var some []stagedFile
		err := json.Unmarshal(s, &some)
		if err != nil || slices.ContainsFunc(some, func(f stagedFile) bool { return !filepath.IsLocal(f.Name) }) {
			return nil, errors.Join(errors.New("a writer's list of files is damaged"), err)
		}
		files = append(files, some...)
	}
	return files, nil
}
