package parquetscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// The decoders allocate what their input announces, so each count in a page is
// held against the page's header first.
var errCount = errors.New("it does not hold the number of values that its header gives")

// padding lets the decoders' wide loads run past the end of their input.
const padding = 64

func resize(buffer []byte, n int) []byte { return slices.Grow(buffer[:0], n+padding)[:n] }

func decompress(codec format.CompressionCodec, into, src []byte, size int) ([]byte, error) {
	announced := size
	switch codec {
	case format.Snappy:
		announced, _ = s2.DecodedLen(src)
	case format.Zstd:
		var frame zstd.Header
		if frame.Decode(src) == nil && frame.FrameContentSize > uint64(size) {
			announced = -1
		}
	default:
	}
	if announced != size {
		return nil, errors.New("it does not have the size that its header gives")
	}
	into = resize(into, size)
	if size == 0 {
		return into, nil
	}
	out, err := parquet.LookupCompressionCodec(codec).Decode(into, src)
	if err == nil && len(out) != size {
		err = fmt.Errorf("it has %d bytes in place of %d", len(out), size)
	}
	return out, err
}

// cutRuns returns the runs of the RLE hybrid encoding that hold n values.
func cutRuns(src []byte, width, n int) ([]byte, error) {
	// A writer may fill up its last group, or its last block of groups.
	const slack = 1 << 12
	at := 0
	for n > 0 {
		header, size := binary.Uvarint(src[at:])
		if size <= 0 || header>>1 > uint64(n+slack) {
			return nil, errCount
		}
		count, length := int(header>>1), (width+7)/8
		if header&1 != 0 {
			count, length = count*8, count*width
		}
		at += size + length
		n -= count
		if at > len(src) {
			return nil, errCount
		}
	}
	return src[:at], nil
}

// decodeLevels reads n levels, of which none may be above highest.
func decodeLevels(into, src []byte, highest uint8, n int) ([]byte, error) {
	levels := rle.Encoding{BitWidth: bits.Len8(highest)}
	src, err := cutRuns(src, levels.BitWidth, n)
	if err != nil {
		return nil, err
	}
	if into, err = levels.DecodeLevels(resize(into, n), src); err != nil {
		return nil, err
	}
	if into = into[:n]; n > 0 && slices.Max(into) > highest {
		return nil, errors.New("a level is deeper than its column")
	}
	return into, nil
}

// leadingLevels reads levels from the start of a version 1 page, and returns the rest.
func leadingLevels(into, page []byte, how format.Encoding, highest uint8, n int) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return nil, page, nil
	case how == format.BitPacked: // the first writers' encoding, with the highest bit first
		width := bits.Len8(highest)
		rest, levels = page[(n*width+7)/8:], make([]byte, n)
		for bit := range n * width {
			levels[bit/width] = levels[bit/width]<<1 | page[bit/8]>>(7-bit%8)&1
		}
		return levels, rest, nil
	case len(page) < 4 || int(binary.LittleEndian.Uint32(page)) > len(page)-4:
		return nil, nil, errors.New("its levels do not fit in it")
	}
	end := 4 + binary.LittleEndian.Uint32(page)
	levels, err = decodeLevels(into, page[4:end], highest, n)
	return levels, page[end:], err
}

// decodeIndexes reads n places in a dictionary that has so many entries.
func decodeIndexes(into []int32, src []byte, entries, n int) ([]int32, error) {
	if len(src) == 0 {
		return nil, errCount
	}
	runs, err := cutRuns(src[1:], int(src[0]), n)
	if err != nil {
		return nil, err
	}
	if into, err = parquet.RLEDictionary.DecodeInt32(slices.Grow(into[:0], n+padding), src[:1+len(runs)]); err != nil {
		return nil, err
	}
	for _, index := range into[:n] {
		if uint32(index) >= uint32(entries) {
			return nil, errors.New("it names an entry that its dictionary lacks")
		}
	}
	return into[:n], nil
}

