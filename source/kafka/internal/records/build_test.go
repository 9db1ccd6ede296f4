package records

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/source"
)

// A packing is one way that producers compress a batch.
type packing struct {
	name  string
	codec int16
	pack  func([]byte) []byte
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func written(data []byte, open func(io.Writer) io.WriteCloser) []byte {
	var b bytes.Buffer
	w := open(&b)
	must(w.Write(data))
	must(0, w.Close())
	return b.Bytes()
}

func packLZ4(options ...lz4.Option) func([]byte) []byte {
	return func(data []byte) []byte {
		return written(data, func(to io.Writer) io.WriteCloser {
			w := lz4.NewWriter(to)
			return must(w, w.Apply(options...))
		})
	}
}

// packLinkedLZ4 writes blocks that refer to the ones before, which lz4.Writer cannot.
func packLinkedLZ4(data []byte) []byte {
	frame := []byte{0x04, 0x22, 0x4d, 0x18, 0x40, 0x40, 0xc0}
	for at := 0; at < len(data); at += 30_000 {
		plain := data[at:min(at+30_000, len(data))]
		block := make([]byte, lz4.CompressBlockBound(len(plain)))
		block = block[:must(lz4.CompressBlockWithDict(plain, block, data[:at]))]
		frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(block))), block...)
	}
	return append(frame, 0, 0, 0, 0)
}

var (
	zstdEncoder = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest)))
	gzipWriter  = must(gzip.NewWriterLevel(nil, gzip.BestSpeed))

	plain    = packing{"none", codecNone, func(b []byte) []byte { return b }}
	javaLZ4  = packing{"lz4 in 64 KiB blocks", codecLZ4, packLZ4(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))}
	zstdPack = packing{"zstd", codecZstd, func(b []byte) []byte { return zstdEncoder.EncodeAll(b, nil) }}
	packings = []packing{
		plain, javaLZ4, zstdPack,
		{"gzip", codecGzip, func(b []byte) []byte {
			return written(b, func(to io.Writer) io.WriteCloser { gzipWriter.Reset(to); return gzipWriter })
		}},
		{"bare snappy", codecSnappy, func(b []byte) []byte { return snappy.Encode(nil, b) }},
		{"xerial snappy", codecSnappy, func(b []byte) []byte { return xerial.Encode(nil, b) }},
		{"lz4 in 4 MiB blocks", codecLZ4, packLZ4()},
		{"lz4 with every option", codecLZ4, func(b []byte) []byte {
			return packLZ4(lz4.BlockSizeOption(lz4.Block256Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(b))))(b)
		}},
		{"linked lz4", codecLZ4, packLinkedLZ4},
	}
)

func encodeRecords(records []kmsg.Record) []byte {
	var all []byte
	for _, r := range records {
		body := r.AppendTo(nil)[1:] // its Length is 0, which takes one byte
		all = append(binary.AppendVarint(all, int64(len(body))), body...)
	}
	return all
}

// seal completes a batch's header around its packed records.
func seal(b kmsg.RecordBatch) []byte {
	b.Magic, b.Length = 2, int32(headerSize-atLeaderEpoch+len(b.Records))
	return resum(b.AppendTo(nil))
}

func resum(b []byte) []byte {
	binary.BigEndian.PutUint32(b[atCRC:], crc32.Checksum(b[atAttributes:], castagnoli))
	return b
}

// batchOf makes a batch with one record for each value.
func batchOf(base int64, p packing, values ...[]byte) []byte {
	records := make([]kmsg.Record, len(values))
	for i, value := range values {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Value: value}
	}
	n := int32(len(values))
	return seal(kmsg.RecordBatch{FirstOffset: base, Attributes: p.codec, LastOffsetDelta: n - 1, ProducerID: -1, NumRecords: n, Records: p.pack(encodeRecords(records))})
}

func marker(offset, producer int64, commit bool) []byte {
	key := []byte{0, 0, 0, 0}
	if commit {
		key[3] = 1
	}
	return seal(kmsg.RecordBatch{
		FirstOffset: offset, Attributes: transactionalBit | controlBit, ProducerID: producer,
		NumRecords: 1, Records: encodeRecords([]kmsg.Record{{Key: key, Value: make([]byte, 6)}}),
	})
}

// splitAll copies what s delivers, then spoils the chunk as a consumer may.
func splitAll(s *Splitter, p Piece) (records []source.Record, chunks []int, err error) {
	err = s.Split(context.Background(), p, func(c *source.Chunk) error {
		size := 0
		for _, r := range c.Records {
			r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
			for i, h := range r.Headers {
				r.Headers[i] = source.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
			}
			records, size = append(records, r), size+len(r.Key)+len(r.Value)
		}
		chunks = append(chunks, size)
		slices.Reverse(c.Records)
		c.Records = c.Records[:len(c.Records)/2]
		return nil
	})
	return records, chunks, err
}
