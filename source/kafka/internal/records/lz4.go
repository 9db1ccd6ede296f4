package records

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// The LZ4 frame format.
const (
	lz4Magic      = 0x184D2204
	lz4HeaderSize = 7 // magic, flags, block size and checksum

	lz4Version         = 0xC0
	lz4Version1        = 0x40
	lz4Independent     = 0x20
	lz4BlockChecksum   = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04
	lz4Dictionary      = 0x01

	lz4Stored = 1 << 31
)

// isLinked reports a frame whose blocks refer to earlier ones.
func isLinked(frame []byte) bool { return len(frame) > 4 && frame[4]&lz4Independent == 0 }

// An lz4Inflater decodes frames of independent blocks straight into the
// window, which saves lz4.Reader's two copies. It skips the frame's checksums,
// since the batch's CRC has covered the same bytes.
type lz4Inflater struct {
	rest  []byte
	flags byte
	// blockSize is the most that a block may hold, and 0 between frames.
	blockSize int
}

func (f *lz4Inflater) take(n int) ([]byte, error) {
	if n > len(f.rest) {
		return nil, io.ErrUnexpectedEOF
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken, nil
}

// skipIf passes a field of n bytes that is there only if the frame has flag.
func (f *lz4Inflater) skipIf(flag byte, n int) (err error) {
	if f.flags&flag != 0 {
		_, err = f.take(n)
	}
	return err
}

func (f *lz4Inflater) openFrame() error {
	header, err := f.take(lz4HeaderSize)
	if err != nil {
		return err
	}
	f.flags = header[4]
	sizeCode := header[5] >> 4 & 7
	if binary.LittleEndian.Uint32(header) != lz4Magic || sizeCode < 4 ||
		f.flags&(lz4Version|lz4Independent|lz4Dictionary) != lz4Version1|lz4Independent {
		return errors.New("not an LZ4 frame as Kafka writes them")
	}
	f.blockSize = 1 << (8 + 2*sizeCode)
	return f.skipIf(lz4ContentSize, 8)
}

func (f *lz4Inflater) appendBlock(dst []byte) ([]byte, error) {
	if f.blockSize == 0 {
		if len(f.rest) == 0 {
			return dst, io.EOF
		}
		if err := f.openFrame(); err != nil {
			return dst, err
		}
	}
	prefix, err := f.take(4)
	if err != nil {
		return dst, err
	}
	word := binary.LittleEndian.Uint32(prefix)
	if word == 0 {
		f.blockSize = 0
		return dst, f.skipIf(lz4ContentChecksum, 4)
	}
	block, err := f.take(int(word &^ lz4Stored))
	if err == nil {
		err = f.skipIf(lz4BlockChecksum, 4)
	}
	switch {
	case err != nil:
		return dst, err
	case word&lz4Stored != 0:
		return append(dst, block...), nil
	}
	return f.decode(dst, block)
}

// decode tries the room that dst has before it makes more: a block does not
// state its size, and most are far smaller than their frame allows.
func (f *lz4Inflater) decode(dst, block []byte) ([]byte, error) {
	for {
		room := min(cap(dst)-len(dst), f.blockSize)
		n, err := lz4.UncompressBlock(block, dst[len(dst):len(dst)+room])
		if err == nil {
			return dst[:len(dst)+n], nil
		}
		if room == f.blockSize {
			return dst, err
		}
		dst = slices.Grow(dst, min(max(4*room, streamBlock), f.blockSize))
	}
}