// A decoder reads the values of one leaf column, into buffers that it reuses.
type decoder struct {
	data, bits []byte
	offsets    []uint32
	wide       []int64
}

// decode reads n values. They may share src's memory.
func (d *decoder) decode(leaf *element, how format.Encoding, src []byte, n int) (v values, err error) {
	v = values{count: n, width: leaf.width(), data: src}
	if err := checkAnnounced(how, src, n); err != nil {
		return v, err
	}
	scheme := parquet.LookupEncoding(how)
	switch physical := leaf.Type.V; {
	case physical == format.Boolean:
		v.data, err = d.booleans(scheme, src, n)
	case physical == format.ByteArray:
		d.data, d.offsets, err = scheme.DecodeByteArray(resize(d.data, len(src))[:0], src, d.offsets[:0])
		v.data, v.offsets = d.data, d.offsets
		if err == nil && len(v.offsets) <= n {
			err = errCount
		}
	case physical == format.Int32 && how == format.DeltaBinaryPacked:
		v.data, err = d.deltas(src)
	case how != format.Plain:
		v.data, err = d.numbers(leaf, scheme, src)
	}
	if err == nil && len(v.data) < n*v.width {
		err = errCount
	}
	return v, err
}

// checkAnnounced looks at the count with which the delta and RLE encodings begin.
func checkAnnounced(how format.Encoding, src []byte, n int) error {
	switch how {
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray:
		var count uint64
		for range 3 { // the sizes of blocks and miniblocks come first
			var size int
			if count, size = binary.Uvarint(src); size <= 0 {
				return errCount
			}
			src = src[size:]
		}
		if count != uint64(n) {
			return errCount
		}
	case format.RLE:
		_, err := cutRuns(src[min(4, len(src)):], 1, n)
		return err
	default:
	}
	return nil
}

func (d *decoder) booleans(scheme encoding.Encoding, src []byte, n int) (_ []byte, err error) {
	if d.bits, err = scheme.DecodeBoolean(d.bits[:0], src); err != nil {
		return nil, err
	}
	if len(d.bits)*8 < n {
		return nil, errCount
	}
	d.data = resize(d.data, n)
	for i := range d.data {
		d.data[i] = d.bits[i>>3] >> (i & 7) & 1
	}
	return d.data, nil
}

// deltas reads 32-bit integers as 64-bit ones, since DuckDB may pack their
// differences into 33 bits, which the 32-bit decoder misreads without an error.
func (d *decoder) deltas(src []byte) (_ []byte, err error) {
	if d.wide, err = parquet.DeltaBinaryPacked.DecodeInt64(d.wide[:0], src); err != nil {
		return nil, err
	}
	d.data = d.data[:0]
	for _, v := range d.wide {
		d.data = binary.LittleEndian.AppendUint32(d.data, uint32(v))
	}
	return d.data, nil
}

func (d *decoder) numbers(leaf *element, scheme encoding.Encoding, src []byte) (_ []byte, err error) {
	var out encoding.Values
	into := resize(d.data, 0)
	switch leaf.Type.V {
	case format.Int32:
		out, err = encoding.DecodeInt32(encoding.Int32ValuesFromBytes(into), src, scheme)
	case format.Int64:
		out, err = encoding.DecodeInt64(encoding.Int64ValuesFromBytes(into), src, scheme)
	case format.Float:
		out, err = encoding.DecodeFloat(encoding.FloatValuesFromBytes(into), src, scheme)
	case format.Double:
		out, err = encoding.DecodeDouble(encoding.DoubleValuesFromBytes(into), src, scheme)
	case format.FixedLenByteArray:
		out, err = encoding.DecodeFixedLenByteArray(encoding.FixedLenByteArrayValues(into, leaf.width()), src, scheme)
	default:
		err = fmt.Errorf("%v cannot have the encoding %v", leaf.Type.V, scheme)
	}
	d.data, _ = out.Data()
	return d.data, err
}
