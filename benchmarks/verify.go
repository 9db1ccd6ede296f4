package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/benchmarks/internal/measure"
	"github.com/weir/weir/internal/testkit/testserver"
)

// A digest stands for a set of rows, whatever their order.
type digest struct {
	Rows int
	// Hash is the sum of the rows' hashes.
	Hash string
}

// A witness is an output that later ones must equal.
type witness struct {
	system system
	topic  string
	digest digest
}

// verify checks a job's output and returns its size in bytes.
func (b *bench) verify(ctx context.Context, s system, j job) (size float64, err error) {
	var d digest
	switch j.kind {
	case toPostgres:
		d, size, err = b.digestTable(ctx)
	case toDelta:
		d, size, err = b.digestDelta(ctx, j.dir)
	default:
		var query []string
		if j.work != nil && j.work.compared != nil {
			query = append(query, j.work.compared(j.records))
		}
		d, size, err = b.digestFolder(ctx, filepath.Join(j.dir, "out"), query...)
	}
	if err != nil {
		return 0, fmt.Errorf("read the output: %w", err)
	}
	return size, b.agree(s, j, d)
}

// verifyUpdates checks the rows of a job in update mode. Spark has stored those of its
// first run, and each build of Weir gets one more run for that.
func (b *bench) verifyUpdates(ctx context.Context, s system, j job) error {
	if s != spark {
		name := fmt.Sprint(s, " ", j.name)
		if slices.Contains(b.stored, name) {
			return nil
		}
		b.stored, j.untimed = append(b.stored, name), true
		if err := cmp.Or(os.RemoveAll(j.dir), os.MkdirAll(filepath.Join(j.dir, "out"), 0o755)); err != nil {
			return err
		}
		command, err := b.runner(s, j)
		if err == nil {
			_, err = command(ctx)
		}
		if err != nil {
			return fmt.Errorf("store the rows: %w", err)
		}
	}
	_, err := b.verify(ctx, s, j)
	return err
}

func (b *bench) agree(s system, j job, d digest) error {
	if d.Rows != j.wantRows {
		return fmt.Errorf("the output has %d rows, but should have %d", d.Rows, j.wantRows)
	}
	key := fmt.Sprint(j.workload.Values, "-", j.records)
	if j.kind == toPostgres {
		key += " in PostgreSQL"
	}
	if j.work != nil {
		key += " after " + j.name
	}
	first, seen := b.first[key]
	if !seen {
		b.first[key] = witness{s, j.topics[0], d}
	} else if d != first.digest {
		return fmt.Errorf("the output differs from that of %s on topic %s: its row hashes sum to %s, not %s",
			first.system, first.topic, d.Hash, first.digest.Hash)
	}
	return nil
}

func (b *bench) digestFolder(ctx context.Context, dir string, query ...string) (d digest, size float64, err error) {
	cmd, err := testserver.PythonCommand(ctx, b.script("digest.py"), append([]string{dir}, query...)...)
	if err != nil {
		return d, 0, err
	}
	if err := measure.JSON(cmd, &d); err != nil {
		return d, 0, err
	}
	size, err = parquetBytes(dir)
	return d, size, err
}

// digestDelta has delta-rs read the table. Its size includes the files that were replaced.
func (b *bench) digestDelta(ctx context.Context, dir string) (d digest, size float64, err error) {
	table, flat := filepath.Join(dir, "out"), filepath.Join(dir, "flat")
	cmd, err := testserver.DeltaRSCommand(ctx, b.script("flatten.py"), table, filepath.Join(flat, "rows.parquet"))
	if err := cmp.Or(err, os.Mkdir(flat, 0o755)); err != nil {
		return d, 0, err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return d, 0, fmt.Errorf("delta-rs: %w\n%s", err, out)
	}
	if d, _, err = b.digestFolder(ctx, flat); err == nil {
		size, err = parquetBytes(table)
	}
	return d, size, err
}

func parquetBytes(dir string) (size float64, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".parquet" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += float64(info.Size())
		}
		return err
	})
	return size, err
}
