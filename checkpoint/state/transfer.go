package state

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/klauspost/compress/snappy"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// partBytes is the most that one object holds.
const partBytes = 4 << 20

// A transfer moves files between the cache and the object store.
type transfer struct {
	objects
	// room counts the bytes of the parts that are on their way.
	room *semaphore.Weighted
}

// newTransfer takes about a quarter of a memory budget, since it holds each part twice.
func newTransfer(o objects, memory int64) transfer {
	return transfer{o, semaphore.NewWeighted(min(max(memory/8, partBytes), 8*partBytes))}
}

// start moves a part once there is room for it. Small ones count as more, which bounds their number.
func (t transfer) start(ctx context.Context, group *errgroup.Group, bytes int64, move func() error) {
	weight := min(max(bytes, partBytes/8), partBytes)
	if err := t.room.Acquire(ctx, weight); err != nil {
		group.Go(func() error { return err })
		return
	}
	group.Go(func() error {
		defer t.room.Release(weight)
		return move()
	})
}

// An upload stores the files of one snapshot or one commit.
type upload struct {
	transfer
	// prefix starts the name of each of its objects.
	prefix string
	count  atomic.Int64
	// stored has, by checksum, the parts that need not be sent again.
	stored map[string]part
}

func (t transfer) newUpload(number int64) *upload {
	return &upload{transfer: t, prefix: numbered(number) + "-" + rand.Text() + "-"}
}

// A content is a file to upload, in memory or else on the disk.
type content struct {
	name, path string
	data       []byte
}

func contentAt(path string) content { return content{name: filepath.Base(path), path: path} }

func (c content) size() (int64, error) {
	if c.path == "" {
		return int64(len(c.data)), nil
	}
	info, err := os.Stat(c.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (c content) read(at, size int64) ([]byte, error) {
	if c.path == "" {
		return c.data[at : at+size], nil
	}
	f, err := os.Open(c.path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, at)
	return data, cmp.Or(err, f.Close())
}

func (u *upload) send(ctx context.Context, contents ...content) ([]file, error) {
	group, ctx := errgroup.WithContext(ctx)
	files := make([]file, len(contents))
	for i, c := range contents {
		size, err := c.size()
		if err != nil {
			return nil, errors.Join(unreachable(err), group.Wait())
		}
		files[i] = file{c.name, make([]part, (size+partBytes-1)/partBytes)}
		for n := range files[i].Parts {
			at := int64(n) * partBytes
			u.start(ctx, group, size-at, func() error {
				data, err := c.read(at, min(size-at, partBytes))
				if err != nil {
					return unreachable(err)
				}
				files[i].Parts[n], err = u.sendPart(ctx, data)
				return err
			})
		}
	}
	return files, group.Wait()
}

func (u *upload) sendPart(ctx context.Context, data []byte) (part, error) {
	sum := checksum(data)
	if p, known := u.stored[sum]; known {
		return p, nil
	}
	p := part{fmt.Sprint(u.prefix, u.count.Add(1)), int64(len(data)), sum}
	packed := snappy.Encode(nil, data)
	return p, retry(ctx, func() error { return u.store.Put(ctx, u.partName(p.Object), packed) })
}

func (t transfer) missing(p part) error {
	return fmt.Errorf("the state's file %s is missing", t.store.Path(t.partName(p.Object)))
}

func (t transfer) fetchPart(ctx context.Context, p part) ([]byte, error) {
	name := t.partName(p.Object)
	packed, err := t.get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, t.missing(p)
	} else if err != nil {
		return nil, err
	}
	if size, err := snappy.DecodedLen(packed); err == nil && int64(size) == p.Bytes {
		if data, err := snappy.Decode(nil, packed); err == nil && checksum(data) == p.Checksum {
			return data, nil
		}
	}
	return nil, fmt.Errorf("the state's file %s is damaged: %w", t.store.Path(name), errChecksum)
}

// read fetches a small file into memory.
func (t transfer) read(ctx context.Context, f file) (io.Reader, error) {
	var all bytes.Buffer
	for _, p := range f.Parts {
		data, err := t.fetchPart(ctx, p)
		if err != nil {
			return nil, err
		}
		all.Write(data)
	}
	return &all, nil
}

// download fetches files into a folder, durably.
func (t transfer) download(ctx context.Context, dir string, files []file) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range files {
		path := filepath.Join(dir, filepath.Base(f.Name))
		if len(f.Parts) == 0 {
			group.Go(func() error { return unreachable(writeAt(path, nil, 0)) })
		}
		for n, p := range f.Parts {
			t.start(ctx, group, p.Bytes, func() error {
				data, err := t.fetchPart(ctx, p)
				if err != nil {
					return err
				}
				return unreachable(writeAt(path, data, int64(n)*partBytes))
			})
		}
	}
	return group.Wait()
}

func writeAt(path string, data []byte, at int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, at)
	return cmp.Or(err, f.Sync(), f.Close())
}
