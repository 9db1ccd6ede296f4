package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"github.com/weir/weir/engine/flow"
)

// format is the newest of Pebble's formats that this release writes or opens.
const format = pebble.FormatFlushableIngestExcises

// formatMarker names the file in which Pebble keeps a database's format.
const formatMarker = "format-version"

// stampKey is in a space that no step uses.
var stampKey = []byte("\x00\x00stamp")

// comparer orders keys as bytes. Pebble's filters hold only their prefixes.
var comparer = func() *pebble.Comparer {
	c := *pebble.DefaultComparer
	c.Name = "weir.state.1"
	c.Split = func(key []byte) int { return min(len(key), flow.PrefixBytes) }
	return &c
}()

// tableBytes keeps a table's filter small enough for the cache to hold it.
const tableBytes = 16 << 20

type store struct {
	folder
	// lock is nil if another holds the folder's.
	lock    io.Closer
	options *pebble.Options
	db      *pebble.DB
	// tables numbers the files in the scratch folder.
	tables atomic.Int64
	// inodes has those of some paths as they were when the store was opened.
	inodes map[string]uint64
	floors floors
	// mostlyFound has the spaces in which the last cursor found most of its keys.
	mostlyFound sync.Map
	*fuse
}

func (f folder) newStore(use flow.Use) *store {
	s := &store{folder: f, fuse: newFuse(), floors: floors{keys: map[flow.Space][]byte{}}}
	o := &pebble.Options{
		FS: fusedFS{s.fs, s.fuse}, Comparer: comparer, Logger: s.fuse,
		FormatMajorVersion: format,
		CacheSize:          max(use.Memory*2/3, 8<<20),
		MemTableSize:       uint64(min(max(use.Memory/8, 1<<20), 64<<20)),
		// A batch's tables span the keys, so each level costs every lookup a filter.
		L0CompactionThreshold: 6, L0StopWritesThreshold: 1000, LBaseMaxBytes: 512 << 20,
		MaxManifestFileSize: 1 << 20,
		EventListener: &pebble.EventListener{
			// Pebble would try a flush again for ever, and in the end block a commit.
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					s.blow(err)
				}
			},
			// The read that meets the damage returns it.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
	}
	if use.Overwrites {
		// Small batches write all over the keys, so each compaction of their few flushes
		// rewrites the whole first level.
		o.L0CompactionThreshold, o.LBaseMaxBytes = 12, 32<<20
		o.Experimental.SpanPolicyFunc = endOfStripe
	}
	for i := range o.Levels {
		// A large batch reads most blocks, and larger ones save it system calls.
		o.Levels[i].BlockSize, o.Levels[i].BlockRestartInterval = 16<<10, 8
		if use.Overwrites {
			// Beyond the cache, each key costs the read of a block.
			o.Levels[i].BlockSize, o.Levels[i].IndexBlockSize = 4<<10, 64<<10
		}
		o.Levels[i].FilterPolicy, o.TargetFileSizes[i] = bloom.FilterPolicy(10), tableBytes
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.Experimental.ReadSamplingMultiplier = -1
	// A flushable ingestion would keep swept tables on disk until the next flush.
	o.Experimental.DisableIngestAsFlushable = func() bool { return true }
	o.EnsureDefaults()
	s.options = o
	return s
}

// endOfStripe makes a compaction end its table there. Windows are added at one end of
// each stripe and deleted at the other, so its next compaction leaves the rest alone.
func endOfStripe(key []byte) (policy pebble.SpanPolicy, end []byte, _ error) {
	const width = 1 << (8 - flow.StripeBits)
	if len(key) <= flow.SpaceBytes {
		return policy, nil, nil
	}
	space, stripe := flow.Space(key), key[flow.SpaceBytes]/width
	if stripe == 1<<flow.StripeBits-1 {
		return policy, space.End(), nil
	}
	return policy, append(space[:], (stripe+1)*width), nil
}

func (s *store) open() error {
	return s.guard(func() (err error) {
		if err = s.checkFormat(); err == nil {
			s.db, err = pebble.Open(s.join(dbName), s.options)
		}
		return err
	})
}

// checkFormat tells a newer database from a damaged one, which Pebble's errors do not.
func (s *store) checkFormat() error {
	marker, err := atomicfs.ReadMarker(s.fs, s.join(dbName), formatMarker)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if found, bad := strconv.ParseUint(marker, 10, 64); bad == nil && found > uint64(format) {
		return fmt.Errorf("its database has format version %d, and this release reads up to %d; %w", found, uint64(format), flow.ErrNewer)
	}
	return err
}

func (s *store) Scratch() string { return s.join(scratchDir) }

func (s *store) Stamp() ([]byte, error) { return s.get(stampKey) }

// get gives nil for a key without an entry.
func (s *store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, s.fail(err)
	}
	return slices.Clone(value), closer.Close()
}

func (s *store) Close() error {
	err := s.guard(s.db.Close)
	if s.lock == nil {
		return err
	}
	return cmp.Or(err, s.lock.Close())
}

func (s *store) Size() int64 {
	// The estimate fails only for a range that is upside down.
	tables, _ := s.db.EstimateDiskUsage(nil, []byte{0xff, 0xff, 0xff})
	return int64(tables + s.db.Metrics().WAL.Size)
}

func (s *store) Purge(ctx context.Context, space flow.Space, keep func(key []byte) bool) error {
	return s.Sweep(ctx, space[:], space.End(), keep)
}

// Sweep copies what stays into new tables and cuts the old ones out. Deleting
// key by key would first add to the disk, and leave the rest to compactions.
func (s *store) Sweep(ctx context.Context, from, to []byte, keep func(key []byte) bool) error {
	// Pebble cuts only between prefixes.
	if to = to[:min(len(to), flow.PrefixBytes)]; bytes.Compare(from, to) >= 0 {
		return nil
	}
	kept := &run{store: s}
	defer kept.discard()
	swept := pebble.KeyRange{Start: from, End: to}
	if keep != nil {
		if err := kept.copy(ctx, swept, keep); err != nil {
			return s.fail(err)
		}
	}
	return s.guard(func() error {
		if len(kept.paths) == 0 {
			return s.db.Excise(ctx, swept)
		}
		_, err := s.db.IngestAndExcise(ctx, kept.paths, nil, nil, swept)
		return err
	})
}

// copy writes the stored entries of a range that keep accepts into tables.
func (r *run) copy(ctx context.Context, keys pebble.KeyRange, keep func(key []byte) bool) error {
	it, err := r.db.NewIter(&pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End})
	if err != nil {
		return err
	}
	for n, ok := 0, it.First(); ok && err == nil; n, ok = n+1, it.Next() {
		if keep(it.Key()) {
			err = r.write(pebble.InternalKeyKindSet, it.Key(), it.Value())
		}
		if n%4096 == 0 {
			err = cmp.Or(err, ctx.Err())
		}
	}
	return cmp.Or(it.Close(), err, r.closeTable())
}
