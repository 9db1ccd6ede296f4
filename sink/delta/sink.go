// Package delta appends batches to a Delta Lake table, upserts them or replaces its rows, exactly once.
//
// A batch's files are written under their final names, which mean nothing until
// the log lists them. The commit is the creation of the log's next entry, which
// adds the files and holds the receipt in txn actions. Other writers may use the
// table at the same time, provided that they too never replace an entry.
package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/upsert"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Config describes a Delta sink. Only Path is required.
type Config struct {
	// Path is the table's folder, or its s3:// URL. A missing table is created.
	Path string
	// Store takes the place of Path for Weir's own packages, which open their stores themselves.
	Store storage.Store
	// PartitionBy names the partition columns of a new table. For a table that
	// exists it must be empty, or the same as the table's.
	PartitionBy []string
	// Upsert, if it has a key, keeps one row for each. By default every row is added.
	Upsert sink.Upsert
	// NoDeletionVectors creates an upsert's table without that feature, which some
	// readers lack. Each batch then rewrites the files whose rows it changes.
	NoDeletionVectors bool
	// IndexCache is the local folder for an upsert's index of keys, which is made again
	// if it is lost. The default is weir/index under [os.UserCacheDir].
	IndexCache string
	// Compression is snappy (the default), zstd, gzip, lz4 or none.
	Compression string
	// TargetFileSize is the size in bytes at which a batch starts another file.
	// The default is 128 MiB.
	TargetFileSize int64
	// OnSchemaChange applies when the rows have columns that the table lacks, or has in a narrower type.
	OnSchemaChange sink.SchemaChange
	// TimeZone is that of the table's constraints and generated columns, as a Spark
	// session's is. Nil means UTC.
	TimeZone *time.Location
	// NoMaintenance keeps a running job from compacting the table, and from deleting
	// the log entries and the replaced files that are past the table's retention.
	NoMaintenance bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// The engine finds a sink's abilities by type assertion, which fails quietly.
var _ interface {
	sink.Checker
	sink.Recoverer
	sink.Stager
	sink.SparkOutput
	audit.Auditor
	Store() storage.Store
} = (*tableSink)(nil)

type tableSink struct {
	config Config
	format datafile.Format
	store  storage.Store
	log    *deltalog.Log
	upkeep *upkeep
	// census is nil until CountFiles is called, and belongs to its caller.
	census *census

	// layout is that of the last schema met.
	layout *layout
	// stored names the last job whose receipt this sink has committed.
	stored string
	// replaced is zero until a batch has replaced the table's rows.
	replaced replacement

	// index is nil until an upsert has changed rows.
	index *tableIndex
	// suitedKey is the hash of an edited key that the table's rows have proved to suit.
	suitedKey int64
	// blame outlives the attempt that found it.
	blame upsert.Blame
	// warnedOfSpread says that a key in several partitions has had its warning.
	warnedOfSpread bool
}

// New returns a sink that is also a [sink.Checker], a [sink.Recoverer] and a
// [sink.Stager]. It does no I/O.
func New(c Config) (sink.Sink, error) {
	format, err := datafile.NewFormat(c.Compression, c.TargetFileSize)
	if err := errors.Join(err, c.Upsert.Validate(len(c.Upsert.Key) > 0)); err != nil {
		return nil, err
	}
	c.Upsert.Key, c.Upsert.Omit = slices.Clone(c.Upsert.Key), slices.Clone(c.Upsert.Omit)
	store := c.Store
	if store == nil {
		if store, err = storage.Open(c.Path); err != nil {
			return nil, err
		}
	}
	c.PartitionBy, c.Logger = slices.Clone(c.PartitionBy), cmp.Or(c.Logger, slog.Default())
	return &tableSink{config: c, format: format, store: store, log: deltalog.New(store, c.Logger), upkeep: newUpkeep()}, nil
}

// String names the table as Spark does.
func (s *tableSink) String() string { return fmt.Sprintf("DeltaSink[%s]", s.store.Path("")) }

// Store lets the engine tell the table's folder from others.
func (s *tableSink) Store() storage.Store { return s.store }

// refresh finds the table's newest version, and refuses one that Weir cannot write.
func (s *tableSink) refresh(ctx context.Context) error {
	if err := s.log.Refresh(ctx); err != nil || s.log.Metadata == nil {
		return err
	}
	return checkTable(s.log.Protocol, s.log.Metadata)
}

// Receipt returns the receipt in the table's newest version.
func (s *tableSink) Receipt(ctx context.Context, job string) (*sink.Receipt, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	r, err := decodeReceipt(s.log.Txns, job)
	if err != nil {
		return nil, err
	}
	return r, s.loadSettled(ctx, r)
}

// Check holds the schema against the table's, and an upsert's key and sequence against the job's last.
func (s *tableSink) Check(ctx context.Context, job string, schema *arrow.Schema) error {
	if err := s.refresh(ctx); err != nil {
		return err
	}
	l, err := s.layoutFor(ctx, schema)
	if err != nil {
		return err
	}
	return s.checkEdit(ctx, l, job)
}

// Recover makes durable a commit whose writer was killed before it could.
func (s *tableSink) Recover(ctx context.Context, _ string) error {
	return s.store.Settle(ctx, deltalog.Dir)
}

// Begin starts a batch.
func (s *tableSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	stored, err := s.Receipt(ctx, b.Job)
	if err != nil {
		return nil, err
	}
	if err := b.Check(stored); err != nil {
		return nil, err
	}
	l, err := s.layoutFor(ctx, b.Schema)
	if err != nil {
		return nil, err
	}
	if err := s.checkEdit(ctx, l, b.Job); err != nil {
		return nil, err
	}
	t := &txn{sink: s, layout: l, batch: b, id: attemptID(b.Tag, uuid.NewString())}
	if s.upserts() && b.Balanced {
		return nil, errBalancedUpsert
	}
	if s.upserts() {
		t.upsert = newUpsertTxn(t)
	}
	return t, nil
}

// Close waits for any checkpoint of the log that is being written, unless the
// context of the commit that began it has ended.
func (s *tableSink) Close() error {
	s.closeIndex()
	s.log.Wait()
	return nil
}
