package rowindex

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
)

// A Mark is a moment in the life of an index. The zero value is its start.
type Mark int64

// Mark returns the present moment.
func (x *Index) Mark() Mark { return x.made }

// A Row is where a key is. Sequence is valid only during the visit.
type Row struct {
	File     *File
	Position int64
	Sequence []byte
}

// A Finder looks keys up in rising order, for one goroutine. It reads each block
// at most once, and only those that may hold the keys.
type Finder struct{ cursors []*cursor }

// NewFinder returns one for the files that were indexed after a moment. It is
// valid until the index next changes.
func (x *Index) NewFinder(after Mark) *Finder {
	f := &Finder{}
	for _, r := range x.runs {
		if r.made > after {
			f.cursors = append(f.cursors, newCursor(r))
		}
	}
	return f
}

// Find visits the rows of a key that still count. The key must be above the last one's.
func (f *Finder) Find(key []byte, visit func(Row)) error {
	for _, c := range f.cursors {
		err := c.seek(key)
		for ; err == nil && bytes.Equal(c.key, key); err = c.next() {
			if row, counts := c.row(); counts {
				visit(row)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxAhead is the most blocks that one read takes.
const maxAhead = 32

// A cursor goes forward through a run.
type cursor struct {
	*run
	// key and value are the present entry's. Key is nil before the first and after the last.
	key, value []byte
	// rest is what follows them in the block with that number.
	rest  []byte
	block int
	// window holds the blocks from first up to end.
	window     []byte
	first, end int
}

func newCursor(r *run) *cursor { return &cursor{run: r, block: -1} }

// seek moves to the first entry that is not below a key.
func (c *cursor) seek(key []byte) error {
	hash := hashOf(key)
	if c.block < 0 || c.block < len(c.lastHashes) && c.lastHashes[c.block] < hash {
		skipped, _ := slices.BinarySearch(c.lastHashes[c.block+1:], hash)
		c.block, c.rest = c.block+skipped, nil
		if err := c.next(); err != nil {
			return err
		}
	}
	for c.key != nil && isBefore(c.key, key) {
		if err := c.next(); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) next() error {
	if len(c.rest) == 0 {
		c.key, c.block = nil, min(c.block+1, len(c.lastHashes))
		if c.block == len(c.lastHashes) {
			return nil
		}
		if err := c.loadBlock(); err != nil {
			c.damaged.Store(true)
			return fmt.Errorf("%w: %s: %w", ErrDamaged, c.path, err)
		}
	}
	c.key, c.rest = cutBytes(c.rest)
	c.value, c.rest = cutBytes(c.rest)
	return nil
}

func cutBytes(data []byte) (first, rest []byte) {
	if n := int(data[0]); n < 0x80 {
		return data[1 : 1+n], data[1+n:]
	}
	n, used := binary.Uvarint(data)
	return data[used:][:n], data[used:][n:]
}

// loadBlock reads further ahead for as long as no block is skipped.
func (c *cursor) loadBlock() error {
	if c.block >= c.end {
		ahead := 1
		if c.block == c.end && len(c.window) < 64<<10 {
			ahead = min(2*(c.end-c.first)+1, maxAhead)
		}
		c.first, c.end = c.block, min(c.block+ahead, len(c.lastHashes))
		size := int(c.starts[c.end] - c.starts[c.first])
		c.window = slices.Grow(c.window[:0], size)[:size]
		if _, err := c.data.ReadAt(c.window, c.starts[c.first]); err != nil {
			return err
		}
	}
	base := c.starts[c.first]
	block := c.window[c.starts[c.block]-base : c.starts[c.block+1]-base]
	entries, sum := block[:len(block)-sumBytes], block[len(block)-sumBytes:]
	if crc32.Checksum(entries, castagnoli) != binary.LittleEndian.Uint32(sum) {
		return errChecksum
	}
	c.rest = entries
	return nil
}

// row reads the present entry, and reports whether it still counts.
func (c *cursor) row() (_ Row, counts bool) {
	slot, a := binary.Uvarint(c.value)
	position, b := binary.Uvarint(c.value[a:])
	f := c.files[slot]
	return Row{f, int64(position), c.value[a+b:]}, f != nil && !f.Deleted.Contains(position)
}
