package tables

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/storage"
)

// copiesVersion is that of a pin, and of the indexes and parts that it leads to.
const copiesVersion = 1

// uploads is how many parts are stored at once.
const uploads = 4

// ErrNoCopy says that a batch's tables cannot be had as it saw them.
var ErrNoCopy = errors.New("the copy of its lookup tables is gone")

// Copies is a folder that keeps tables as some batches saw them.
//
//	batches/BATCH-WRITER.json  a pin: the index of each table, for one process's batch
//	parts/SHA256               a part, or an index, which lists the digests of a content's parts
//
// Invariants:
//  1. A pin is stored before its parts, and a sweep lists the parts before it reads the
//     pins. So it spares what another process is just storing.
//  2. A pin belongs to one process. Copies of a job that race for a batch may have read
//     different tables, and the receipts tell whose rows the sinks took.
type Copies struct {
	Store storage.Store
	Dir   string
}

// A pin says which content of each table a batch saw.
type pin struct {
	Version int                    `json:"version"`
	Tables  map[string]pinnedTable `json:"tables"`
}

type pinnedTable struct {
	// Columns is in Spark DDL.
	Columns string `json:"columns"`
	Index   string `json:"index"`
}

func (s *Copies) pinsDir() string  { return path.Join(s.Dir, "batches") }
func (s *Copies) partsDir() string { return path.Join(s.Dir, "parts") }

func pinName(batch int64, writer string) string {
	return fmt.Sprintf("%d-%s.json", batch, url.QueryEscape(writer))
}

// batchOf takes the name of a pin, or of what a crash has left of one.
func batchOf(name string) (batch int64, ok bool) {
	digits, _, _ := strings.Cut(strings.TrimLeft(name, "."), "-")
	batch, err := strconv.ParseInt(digits, 10, 64)
	return batch, err == nil
}

func (s *Copies) putPin(ctx context.Context, name string, p pin) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return s.Store.Put(ctx, path.Join(s.pinsDir(), name), append(data, '\n'))
}

// readPin's error wraps [ErrNoCopy] if the pin is missing or damaged.
func (s *Copies) readPin(ctx context.Context, name string) (p pin, _ error) {
	name = path.Join(s.pinsDir(), name)
	data, err := s.get(ctx, name)
	if err != nil {
		return p, err
	}
	switch version, err := storage.DecodeVersioned(data, copiesVersion, &p, func() error { return nil }); {
	case version > copiesVersion:
		return p, fmt.Errorf("a newer Weir wrote %s (version %d); upgrade Weir", s.Store.Path(name), version)
	case err != nil:
		return p, fmt.Errorf("%w: %s is damaged: %w", ErrNoCopy, s.Store.Path(name), err)
	}
	return p, nil
}

// pinsOf names the pins that any process has stored for a batch.
func (s *Copies) pinsOf(ctx context.Context, batch int64) ([]string, error) {
	names, err := s.Store.List(ctx, s.pinsDir())
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, fmt.Sprint(batch, "-")) }), err
}

func (s *Copies) get(ctx context.Context, name string) ([]byte, error) {
	data, err := s.Store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrNoCopy, s.Store.Path(name))
	}
	return data, err
}

// readPart gives a part or an index. A damaged one is deleted, so that it can be stored again.
func (s *Copies) readPart(ctx context.Context, name string) ([]byte, error) {
	if sum, err := hex.DecodeString(name); err != nil || len(sum) != sha256.Size {
		return nil, fmt.Errorf("%w: a file in %s is damaged", ErrNoCopy, s.Store.Path(s.pinsDir()))
	}
	file := path.Join(s.partsDir(), name)
	data, err := s.get(ctx, file)
	if err == nil && nameOf(data) != name {
		return nil, errors.Join(fmt.Errorf("%w: %s was damaged", ErrNoCopy, s.Store.Path(file)), s.Store.Delete(ctx, file))
	}
	return data, err
}

// partsOf names those that an index lists.
func partsOf(index []byte) (names []string) {
	for sum := range slices.Chunk(index, sha256.Size) {
		names = append(names, hex.EncodeToString(sum))
	}
	return names
}

// fetch fills an empty content.
func (s *Copies) fetch(ctx context.Context, c *content, indexName string) error {
	index, err := s.readPart(ctx, indexName)
	if err != nil {
		return err
	}
	for _, name := range partsOf(index) {
		part, err := s.readPart(ctx, name)
		if err != nil {
			return err
		}
		if err := c.addPart(part); err != nil {
			return err
		}
	}
	return nil
}

// store adds the parts of a content that the folder lacks, and its index.
func (s *Copies) store(ctx context.Context, c *content) error {
	present, err := s.Store.List(ctx, s.partsDir())
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(uploads)
	added := map[string]bool{}
	add := func(name string, data []byte) error {
		if _, there := slices.BinarySearch(present, name); !there && !added[name] {
			added[name], data = true, bytes.Clone(data)
			group.Go(func() error { return s.Store.Put(running, path.Join(s.partsDir(), name), data) })
		}
		return running.Err()
	}
	if err = c.eachPart(add); err == nil {
		err = add(nameOf(c.index), c.index)
	}
	if failed := group.Wait(); failed != nil {
		return failed
	}
	if err != nil {
		return err
	}
	// A process that was killed may have left parts that are not durable yet.
	return s.Store.Settle(ctx, s.partsDir())
}

// dropPins deletes those of the batches up to one, and names the others.
func (s *Copies) dropPins(ctx context.Context, upTo int64) (left []string, _ error) {
	names, err := s.Store.List(ctx, s.pinsDir())
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch batch, ok := batchOf(name); {
		case ok && batch <= upTo:
			if err := s.Store.Delete(ctx, path.Join(s.pinsDir(), name)); err != nil {
				return nil, err
			}
		case ok && !strings.HasPrefix(name, "."):
			left = append(left, name)
		}
	}
	return left, nil
}

// sweep is dropPins, and also deletes the parts that none of some contents has.
// It reports false if a later batch's pin kept it from that.
func (s *Copies) sweep(ctx context.Context, upTo int64, kept []*content) (swept bool, _ error) {
	present, err := s.Store.List(ctx, s.partsDir())
	if err != nil {
		return false, err
	}
	if left, err := s.dropPins(ctx, upTo); err != nil || len(left) > 0 {
		return false, err
	}
	needed := map[string]bool{}
	for _, c := range kept {
		for _, name := range append(partsOf(c.index), nameOf(c.index)) {
			needed[name] = true
		}
	}
	for _, name := range present {
		if needed[name] {
			continue
		}
		if err := s.Store.Delete(ctx, path.Join(s.partsDir(), name)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Clear deletes all that the folder has.
func (s *Copies) Clear(ctx context.Context) error {
	_, err := s.sweep(ctx, 1<<63-1, nil)
	return err
}
