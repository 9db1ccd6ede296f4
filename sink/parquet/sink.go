// Package parquet writes batches to a folder of Parquet files, exactly once.
//
// A batch's files are staged under _weir/staging, with names that no reader
// picks up. The commit is the creation of the job's next numbered manifest,
// which holds the receipt and lists the files; only then do they get their
// .parquet names. A reader that lists the folder may see part of a committed
// batch for a moment, but never a duplicate, a torn file or an uncommitted row.
package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/hive"
	"github.com/weir/weir/internal/lake/sparklog"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Config describes a Parquet sink. Only Path is required.
type Config struct {
	// Path is the folder. Several jobs may write to one.
	Path string
	// Store takes the place of Path for Weir's own packages, which open their stores themselves.
	Store storage.Store
	// PartitionBy names the columns whose values become folders, as Hive and
	// Spark lay them out. Those columns are left out of the files.
	// No name may start with _ or a dot, which hide a folder from readers.
	PartitionBy []string
	// TimeZone is that of timestamps in folder names. The default is UTC.
	TimeZone *time.Location
	// Compression is snappy (the default), zstd, gzip, lz4 or none.
	Compression string
	// TargetFileSize is the size in bytes at which a batch starts another file.
	// The default is 128 MiB.
	TargetFileSize int64
	// OnSchemaChange applies when the rows' columns are not those of the files
	// that Weir has written to the folder before.
	OnSchemaChange sink.SchemaChange
	// SparkMetadata gives the folder Spark's _spark_metadata log, which a Spark
	// query needs to go on there. A log that exists is kept current in any case.
	// A folder with one takes a single job, and no backfill.
	SparkMetadata bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// The engine finds a sink's abilities by type assertion, which fails quietly.
var _ interface {
	sink.Checker
	sink.Recoverer
	sink.Stager
	sink.SparkOutput
	sink.Maintainer
	sink.FileCounter
	audit.Auditor
	Store() storage.Store
} = (*folderSink)(nil)

type folderSink struct {
	config Config
	format datafile.Format
	store  storage.Store

	chains map[string]*chain
	// census belongs to the caller of CountFiles.
	census census
	// layout is that of the last schema met.
	layout *layout

	spark          *sparklog.Log
	lookedForSpark bool
	// owner is nil unless the folder has Spark's log, and a job has claimed it.
	owner *owner
	// overtaken is set once a running Spark has been first to an entry.
	overtaken error
	// listedReplays counts the manifests of replays whose files are known to be in Spark's log.
	listedReplays int64
}

// New returns a sink that is also a [sink.Checker], a [sink.Recoverer] and a
// [sink.Stager]. It does no I/O.
func New(c Config) (sink.Sink, error) {
	format, err := datafile.NewFormat(c.Compression, c.TargetFileSize)
	if err != nil {
		return nil, err
	}
	if err := hive.CheckListable(c.PartitionBy); err != nil {
		return nil, err
	}
	store := c.Store
	if store == nil {
		if store, err = storage.Open(c.Path); err != nil {
			return nil, err
		}
	}
	c.PartitionBy = slices.Clone(c.PartitionBy)
	c.TimeZone, c.Logger = cmp.Or(c.TimeZone, time.UTC), cmp.Or(c.Logger, slog.Default())
	return &folderSink{config: c, format: format, store: store, chains: map[string]*chain{}, spark: sparklog.New(store)}, nil
}

// String names the folder as Spark does.
func (s *folderSink) String() string { return fmt.Sprintf("FileSink[%s]", s.store.Path("")) }

// Store lets the engine tell the sink's folder from others.
func (s *folderSink) Store() storage.Store { return s.store }

// Receipt returns the receipt in the job's newest manifest.
func (s *folderSink) Receipt(ctx context.Context, job string) (*sink.Receipt, error) {
	c := s.chain(job)
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	return c.receipt(), nil
}

// Check holds the schema against the folder's.
func (s *folderSink) Check(ctx context.Context, job string, schema *arrow.Schema) error {
	s.layout = nil
	if err := errors.Join(s.checkLoss(ctx, s.chain(job)), s.refreshSpark(ctx, true)); err != nil {
		return err
	}
	_, err := s.layoutFor(ctx, schema)
	return err
}

// Recover gives their names to the files of any job's commit that a crash
// interrupted, and deletes staged files that no commit can name any more.
// It brings Spark's log up to the job's last commit.
func (s *folderSink) Recover(ctx context.Context, job string) error {
	c := s.chain(job)
	if err := errors.Join(s.overtaken, c.refresh(ctx), s.refreshSpark(ctx, true)); err != nil {
		return err
	}
	if err := errors.Join(s.sweep(ctx, c), s.checkLoss(ctx, c)); err != nil {
		return err
	}
	return s.catchUpSpark(ctx, c)
}

// Begin starts a batch.
func (s *folderSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	c := s.chain(b.Job)
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	if err := b.Check(c.receipt()); err != nil {
		return nil, err
	}
	if err := s.refreshSpark(ctx, false); err != nil {
		return nil, err
	}
	// A reset moves every position, so it has no other worker's commit to outlive.
	shared := b.Balanced && b.Replace.Removal == nil
	if c.published != c.length && !shared {
		if err := s.sweep(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := s.catchUpSpark(ctx, c); err != nil {
		return nil, err
	}
	l, err := s.layoutFor(ctx, b.Schema)
	if err != nil {
		return nil, err
	}
	t := newTxn(s, c, l, b)
	if shared {
		if err := t.stake(); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Close does nothing: a sink holds no file open between batches.
func (s *folderSink) Close() error { return nil }

func (s *folderSink) chain(job string) *chain { return s.chainNamed(chainName(job)) }

func (s *folderSink) chainNamed(name string) *chain {
	if s.chains[name] == nil {
		s.chains[name] = &chain{store: s.store, name: name}
	}
	return s.chains[name]
}

// CheckOutputMode implements [sink.AggregateSink].
func (s *folderSink) CheckOutputMode(m sink.OutputMode) error {
	switch m {
	case sink.Update:
		return errors.New("a Parquet folder cannot change a row; use append, with a watermark and a window, or a sql sink with mode: upsert")
	case sink.Complete:
		return errors.New("a Parquet folder cannot replace its files in one step; use a delta sink, which keeps Parquet files too")
	}
	return nil
}
