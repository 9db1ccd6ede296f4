package keyindex

import (
	"bytes"
	"encoding/binary"
	"math"
)

// A reference finds an entry. From its highest bits down, it has a tag from the
// key's hash, the number of the entry's block and its place there.
const (
	placeBits  = 18
	blockBits  = 26
	tagShift   = placeBits + blockBits
	blockBytes = 1 << placeBits
	// bytesPerEntry is what the references and the buckets add to an entry.
	bytesPerEntry = 8 + 4
)

// A heldIndex is an index in memory, with a bucket for each entry.
type heldIndex struct {
	// blocks has the entries in the order given. One that outgrows a block has its own.
	blocks  [][]byte
	entries int
	bytes   int64
	// The references of bucket b are those from starts[b] up to starts[b+1].
	starts     []uint32
	references []uint64
}

func (x *heldIndex) Size() int64  { return x.bytes + bytesPerEntry*int64(x.entries) }
func (x *heldIndex) InFile() bool { return false }
func (x *heldIndex) Close()       { *x = heldIndex{} }

// full reports whether one more entry might be beyond a reference's reach.
func (x *heldIndex) full() bool { return x.entries == math.MaxInt32 || len(x.blocks) == 1<<blockBits }

func (x *heldIndex) add(key, value []byte) {
	need, last := len(key)+len(value)+2*binary.MaxVarintLen32, len(x.blocks)-1
	if last < 0 || len(x.blocks[last])+need > min(cap(x.blocks[last]), blockBytes) {
		// Blocks start small, since most tables are.
		size := max(need, int(min(blockBytes, max(4<<10, x.bytes/4))))
		x.blocks = append(x.blocks, make([]byte, 0, size))
		x.bytes += int64(size)
		last++
	}
	x.blocks[last] = appendEntry(x.blocks[last], key, value)
	x.entries++
}

// drain hands the entries over in order, and frees each block as it goes.
func (x *heldIndex) drain(add func(key, value []byte) error) error {
	for i, rest := range x.blocks {
		x.blocks[i] = nil
		for len(rest) > 0 {
			var key, value []byte
			key, value, rest = cutEntry(rest)
			if err := add(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish sorts the references by counting, which keeps a key's entries in order.
func (x *heldIndex) finish() {
	buckets := max(1, x.entries)
	counts := make([]uint32, buckets+2)
	x.eachBlock(func(hashes, _ []uint64) {
		for _, hash := range hashes {
			counts[bucketOf(hash, buckets)+2]++
		}
	})
	for i := 2; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
	// Each bucket's start moves on to its end, which is the next one's start.
	next := counts[1:]
	x.references = make([]uint64, x.entries)
	x.eachBlock(func(hashes, places []uint64) {
		for i, hash := range hashes {
			at := &next[bucketOf(hash, buckets)]
			x.references[*at] = hash<<tagShift | places[i]
			*at++
		}
	})
	x.starts = counts[:buckets+1]
}

// eachBlock visits the hashes and the places of each block's entries.
func (x *heldIndex) eachBlock(visit func(hashes, places []uint64)) {
	var hashes, places []uint64
	for i, block := range x.blocks {
		hashes, places = hashes[:0], places[:0]
		for rest := block; len(rest) > 0; {
			places = append(places, uint64(i)<<placeBits|uint64(len(block)-len(rest)))
			var key []byte
			key, _, rest = cutEntry(rest)
			hashes = append(hashes, hashOf(key))
		}
		visit(hashes, places)
	}
}

func (x *heldIndex) entry(reference uint64) []byte {
	return x.blocks[reference>>placeBits&(1<<blockBits-1)][reference&(blockBytes-1):]
}

func (x *heldIndex) NewProbe() Probe { return &heldProbe{index: x} }

// stride is how many keys take each step of a probe together. A step's cache
// misses then overlap, and what they fetch is still there for the next.
const stride = 256

type heldProbe struct {
	index  *heldIndex
	hashes [stride]uint64
	// from and to bound each key's references.
	from, to [stride]uint32
	// fetched keeps the reads alive that only fetch memory.
	fetched uint64
}

func (p *heldProbe) Match(keys *Keys, visit func(int, []byte) error) error {
	x := p.index
	for first := 0; first < len(keys.Ends) && x.entries > 0; first += stride {
		n := min(stride, len(keys.Ends)-first)
		p.locate(keys, first, n)
		for i := range n {
			for _, reference := range x.references[p.from[i]:p.to[i]] {
				if (reference^p.hashes[i]<<tagShift)>>tagShift != 0 {
					continue
				}
				key, value, _ := cutEntry(x.entry(reference))
				if !bytes.Equal(key, keys.at(first+i)) {
					continue
				}
				if err := visit(first+i, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// locate finds the first reference with each key's tag, and fetches its entry.
func (p *heldProbe) locate(keys *Keys, first, n int) {
	x, fetched := p.index, uint64(0)
	last := uint32(x.entries - 1)
	for i := range n {
		p.hashes[i] = hashOf(keys.at(first + i))
	}
	for i := range n {
		bucket := bucketOf(p.hashes[i], x.entries)
		p.from[i], p.to[i] = x.starts[bucket], x.starts[bucket+1]
	}
	for i := range n {
		fetched += x.references[min(p.from[i], last)]
	}
	for i := range n {
		for p.from[i] < p.to[i] && (x.references[p.from[i]]^p.hashes[i]<<tagShift)>>tagShift != 0 {
			p.from[i]++
		}
	}
	for i := range n {
		entry := x.entry(x.references[min(p.from[i], last)])
		fetched += uint64(entry[0]) + uint64(entry[min(len(entry)-1, 40)])
	}
	p.fetched = fetched
}
