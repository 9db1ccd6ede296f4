package keyindex

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/rows/spill"
)

const (
	// bucketBytes is the size that a file's buckets have if memory allows so many.
	bucketBytes = 512
	// leastBuckets keeps an index with next to no memory from being one long scan.
	leastBuckets = 1 << 12
)

// A fileBuilder sorts entries by their keys' hashes, and then by their number.
type fileBuilder struct {
	memory  int64
	sorter  *spill.Sorter
	entries uint64
	bytes   int64
	// order and entry are reused from call to call.
	order, entry []byte
}

func newFileBuilder(memory int64) *fileBuilder {
	return &fileBuilder{memory: memory, sorter: spill.NewSorter("", 1, int(max(memory/2, 64<<10)))}
}

func (b *fileBuilder) add(key, value []byte) error {
	b.order = binary.BigEndian.AppendUint64(b.order[:0], hashOf(key))
	b.order = binary.BigEndian.AppendUint64(b.order, b.entries)
	b.entry = appendEntry(b.entry[:0], key, value)
	b.entries++
	b.bytes += int64(len(b.entry))
	return failed(b.sorter.Add(b.order, b.entry))
}

func (b *fileBuilder) finish(ctx context.Context) (Index, error) {
	if err := b.sorter.Seal(); err != nil {
		return nil, failed(err)
	}
	file, err := os.CreateTemp("", "weir-lookup-")
	if err != nil {
		return nil, failed(err)
	}
	// Without a name, no crash leaves it behind. Where that fails, Close removes it.
	_ = os.Remove(file.Name())
	buckets := min(b.bytes/bucketBytes+1, max(b.memory/2/8, leastBuckets), 1<<31)
	x := &fileIndex{file: file, starts: make([]int64, 0, buckets+1)}
	if err := x.write(ctx, spill.Merge([]*spill.Sorter{b.sorter}, 0, int(b.memory/4)), int(buckets)); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it outgrows its share of memoryLimit, and its temporary file fails: %w; give TMPDIR room, or raise memoryLimit", spill.Cause(err))
}

// A fileIndex is an index in a file. Memory holds only where each bucket starts,
// so a key costs one read.
type fileIndex struct {
	file   *os.File
	starts []int64
}

func (x *fileIndex) write(ctx context.Context, sorted *spill.Stream, buckets int) error {
	out := bufio.NewWriterSize(x.file, 256<<10)
	var size int64
	for n := 0; sorted.Key != nil; n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		for bucket := bucketOf(binary.BigEndian.Uint64(sorted.Key), buckets); len(x.starts) <= bucket; {
			x.starts = append(x.starts, size)
		}
		if _, err := out.Write(sorted.Value); err != nil {
			return failed(err)
		}
		size += int64(len(sorted.Value))
		sorted.Next()
	}
	for len(x.starts) <= buckets {
		x.starts = append(x.starts, size)
	}
	if sorted.Err != nil {
		return failed(sorted.Err)
	}
	return failed(out.Flush())
}

func (x *fileIndex) Size() int64     { return 8 * int64(cap(x.starts)) }
func (x *fileIndex) InFile() bool    { return true }
func (x *fileIndex) NewProbe() Probe { return &fileProbe{index: x} }

func (x *fileIndex) Close() {
	// Nothing in the file is wanted any more.
	_, _ = x.file.Close(), os.Remove(x.file.Name())
	x.starts = nil
}

const (
	// aheadBytes is how much a probe reads before it looks at any of it.
	aheadBytes = 512 << 10
	// stepBytes is the most that one read takes of a bucket.
	stepBytes = 64 << 10
	// readers is how many reads a probe has under way. A disk serves several in the time of one.
	readers = 8
)

type fileProbe struct {
	index *fileIndex
	reads []read
	// ahead has the start of each read's bucket, and more the rest of a long one.
	ahead, more []byte
}

// A read is of one key's bucket.
type read struct {
	key        int
	start, end int64
	data       []byte
}

func (p *fileProbe) Match(keys *Keys, visit func(int, []byte) error) error {
	for next := 0; next < len(keys.Ends); {
		next = p.plan(keys, next)
		if err := p.readAhead(); err != nil {
			return err
		}
		for _, r := range p.reads {
			if err := p.scan(r, keys.at(r.key), visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// plan lists the reads for some keys from the first on, and returns the key after them.
func (p *fileProbe) plan(keys *Keys, first int) (next int) {
	if p.ahead == nil {
		p.ahead = make([]byte, aheadBytes+stepBytes)
	}
	p.reads = p.reads[:0]
	starts, used := p.index.starts, 0
	for next = first; next < len(keys.Ends) && used < aheadBytes; next++ {
		key := keys.at(next)
		bucket := bucketOf(hashOf(key), len(starts)-1)
		r := read{key: next, start: starts[bucket], end: starts[bucket+1]}
		if size := int(min(r.end-r.start, stepBytes)); size > 0 && len(key) > 0 {
			r.data = p.ahead[used : used+size]
			p.reads = append(p.reads, r)
			used += size
		}
	}
	return next
}

func (p *fileProbe) readAhead() error {
	var group errgroup.Group
	for share := range slices.Chunk(p.reads, len(p.reads)/readers+1) {
		group.Go(func() error {
			for _, r := range share {
				if _, err := p.index.file.ReadAt(r.data, r.start); err != nil {
					return failed(err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// scan visits a key's values in its bucket.
func (p *fileProbe) scan(r read, wanted []byte, visit func(int, []byte) error) error {
	rest, at := r.data, r.start+int64(len(r.data))
	for {
		var key, value []byte
		key, value, rest = cutEntry(rest)
		switch {
		case key == nil && at == r.end:
			return nil
		case key == nil:
			// Reading as much again gets to the end of a long entry in a few steps.
			held := len(rest)
			size := int(min(r.end-at, int64(max(stepBytes, held))))
			p.more = slices.Grow(append(p.more[:0], rest...), size)[:held+size]
			if _, err := p.index.file.ReadAt(p.more[held:], at); err != nil {
				return failed(err)
			}
			rest, at = p.more, at+int64(size)
		case bytes.Equal(key, wanted):
			if err := visit(r.key, value); err != nil {
				return err
			}
		}
	}
}
