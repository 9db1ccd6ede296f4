package rowindex

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// A run is a list of entries, sorted by key. It is stored as:
//
//	blocks     entries, each a key and a value after their lengths, and a checksum
//	directory  for each block, its last hash and where it ends
//	stamp      as JSON
//	trailer    the lengths of the last two, and their checksum
//
// A value is the slot of a file in the stamp, a position and a sequence.
type run struct {
	data io.ReaderAt
	// file is nil for a run in memory, and path is empty unless the cache has it.
	file *os.File
	path string
	// lastHashes has an entry for each block, and starts one more.
	lastHashes []uint64
	starts     []int64
	entries    int64
	// version is that of the table when the run was made.
	version int64

	// files is nil at the slots whose entries do not count.
	files   []*File
	made    Mark
	damaged atomic.Bool
}

const (
	runFormat = 1
	// A block has blockEntries, or as many as keep a directory, which is in memory, to maxBlocks.
	blockEntries, maxBlocks = 64, 1 << 18

	sumBytes, directoryEntryBytes, trailerBytes = 4, 16, 8 + 8 + sumBytes
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("it does not match its checksum")
)

// A stamp says what a run was made from.
type stamp struct {
	Format       int           `json:"version"`
	Identity     string        `json:"identity"`
	TableVersion int64         `json:"tableVersion"`
	Entries      int64         `json:"entries"`
	Files        []coveredFile `json:"files"`
}

type coveredFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
	// Omitted is a bitmap of the positions that have no entries.
	Omitted []byte `json:"omitted"`
}

// suits reports whether the run has an entry for every row that counts in the file.
func (c coveredFile) suits(f *File) bool {
	omitted := roaring64.New()
	return c.Size == f.Size && omitted.UnmarshalBinary(c.Omitted) == nil && isWithin(omitted, f.Deleted)
}

func appendValue(to []byte, slot int, position int64, sequence []byte) []byte {
	to = binary.AppendUvarint(to, uint64(slot))
	to = binary.AppendUvarint(to, uint64(position))
	return append(to, sequence...)
}

func (r *run) close() {
	if r.file != nil {
		_ = r.file.Close() // what was written is checked when it is read
	}
}

// A runWriter lasts for one call, whose context it has.
type runWriter struct {
	*run
	ctx      context.Context
	out      io.Writer
	perBlock int64
	block    []byte
	lastHash uint64
}

func (w *runWriter) add(key, value []byte) error {
	w.block = append(binary.AppendUvarint(w.block, uint64(len(key))), key...)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(value))), value...)
	w.lastHash = hashOf(key)
	w.entries++
	if w.entries%w.perBlock != 0 {
		return nil
	}
	return w.endBlock()
}

func (w *runWriter) endBlock() error {
	if len(w.block) == 0 {
		return nil
	}
	w.block = binary.LittleEndian.AppendUint32(w.block, crc32.Checksum(w.block, castagnoli))
	w.lastHashes = append(w.lastHashes, w.lastHash)
	w.starts = append(w.starts, w.starts[len(w.starts)-1]+int64(len(w.block)))
	_, err := w.out.Write(w.block)
	w.block = w.block[:0]
	return errors.Join(err, w.ctx.Err())
}

// writeFooter follows the last block.
func (w *runWriter) writeFooter(identity string, files []*File) error {
	s := stamp{Format: runFormat, Identity: identity, TableVersion: w.version, Entries: w.entries}
	for _, f := range files {
		omitted, err := f.Deleted.MarshalBinary()
		if err != nil {
			return err
		}
		s.Files = append(s.Files, coveredFile{f.Name, f.Size, f.Rows, omitted})
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	var footer []byte
	for i, hash := range w.lastHashes {
		footer = binary.LittleEndian.AppendUint64(footer, hash)
		footer = binary.LittleEndian.AppendUint64(footer, uint64(w.starts[i+1]))
	}
	footer = append(footer, text...)
	footer = binary.LittleEndian.AppendUint64(footer, uint64(len(w.lastHashes)*directoryEntryBytes))
	footer = binary.LittleEndian.AppendUint64(footer, uint64(len(text)))
	_, err = w.out.Write(binary.LittleEndian.AppendUint32(footer, crc32.Checksum(footer, castagnoli)))
	return err
}

// A storedRun is one that the cache has, before any file is attached to it.
type storedRun struct {
	*run
	stamp
}

func readRun(file *os.File) (storedRun, error) {
	found := storedRun{run: &run{data: file, file: file, path: file.Name(), starts: []int64{0}}}
	directory, text, err := readFooter(file)
	if err == nil {
		err = json.Unmarshal(text, &found.stamp)
	}
	for ; len(directory) >= directoryEntryBytes; directory = directory[directoryEntryBytes:] {
		found.lastHashes = append(found.lastHashes, binary.LittleEndian.Uint64(directory))
		found.starts = append(found.starts, int64(binary.LittleEndian.Uint64(directory[8:])))
	}
	found.entries, found.version, found.files = found.Entries, found.TableVersion, make([]*File, len(found.Files))
	return found, err
}

func readFooter(file *os.File) (directory, stamp []byte, _ error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	var trailer [trailerBytes]byte
	room := info.Size() - trailerBytes
	if _, err := file.ReadAt(trailer[:], room); err != nil {
		return nil, nil, err
	}
	first, second := binary.LittleEndian.Uint64(trailer[:]), binary.LittleEndian.Uint64(trailer[8:])
	if first > min(uint64(room), 2*maxBlocks*directoryEntryBytes) || second > uint64(room)-first {
		return nil, nil, errChecksum
	}
	footer := make([]byte, first+second+trailerBytes-sumBytes)
	if _, err := file.ReadAt(footer, room-int64(first+second)); err != nil {
		return nil, nil, err
	}
	if crc32.Checksum(footer, castagnoli) != binary.LittleEndian.Uint32(trailer[16:]) {
		return nil, nil, errChecksum
	}
	return footer[:first], footer[first:][:second], nil
}
