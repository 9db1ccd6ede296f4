// Package deltavector reads and writes Delta Lake's deletion vectors: the sets of
// positions, counted from 0, of the rows in a data file that no longer count.
package deltavector

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
)

// The ways to store a vector.
const inline, relative, absolute = "i", "u", "p"

const (
	// magic begins a bitmap in RoaringBitmap's portable 64-bit format.
	magic       = 1681511377
	fileVersion = 1
	// In a file, a bitmap lies between its size and its checksum.
	frameBytes = 4 + 4
	// uuidDigits is the length of a UUID in Z85.
	uuidDigits = 20
)

// ErrDamaged is wrapped where a vector's content is at fault.
var ErrDamaged = errors.New("is damaged")

// Name gives the file that holds a vector, relative to the table's folder unless
// it is absolute, or "" for a vector that is nil or in the log itself.
func Name(v *deltalog.DeletionVector) (string, error) {
	switch {
	case v == nil || v.StorageType == inline:
		return "", nil
	case v.StorageType == absolute:
		return deltalog.Unescape(v.PathOrInlineDv), nil
	case v.StorageType != relative:
		return "", fmt.Errorf("a deletion vector has the unknown storageType %q", v.StorageType)
	}
	folder := max(0, len(v.PathOrInlineDv)-uuidDigits)
	id, err := decodeZ85(v.PathOrInlineDv[folder:])
	if err != nil || len(id) != len(uuid.Nil) {
		return "", fmt.Errorf("a deletion vector's name %q does not end in a UUID", v.PathOrInlineDv)
	}
	return path.Join(v.PathOrInlineDv[:folder], fileName(uuid.UUID(id))), nil
}

func fileName(id uuid.UUID) string { return fmt.Sprintf("deletion_vector_%s.bin", id) }

// Read returns the positions in a vector of the table at the store's root, for the
// caller to keep or change. A nil vector has none.
func Read(ctx context.Context, table storage.Store, v *deltalog.DeletionVector) (*roaring64.Bitmap, error) {
	if v == nil {
		return roaring64.New(), nil
	}
	if v.StorageType == inline {
		rows, err := readInline(v)
		if err != nil {
			return nil, fmt.Errorf("a deletion vector in the log of %s %w: %w", table.Path(""), ErrDamaged, err)
		}
		return rows, nil
	}
	name, err := Name(v)
	if err != nil {
		return nil, err
	}
	store, name, err := storage.Resolve(table, name)
	if err != nil {
		return nil, err
	}
	var frame []byte
	err = storage.ReadParts(ctx, store, name, func(file io.ReaderAt, size int64) (err error) {
		frame, err = readFrame(file, size, v)
		return err
	})
	if err != nil {
		return nil, err
	}
	rows, err := unframe(frame, v)
	if err != nil {
		return nil, fmt.Errorf("the deletion vector in %s %w: %w; restore it from a copy", store.Path(name), ErrDamaged, err)
	}
	return rows, nil
}

func readInline(v *deltalog.DeletionVector) (*roaring64.Bitmap, error) {
	data, err := decodeZ85(v.PathOrInlineDv)
	if err != nil {
		return nil, err
	}
	if v.SizeInBytes < 0 || int(v.SizeInBytes) > len(data) {
		return nil, errors.New("it is shorter than the log says")
	}
	return decode(data[:v.SizeInBytes], v.Cardinality)
}

// readFrame returns nothing for a vector that would lie outside the file.
func readFrame(file io.ReaderAt, size int64, v *deltalog.DeletionVector) ([]byte, error) {
	var at int64
	if v.Offset != nil {
		at = int64(*v.Offset)
	}
	length := int64(v.SizeInBytes) + frameBytes
	if at < 0 || v.SizeInBytes < 0 || at+length > size {
		return nil, nil
	}
	frame := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(file, at, length), frame)
	return frame, err
}

func unframe(frame []byte, v *deltalog.DeletionVector) (*roaring64.Bitmap, error) {
	if frame == nil || binary.BigEndian.Uint32(frame) != uint32(v.SizeInBytes) {
		return nil, errors.New("it does not have the size that the log gives")
	}
	data, sum := frame[4:len(frame)-4], frame[len(frame)-4:]
	if crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(sum) {
		return nil, errors.New("it does not match its checksum")
	}
	return decode(data, v.Cardinality)
}

func decode(data []byte, cardinality int64) (rows *roaring64.Bitmap, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library trusts what it reads
			rows, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	// The number of buckets follows the magic number, and is allocated unseen.
	if len(data) < 12 || binary.LittleEndian.Uint32(data) != magic || binary.LittleEndian.Uint64(data[4:]) > uint64(len(data)) {
		return nil, errors.New("it is not a portable RoaringBitmap")
	}
	rows = roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, err
	}
	if err := rows.Validate(); err != nil && !rows.IsEmpty() {
		return nil, err
	}
	if n := rows.GetCardinality(); n != uint64(cardinality) {
		return nil, fmt.Errorf("it has %d rows, and the log says %d", n, cardinality)
	}
	return rows, nil
}
