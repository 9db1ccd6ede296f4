package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The codecs, as a batch's attributes number them.
const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

// streamBlock is how much is taken at a time from a codec without blocks.
const streamBlock = 128 << 10

// An inflater decompresses one batch a block at a time.
type inflater interface {
	// appendBlock appends the next block to dst, and returns io.EOF, perhaps
	// beside the last bytes, once there are no more.
	appendBlock(dst []byte) ([]byte, error)
}

// inflaters keeps each codec's state from batch to batch.
type inflaters struct {
	source bytes.Reader
	stream streamInflater
	snappy snappyInflater
	lz4    lz4Inflater
	linked *lz4.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
}

func (f *inflaters) open(codec byte, data []byte) (inflater, error) {
	f.source.Reset(data)
	switch codec {
	case codecGzip:
		f.stream.from = &f.gzip
		return &f.stream, f.gzip.Reset(&f.source)
	case codecSnappy:
		f.snappy.reset(data)
		return &f.snappy, nil
	case codecLZ4:
		if !isLinked(data) {
			f.lz4 = lz4Inflater{rest: data}
			return &f.lz4, nil
		}
		if f.linked == nil {
			f.linked = lz4.NewReader(nil)
		}
		f.linked.Reset(&f.source)
		f.stream.from = f.linked
		return &f.stream, nil
	case codecZstd:
		return &f.stream, f.openZstd()
	}
	return nil, fmt.Errorf("there is no compression codec %d", codec)
}

func (f *inflaters) openZstd() (err error) {
	if f.zstd == nil {
		// With a concurrency of one the decoder starts no goroutine.
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxRecord), zstd.WithDecodeBuffersBelow(0))
		if err != nil {
			return err
		}
	}
	f.stream.from = f.zstd
	return f.zstd.Reset(&f.source)
}

// forget lets go of the response that the last batch lay in.
func (f *inflaters) forget() {
	f.source.Reset(nil)
	f.snappy.rest, f.lz4.rest = nil, nil
}

type streamInflater struct{ from io.Reader }

func (f *streamInflater) appendBlock(dst []byte) ([]byte, error) {
	dst = slices.Grow(dst, streamBlock)
	n, err := f.from.Read(dst[len(dst) : len(dst)+streamBlock])
	return dst[:len(dst)+n], err
}

// The Java client frames its Snappy blocks as the xerial library does: this
// magic, two versions, and a length before each block. Others send one bare block.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderSize = 16

type snappyInflater struct {
	rest   []byte
	framed bool
}

func (f *snappyInflater) reset(data []byte) {
	f.rest, f.framed = data, bytes.HasPrefix(data, xerialMagic)
}

func (f *snappyInflater) appendBlock(dst []byte) ([]byte, error) {
	for f.framed && len(f.rest) >= xerialHeaderSize && bytes.HasPrefix(f.rest, xerialMagic) {
		f.rest = f.rest[xerialHeaderSize:]
	}
	block := f.rest
	if len(block) == 0 {
		return dst, io.EOF
	}
	if f.rest = nil; f.framed {
		if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
			return dst, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(block))
		block, f.rest = block[4:end], block[end:]
	}
	size, err := s2.DecodedLen(block)
	if err != nil {
		return dst, err
	}
	// No three bytes of Snappy stand for more than 64.
	if size/22 > len(block) {
		return dst, errors.New("a Snappy block claims more than it can hold")
	}
	if size > MaxRecord {
		return dst, tooLarge("a Snappy block", MaxRecord)
	}
	dst = slices.Grow(dst, size)
	if _, err := s2.Decode(dst[len(dst):len(dst)+size], block); err != nil {
		return dst, err
	}
	return dst[:len(dst)+size], nil
}
