package deltavector

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
)

func encode(rows *roaring64.Bitmap) ([]byte, error) {
	rows = rows.Clone()
	rows.RunOptimize()
	data, err := rows.ToBytes()
	return append(binary.LittleEndian.AppendUint32(nil, magic), data...), err
}

// Inline returns a vector that lives in the log, which suits a small one.
func Inline(rows *roaring64.Bitmap) (*deltalog.DeletionVector, error) {
	data, err := encode(rows)
	return &deltalog.DeletionVector{
		StorageType: inline, PathOrInlineDv: encodeZ85(data), SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality()),
	}, err
}

// A File collects the vectors of one commit in memory.
type File struct {
	id   uuid.UUID
	data []byte
}

// NewFile returns an empty file with a name of its own.
func NewFile() *File { return &File{id: uuid.New(), data: []byte{fileVersion}} }

// Name is relative to the table's folder.
func (f *File) Name() string { return fileName(f.id) }

// Size counts the bytes so far.
func (f *File) Size() int { return len(f.data) }

// Add returns a vector that can be read once the file is saved.
func (f *File) Add(rows *roaring64.Bitmap) (*deltalog.DeletionVector, error) {
	data, err := encode(rows)
	if err != nil {
		return nil, err
	}
	offset := len(f.data)
	if offset+len(data)+frameBytes > math.MaxInt32 {
		return nil, errors.New("a file of deletion vectors cannot hold more than 2 GiB")
	}
	f.data = binary.BigEndian.AppendUint32(f.data, uint32(len(data)))
	f.data = append(f.data, data...)
	f.data = binary.BigEndian.AppendUint32(f.data, crc32.ChecksumIEEE(data))
	return &deltalog.DeletionVector{
		StorageType: relative, PathOrInlineDv: encodeZ85(f.id[:]), Offset: new(int32(offset)),
		SizeInBytes: int32(len(data)), Cardinality: int64(rows.GetCardinality()),
	}, nil
}

// Save stores the file durably in the table's folder, unless it has no vector.
func (f *File) Save(ctx context.Context, table storage.Store) error {
	if len(f.data) == 1 {
		return nil
	}
	return table.Put(ctx, f.Name(), f.data)
}

// Absolute returns a vector of the table in the form that another table can name it by.
func Absolute(table storage.Store, v *deltalog.DeletionVector) (*deltalog.DeletionVector, error) {
	name, err := Name(v)
	if err != nil || name == "" || v.StorageType == absolute {
		return v, err
	}
	location := filepath.ToSlash(table.Path(name))
	if !storage.IsURL(location) {
		location = "file://" + location
	}
	scheme, rest, _ := strings.Cut(location, "://")
	moved := *v
	moved.StorageType, moved.PathOrInlineDv = absolute, scheme+"://"+(&url.URL{Path: rest}).EscapedPath()
	return &moved, nil
}

// Replace returns the two actions that give a file of so many rows another vector,
// at a time in milliseconds. The vector must hold the rows of the file's present
// one too. The file's bounds stay, marked as no longer tight.
func Replace(file *deltalog.Add, rows int64, v *deltalog.DeletionVector, now int64) ([]deltalog.Action, error) {
	var stats map[string]json.RawMessage
	if file.Stats == nil || json.Unmarshal([]byte(*file.Stats), &stats) != nil || stats == nil {
		stats = map[string]json.RawMessage{}
	}
	stats["numRecords"], stats["tightBounds"] = fmt.Append(nil, rows), []byte("false")
	text, err := json.Marshal(stats)
	add := *file
	add.DeletionVector, add.Stats, add.DataChange = v, new(string(text)), true
	return []deltalog.Action{{Remove: file.Removal(now, true)}, {Add: &add}}, err
}
